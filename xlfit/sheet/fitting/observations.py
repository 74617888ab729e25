"""Pairing the ranges of a fit: direction, headers, gaps and weights."""

from typing import NamedTuple

import numpy as np

from xlfit.core import limits
from xlfit.core.arrays import Array, Indices
from xlfit.core.errors import InputError, NoAnswerError, XlfitError
from xlfit.core.fitting.result import Observations
from xlfit.sheet.block import Block
from xlfit.sheet.fitting.series import Series, find_header, orient
from xlfit.sheet.options import Options
from xlfit.sheet.values import CellError

WEIGHT_RULES = ("1/x", "1/x^2", "1/y", "1/y^2")


class Sample(NamedTuple):
    """The usable rows of the ranges, and where they came from."""

    data: Observations
    used: Indices | None
    """Each observation's position in the ranges, from 0; None where every row is used."""
    length: int
    """The rows in the ranges, with headers and gaps."""
    skipped: int
    """Rows left out for a gap or a zero weight. Headers and trailing blanks do not count."""
    along_rows: bool
    """known_ys runs along a row, so results aligned with it should too."""
    y_label: str
    """The header, or "" where there is none."""
    x_labels: tuple[str, ...]
    weight_rule: str
    """One of WEIGHT_RULES, or ""."""

    @property
    def positions(self) -> Indices:
        return np.arange(self.length) if self.used is None else self.used


def rule_weights(rule: str, x: Array, y: Array) -> Array:
    """The weights that a rule gives to points. They may be infinite or negative."""
    values = x[:, 0] if "x" in rule else y
    return 1 / (values * values if rule.endswith("2") else values)


def read_sample(
    known_ys: Block, known_xs: Block, weights: Block | None, options: Options
) -> Sample:
    length, width = known_ys.shape
    if (
        known_ys.is_all_numbers and known_xs.is_all_numbers and not (weights or options.values)
        and width == 1 and known_xs.shape[0] == length > 1
    ):  # fmt: skip
        # Clean columns need none of the rules below, which cost a small fit a tenth of its time.
        data = Observations(known_xs.numbers, known_ys.numbers[:, 0])
        return Sample(data, None, length, 0, False, "", ("",) * known_xs.shape[1], "")
    if min(length, width) > 1:
        raise InputError(
            f"known_ys must be one column or row, but is {known_ys.size_text}; "
            "FIT_EACH fits several columns."
        )
    ranges = _Ranges(known_ys, known_xs, weights, options)
    return ranges.sample(0, range(ranges.xs.width))


def read_curves(
    known_ys: Block, known_xs: Block, weights: Block | None, options: Options, single_x: bool = True
) -> list[tuple[str, Observations | XlfitError]]:
    """A label and the data, or what is wrong with them, for each column of y.

    Columns with the same header are pooled. If the model takes a `single_x`, an x range of
    the same shape as y gives each column its own x. Unlabelled columns are y1, y2…
    """
    ranges = _Ranges(known_ys, known_xs, weights, options)
    count = ranges.ys.width
    limits.CURVES.check(count)
    own_x = single_x and ranges.xs.width == count

    def x_columns(column: int) -> range:
        return range(column, column + 1) if own_x else range(ranges.xs.width)

    groups: dict[str | int, list[int]] = {}
    for column in range(count):
        groups.setdefault(ranges.y_labels[column] or column, []).append(column)
    plain = {} if own_x else ranges.plain_curves(list(groups.values()))
    curves: list[tuple[str, Observations | XlfitError]] = []
    for key, columns in groups.items():
        label = key if isinstance(key, str) else f"y{key + 1}"
        if columns[0] in plain:
            curves.append((label, plain[columns[0]]))
            continue
        filled = [c for c in columns if ranges.has_data(c)] or columns[:1]
        try:
            parts = [ranges.sample(c, x_columns(c)).data for c in filled]
            curves.append((label, _pool(parts)))
        except XlfitError as error:
            curves.append((label, error))
    return curves


def _pool(parts: list[Observations]) -> Observations:
    if len(parts) == 1:
        return parts[0]
    weights = [part.weights for part in parts if part.weights is not None]
    return Observations(
        np.concatenate([part.x for part in parts]),
        np.concatenate([part.y for part in parts]),
        np.concatenate(weights) if weights else None,
        parts[0].known_variance,
    )


