"""Reading /proc and /sys, of this machine or of a recorded one."""

import os
import stat
from dataclasses import dataclass
from itertools import islice
from pathlib import Path, PurePath, PurePosixPath

Where = PurePath | str

_MAX_LINKS = 40
# Files under /proc/sys refuse a large read.
_READ_BYTES = 64 * 1024
_MAX_READS = 256


@dataclass(frozen=True)
class Tree:
    """Paths are the host's own, such as `/sys/block`. What cannot be read is None or empty."""

    root: Path = Path("/")

    @property
    def live(self) -> bool:
        return self.root == Path("/")

    def resolve(self, path: Where) -> PurePosixPath:
        """Follow links as a process confined to the root would, so that none leads out of it."""
        resolved = PurePosixPath("/")
        pending = str(path).split("/")[::-1]
        links = 0
        while pending:
            part = pending.pop()
            if part == "..":
                resolved = resolved.parent
            elif link := self._link(resolved / part):
                links += 1
                if links > _MAX_LINKS:
                    return PurePosixPath("/\0")  # A loop leads nowhere: no file can have this name.
                pending += link.split("/")[::-1]
                resolved = PurePosixPath("/") if link.startswith("/") else resolved
            else:
                resolved /= part
        return resolved

    def _link(self, path: PurePosixPath) -> str | None:
        try:
            return os.readlink(f"{self.root}{path}")  # noqa: PTH115 (a Path each step doubles the time)
        except (OSError, ValueError):
            return None

    def locate(self, path: Where) -> Path:
        """Where a path of the host is on this machine."""
        return Path(path) if self.live else self.root / self.resolve(path).relative_to("/")

    def exists(self, path: Where) -> bool:
        return os.path.exists(self.locate(path))  # noqa: PTH110 (Path.exists raises without permission)

    def is_link(self, path: PurePosixPath) -> bool:
        return self._link(self.resolve(path.parent) / path.name) is not None

    def listing(self, path: Where) -> list[str] | None:
        """A directory's entries; None if it cannot be read, which is not the same as empty."""
        try:
            return sorted(entry.name for entry in self.locate(path).iterdir())
        except (OSError, ValueError):
            return None

    def names(self, path: Where) -> list[str]:
        return self.listing(path) or []

    def data(self, path: Where) -> bytes | None:
        file = self.locate(path)
        try:
            if not stat.S_ISREG(file.stat().st_mode):
                return None
            with file.open("rb") as stream:
                return b"".join(islice(iter(lambda: stream.read(_READ_BYTES), b""), _MAX_READS))
        except (OSError, ValueError):
            return None

    def text(self, path: Where) -> str | None:
        """A file's text without its padding; None if that leaves nothing."""
        return (self.data(path) or b"").decode(errors="replace").replace("\0", "").strip() or None

    def lines(self, path: Where) -> list[str]:
        text = self.text(path)
        return text.split("\n") if text else []

    def number(self, path: Where) -> int | None:
        try:
            return int(self.text(path) or "")
        except ValueError:
            return None

    def counters(self, path: Where) -> dict[str, int]:
        """A file of `name value` lines, such as /proc/vmstat."""
        rows = (line.split() for line in self.lines(path))
        return {row[0].rstrip(":"): int(row[1]) for row in rows if len(row) > 1 and row[1].isdecimal()}

    def choice(self, path: Where) -> str | None:
        """The entry in force in a list such as `none [mq-deadline] kyber`."""
        text = self.text(path)
        return text.partition("[")[2].partition("]")[0] if text and "[" in text else text


LIVE = Tree()
