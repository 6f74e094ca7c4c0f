"""Keeps text that a spreadsheet would take for a formula as text, in a way that can be undone."""

import re

# An apostrophe and leading space are escaped too, so that reading a cell back is exact.
_NEEDS_ESCAPE = re.compile(r"[-=+@'\s\uff1d\uff0b\uff0d\uff20]")


def escape_cell(text: str) -> str:
    return "'" + text if _NEEDS_ESCAPE.match(text) else text


def unescape_cell(text: str) -> str:
    return text[1:] if text.startswith("'") and _NEEDS_ESCAPE.match(text, 1) else text