class _Ranges:
    """The ranges side by side, each with one observation to a row."""

    def __init__(self, ys: Block, xs: Block, weights: Block | None, options: Options) -> None:
        self.sigma = options.flag("sigma")
        self.rule = _read_rule(weights)
        if self.sigma and (weights is None or self.rule):
            raise InputError("With sigma=TRUE, weights must hold the standard deviations.")
        one_sigma = weights if self.sigma and weights and weights.shape == (1, 1) else None
        every = orient(ys, xs, None if self.rule or one_sigma else weights, options.word("by"))
        self.ys, self.xs = every[:2]
        self.weights = every[2] if len(every) > 2 else None
        self.start, header = find_header(every, options.flag("headers"))
        if one_sigma:
            sigmas = np.where(np.isnan(self.ys.numbers), np.nan, one_sigma.number())
            self.weights = Series(Block(sigmas, {}, "weights"), along_rows=False)
        self.y_labels, self.x_labels = self.ys.labels(header), self.xs.labels(header)
        if self.xs.width != self.ys.width:
            limits.PREDICTORS.check(self.xs.width)
        # A fault in a column that every curve shares is the whole call's.
        for series in every:
            if series.width != self.ys.width or series.width == 1:
                series.check(range(series.width), self.start)

    def has_data(self, column: int) -> bool:
        blank = np.isnan(self.ys.numbers[self.start :, column]).all()
        return not blank or column in self.ys.faults(self.start)

    def plain_curves(self, groups: list[list[int]]) -> dict[int, Observations]:
        """By first column, the groups that need only their gaps dropped, for a plate at one go."""
        if self.weights is not None or self.rule or self.xs.faults(self.start):
            return {}
        x, ys = self.xs.numbers[self.start :], self.ys.numbers[self.start :].T.copy()
        usable, faults = ~(np.isnan(ys) | np.isnan(x).any(axis=1)), self.ys.faults(self.start)
        counts = [0 if at in faults else n for at, n in enumerate(usable.sum(axis=1).tolist())]
        repeated = {size: np.tile(x, (size, 1)) for size in set(map(len, groups))}
        curves = {}
        for columns in groups:
            if fewest := min(map(counts.__getitem__, columns)):
                own_x, y = repeated[len(columns)], ys.take(columns, 0).ravel()
                if fewest < len(x):
                    kept = usable.take(columns, 0).ravel()
                    own_x, y = own_x[kept], y[kept]
                curves[columns[0]] = Observations(own_x, y)
        return curves

    def sample(self, column: int, x_columns: range) -> Sample:
        parts = [(self.ys, range(column, column + 1)), (self.xs, x_columns)]
        if self.weights is not None:
            own = column if self.weights.width > 1 else 0
            parts.append((self.weights, range(own, own + 1)))
        for series, columns in parts:
            series.check(columns, self.start)
        arrays = [series.numbers[:, c.start : c.stop] for series, c in parts]
        length = len(arrays[0])
        used, skipped = None, 0
        if self.start or any(series.has_gaps for series, _ in parts):
            gaps = np.isnan(arrays[0][:, 0])
            for array in arrays[1:]:
                gaps |= np.isnan(array).any(axis=1)
            gaps[: self.start] = True
            used = np.flatnonzero(~gaps)
        if self.weights is not None:
            used = self._weighted_rows(arrays[2][:, 0], used, parts[2][1].start)
        if used is not None:
            if not len(used):
                raise NoAnswerError("No row has a number in every range; check the ranges.")
            whole = used[-1] - used[0] + 1 == len(used)
            rows = slice(used[0], used[-1] + 1) if whole else used
            arrays = [array[rows] for array in arrays]
            skipped = max(series.end(used[-1] + 1) for series, _ in parts) - self.start - len(used)
        y, x = arrays[0][:, 0], arrays[1]
        weights = arrays[2][:, 0] if self.weights is not None else None
        if self.rule or self.sigma:
            weights = self._derived_weights(x, y, weights, used)
        return Sample(
            Observations(x, y, weights, self.sigma), used, length, int(skipped),
            self.ys.along_rows, self.y_labels[column],
            self.x_labels[x_columns.start : x_columns.stop], self.rule,
        )  # fmt: skip

    def _weighted_rows(self, weights: Array, used: Indices | None, column: int) -> Indices | None:
        """Those rows whose weight is not zero."""
        assert self.weights is not None
        given = weights if used is None else weights[used]
        if not len(given) or given.min() > 0:
            return used
        rows = np.arange(len(weights)) if used is None else used
        wrong = rows[given <= 0 if self.sigma else given < 0]
        if len(wrong):
            need = "a standard deviation must be positive" if self.sigma else "none may be negative"
            place = self.weights.where(wrong[0], column)
            raise InputError(f"There is {weights[wrong[0]]:g} in {place}, but {need}.")
        return rows[given > 0]

    def _derived_weights(
        self, x: Array, y: Array, sigmas: Array | None, used: Indices | None
    ) -> Array:
        if "x" in self.rule and x.shape[1] > 1:
            raise InputError(f"The weights {self.rule} need one column of x; give a range instead.")
        with np.errstate(all="ignore"):
            weights = rule_weights(self.rule, x, y) if sigmas is None else 1 / (sigmas * sigmas)
        wrong = np.flatnonzero(~(np.isfinite(weights) & (weights > 0)))
        if len(wrong):
            index = wrong[0]
            row = (index if used is None else used[index]) + 1
            place = f"{'column' if self.ys.along_rows else 'row'} {row}"
            if sigmas is not None:
                raise InputError(
                    f"The sigma in {place} is too extreme to square; rescale the data."
                )
            name, value = ("x", x[index, 0]) if "x" in self.rule else ("y", y[index])
            shown = f"{value:g}" if value else "zero"
            raise InputError(
                f"{name} is {shown} in {place}, so {self.rule} is no weight there; "
                "leave that point out, or use other weights."
            )
        return weights


def _read_rule(weights: Block | None) -> str:
    if weights is None or weights.shape != (1, 1):
        return ""
    text = weights.with_numerals().cell(0, 0)
    if isinstance(text, CellError):
        raise weights.propagate((0, 0), text)
    if not isinstance(text, str):
        return ""
    rule = "".join(text.lower().split()).replace("²", "^2").replace("**", "^")
    if rule not in WEIGHT_RULES:
        raise InputError(
            f'weights must be a range or one of {", ".join(WEIGHT_RULES)}, not "{text[:40]}".'
        )
    return rule
