"""Command prefixes that run one program as it would run on a stricter machine."""

import ctypes
import errno
import os
import struct
import subprocess
import sys

import pytest

SYSTEM_CALLS = {
    "x86_64": {"unshare": 272, "setuid": 105, "io_uring_setup": 425},
    "aarch64": {"unshare": 97, "setuid": 146, "io_uring_setup": 425},
}
AS_NOBODY = ["unshare", "--user", "--map-user=65534", "--map-group=65534"]

needs_root = pytest.mark.skipif(os.geteuid() != 0, reason="is about running as root")


def without_system_calls(*names):
    """The calls fail with EPERM, as under a container's seccomp profile or kernel.io_uring_disabled."""
    if os.uname().machine not in SYSTEM_CALLS:
        pytest.skip("does not know this architecture's system call numbers")
    return [sys.executable, __file__, ",".join(names)]


def as_ordinary_user():
    """Root gives up its name and capabilities but keeps its files, among them this Python."""
    if os.geteuid() != 0:
        return []
    if subprocess.run([*AS_NOBODY, "true"], capture_output=True).returncode:
        pytest.skip("needs user namespaces to stop being root")
    return AS_NOBODY


def _deny(names):
    load_number, jump_if_equal, answer = 0x20, 0x15, 0x06
    allow, fail = 0x7FFF0000, 0x00050000 | errno.EPERM
    steps = [(load_number, 0, 0, 0)]
    for name in names:
        steps += [(jump_if_equal, 0, 1, SYSTEM_CALLS[os.uname().machine][name]), (answer, 0, 0, fail)]
    steps.append((answer, 0, 0, allow))
    code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *step) for step in steps))
    program = struct.pack("HP", len(steps), ctypes.addressof(code))
    prctl, set_no_new_privileges, set_seccomp, filter_mode = ctypes.CDLL(None).prctl, 38, 22, 2
    assert prctl(set_no_new_privileges, *map(ctypes.c_ulong, (1, 0, 0, 0))) == 0
    assert prctl(set_seccomp, ctypes.c_ulong(filter_mode), program) == 0


if __name__ == "__main__":
    _deny(sys.argv[1].split(","))
    os.execvp(sys.argv[2], sys.argv[2:])
