"""Reads the file of `iolab sweep FILE` into the fields of a sweep."""

from pathlib import Path
from typing import Any

import yaml

from iolab_agent.errors import InputError

_MAX_BYTES = 1024**2


def read_sweep_file(path: Path) -> dict[str, Any]:
    try:
        with path.open("rb") as file:
            content = file.read(_MAX_BYTES + 1)
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}.") from None
    if len(content) > _MAX_BYTES:
        raise InputError(f"{path} is over 1 MiB, which is too large for a sweep file.")
    try:
        fields = yaml.safe_load(content)
    except (yaml.YAMLError, RecursionError, ValueError) as error:
        raise InputError(f"{path} is not valid YAML: {' '.join(str(error).split())}.") from None
    if not isinstance(fields, dict):
        raise InputError(f"{path} must hold the fields of a sweep, such as `hosts:` and `cases:`.")
    return fields
