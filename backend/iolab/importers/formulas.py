"""Keeps text that a spreadsheet would take for a formula as text, in a way that can be undone."""

import re

# Also what reading a cell would tidy: an apostrophe, space at either end, a decimal comma.
_NEEDS_ESCAPE = re.compile(r"[-=+@'\s\uff1d\uff0b\uff0d\uff20]|\d+,\d+\Z|.*\s\Z", re.DOTALL)


def escape_cell(text: str) -> str:
    return "'" + text if _NEEDS_ESCAPE.match(text) else text


def is_escaped(cell: str) -> bool:
    """Whether the cell is exactly the text after its first character."""
    return cell.startswith("'") and _NEEDS_ESCAPE.match(cell, 1) is not None
