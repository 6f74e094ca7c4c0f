"""Control groups of the test's own, for limits that really hold."""

import errno
import os
import threading
from contextlib import contextmanager
from pathlib import Path

import pytest

from iolab_agent.host.stack import storage_of
from tests.support.waiting import wait_until


@contextmanager
def own_cgroup(controller, limits):
    """This thread, and so the engine, in a new version 1 group beneath the one it is in."""
    groups = dict(line.split(":", 2)[1:] for line in Path("/proc/self/cgroup").read_text().splitlines())
    names = next((names for names in groups if controller in names.split(",")), None)
    if names is None or threading.current_thread() is not threading.main_thread():
        pytest.skip(f"needs the version 1 {controller} controller")
    parent = Path(f"/sys/fs/cgroup/{names}{groups[names]}")
    group = parent / f"iolab-test-{os.getpid()}"
    try:
        group.mkdir()
    except OSError as error:
        pytest.skip(f"needs to make a control group: {error}")
    try:
        for name, value in limits.items():
            (group / name).write_text(value)
        (group / "tasks").write_text(str(os.getpid()))
        yield lambda name, value: (group / name).write_text(value)
    finally:
        (parent / "tasks").write_text(str(os.getpid()))
        # A thread that Python has joined is still in the group until the kernel has ended it.
        wait_until(lambda: _removed(group), 30)


def _removed(group):
    try:
        group.rmdir()
    except OSError as error:
        if error.errno != errno.EBUSY:
            raise
        return False
    return True


def read_limit(device, iops):
    number = storage_of(device).devices[0].text("dev")
    return "blkio.throttle.read_iops_device", f"{number} {iops}"
