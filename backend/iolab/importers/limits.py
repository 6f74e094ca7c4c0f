"""How much an import may hold. docs/importing.md lists these."""

MIB = 1024**2
GIB = 1024**3

FILE_BYTES = 2 * GIB
UPLOAD_BYTES = 8 * GIB
FILES = 200_000
ROWS = 5_000_000
# fio reports are read whole; tables and lists of runs are read a row at a time.
REPORT_BYTES = 128 * MIB
ROW_CHARACTERS = 8 * MIB

NESTING = 4
EXPANSION_RATIO = 200
_EXPANSION_FLOOR = 256 * MIB


def expansion_allowed(packed_bytes: int) -> int:
    return min(max(packed_bytes * EXPANSION_RATIO, _EXPANSION_FLOOR), UPLOAD_BYTES)
