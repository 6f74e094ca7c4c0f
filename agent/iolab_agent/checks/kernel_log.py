"""Warnings that the kernel logs from a moment on."""

import os
import re
from contextlib import suppress

from iolab_agent.host.tree import Tree

# Priorities 0 to 4 are the kernel's own messages, from emergency to warning.
_WARNING = re.compile(r"[0-4],[^;]*;(.*)")
# Firewalls log packets as warnings, with addresses that must not reach a shared page.
_PACKET = re.compile(r"\bIN=\S* OUT=")


class KernelLog:
    def __init__(self, tree: Tree) -> None:
        self._tree = tree
        self._warn_count = self._read_warn_count()
        self._log = None
        with suppress(OSError):
            self._log = open(  # noqa: SIM115 (open until `finish`)
                tree.locate("/dev/kmsg"),
                "rb",
                0,
                opener=lambda path, flags: os.open(path, flags | os.O_NONBLOCK),
            )
            self._log.seek(0, os.SEEK_END)

    def _read_warn_count(self) -> int | None:
        return self._tree.number("/sys/kernel/warn_count")

    def finish(self) -> list[str] | None:
        """The warnings since this was made; None if they cannot be known."""
        if self._log is None:
            before, after = self._warn_count, self._read_warn_count()
            grown = before is not None and after is not None and after > before
            return ["a WARNING whose text only root can read"] if grown else None
        lines: list[str] = []
        with self._log as log:
            while True:
                try:
                    record = log.read(8192)
                except BrokenPipeError:
                    lines.append("4,;so many messages that some were lost")
                    continue
                except OSError:
                    return None
                if not record:
                    break
                lines += record.decode(errors="replace").replace("\0", "").split("\n")
        return [match[1] for line in lines if (match := _WARNING.match(line)) and not _PACKET.search(line)]
