"""The look that all sheets share: colours, styles, widths and number formats."""

import math
from dataclasses import replace

import numpy as np

from xlfit.core.arrays import Array
from xlfit.layout.plan import Style

BLUE, ORANGE, GREY = "#1F4E79", "#C55A11", "#7F7F7F"

PLAIN = Style()
TITLE = Style(bold=True, size=14, color=BLUE, align="left")
NOTE = Style(color="#595959", align="left")
LABEL = Style(bold=True, align="left")
HEADER = Style(bold=True, fill="#DDEBF7", align="right")
LEFT_HEADER = replace(HEADER, align="left")
INPUT = Style(color="#0000FF", fill="#FFF9E5")
# The text format keeps Excel from taking a typed `-a*x` for a formula.
TEXT_INPUT = replace(INPUT, number_format="@", align="left")
RIGHT = Style(align="right")

MARGIN = 2.5
"""The width of the empty column between two tables."""


def width_for(*texts: str) -> float:
    """A column width that shows the texts in bold, and any number in a format of ours."""
    return min(max([13, *(round(1.1 * len(text) + 2) for text in texts)]), 60)


def number_format_for(values: Array) -> str:
    """A format with about five digits that tell the values apart."""
    finite = values[np.isfinite(values)]
    size = float(np.abs(finite).max(initial=0))
    if size < 1e9 and (finite == np.round(finite)).all():
        return "General"
    if not 1e-3 <= size < 1e9:
        return "0.0000E+00"
    typical = float(np.median(np.abs(finite[finite != 0])))
    scale = min(float(np.ptp(finite)) or size, 10 * typical)
    # The digits on both sides of the point have to fit in the narrowest column.
    decimals = min(4 - math.floor(math.log10(scale)), 8 - math.floor(math.log10(max(size, 1))))
    return f"0.{'0' * decimals}".rstrip(".")
