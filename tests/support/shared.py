"""Reference data that lives beside the checkout, not in it."""

from pathlib import Path

import pytest

PROJECT = Path(__file__).resolve().parents[2]
SHARED = PROJECT.parent / "shared"


def shared(name):
    """The path of a reference data set; skips the test, or the whole module, where it is absent."""
    path = SHARED / name
    if not path.exists():
        pytest.skip(f"needs the reference data in ../shared/{name}", allow_module_level=True)
    return path
