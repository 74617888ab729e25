"""Strips from our calls what keeps them from binding to this machine's add-in."""

import re

from xlfit.sheet.registry import functions

# Texts, sheet names and table columns are matched whole, so that nothing inside them is touched.
_TOKEN = re.compile(
    r"""
      "(?:[^"]|"")*"
    | (?P<owner> '(?:[^']|'')*'! | (?:\[[^\[\]]*\])?[\w.]*! )?
      (?:_xludf\.)? (?P<name> [\w.\\?]+ ) (?P<call> \( )?
    | '(?:[^']|'')*'
    | \[ (?: '. | [^\[\]'] )* \]
    """,
    re.VERBOSE | re.IGNORECASE,
)
_OUR_FILE = re.compile(r"(?:'(?:.*[\\/])?)?xlfit\.xlam'?!", re.IGNORECASE)


def rebind(formula: str) -> str | None:
    """The formula with each of our calls bare, or None if it has none.

    A function of the same name that belongs to another workbook is not ours.
    """
    pieces, end = [], 0
    for token in _TOKEN.finditer(formula):
        is_ours = token["call"] and token["name"].upper() in functions()
        if is_ours and (not token["owner"] or _OUR_FILE.fullmatch(token["owner"])):
            pieces += [formula[end : token.start()], token["name"].upper(), "("]
            end = token.end()
    return "".join(pieces) + formula[end:] if pieces else None
