"""Scratch space that nothing outlives: files without names, and directories that are swept if orphaned."""

import fcntl
import os
import resource
import shutil
import tempfile
import threading
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from pathlib import Path

from iolab_agent.measure.child import check_stop
from iolab_agent.measure.data import CHUNK_BYTES, DataSet
from iolab_agent.measure.outcome import NoResult

_PREFIX = ".iolab-scratch-"
_MARKER = "made-by-iolab"


def random_chunks(size: int, stop: threading.Event | None) -> Iterator[bytes]:
    for offset in range(0, size, CHUNK_BYTES):
        check_stop(stop)
        yield os.urandom(min(CHUNK_BYTES, size - offset))


def require_space(directory: Path, size: int) -> None:
    """Refuses beforehand, since filling a disk to the brim harms whatever else uses it."""
    usage = shutil.disk_usage(directory)
    # Some file systems, such as ramfs, report no size at all.
    if usage.total and size > usage.free:
        raise NoResult(
            f"The disk is too full for {size / 1024**2:,.1f} MiB of scratch data "
            f"({usage.free / 1024**2:,.1f} MiB are free): free some space, or lower the size."
        )


def make_scratch_files(
    directory: Path, count: int, file_bytes: int, stop: threading.Event | None, owner: ExitStack
) -> DataSet:
    """Files written from end to end, which vanish when `owner` closes or the process dies."""
    require_space(directory, count * file_bytes)
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    if soft < count + 256:
        resource.setrlimit(resource.RLIMIT_NOFILE, (min(hard, count + 256), hard))
    fds = []
    for _ in range(count):
        file = owner.enter_context(tempfile.TemporaryFile(prefix=_PREFIX, dir=directory, buffering=0))  # noqa: SIM115
        with os.fdopen(file.fileno(), "wb", closefd=False) as writer:
            writer.writelines(random_chunks(file_bytes, stop))
        fds.append(file.fileno())
    return DataSet(tuple(fds), count, file_bytes)


def make_scratch_directory(parent: Path, owner: ExitStack) -> Path:
    """Locked while its maker lives, and removed when `owner` closes."""
    path = Path(tempfile.mkdtemp(prefix=_PREFIX, dir=parent)).absolute()
    lock = os.open(path, os.O_RDONLY | os.O_DIRECTORY)
    owner.callback(os.close, lock)
    owner.callback(_remove, path)
    fcntl.flock(lock, fcntl.LOCK_EX)
    # Only now, so that a sweep never takes it for an orphan.
    (path / _MARKER).touch()
    return path


def sweep_orphans(parent: Path) -> None:
    """Removes this user's scratch directories whose makers were killed."""
    with suppress(OSError):
        for path in parent.glob(f"{_PREFIX}*"):
            with suppress(OSError), ExitStack() as held:
                lock = os.open(path, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)
                held.callback(os.close, lock)
                if os.fstat(lock).st_uid == os.geteuid() and (path / _MARKER).exists():
                    fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                    _remove(path)


def _remove(path: Path) -> None:
    # The marker goes last, so that a removal cut short is taken up again.
    with suppress(OSError):
        for entry in path.iterdir():
            if entry.is_dir() and not entry.is_symlink():
                shutil.rmtree(entry)
            elif entry.name != _MARKER:
                entry.unlink()
        shutil.rmtree(path)
