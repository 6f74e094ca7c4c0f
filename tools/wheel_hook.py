"""The build hook that puts the engine, the UI and the migrations into iolab's wheel."""

import shutil
import sys
import tempfile
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

STATIC = "backend/iolab/static"


class ProductHook(BuildHookInterface):  # type: ignore[type-arg]
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        root = Path(self.root)
        sys.path[:0] = [str(root / "agent"), str(root / "tools")]
        from engine_build import ship_engine
        from npm import build_ui

        self._staging = tempfile.TemporaryDirectory()
        staging = Path(self._staging.name)
        ship_engine(version, staging, build_data)
        if version == "editable":
            if not (root / STATIC).exists():
                build_ui(root / "frontend")
            return
        # Built in a copy, which leaves the checkout's node_modules and UI as they are.
        shutil.copytree(
            root / "frontend", staging / "frontend", ignore=shutil.ignore_patterns("node_modules")
        )
        build_ui(staging / "frontend")
        build_data["force_include"] |= {
            str(staging / STATIC): "iolab/static",
            str(root / "migrations"): "iolab/migrations",
        }

    def finalize(self, version: str, build_data: dict[str, Any], artifact_path: str) -> None:
        self._staging.cleanup()
