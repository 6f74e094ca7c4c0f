"""`iolab-agent doctor` in processes that really are restricted."""

import ctypes
import errno
import json
import os
import resource
import struct
import subprocess
import sys
from pathlib import Path

PR_CAPBSET_DROP, PR_SET_SECCOMP, PR_SET_NO_NEW_PRIVS = 24, 22, 38
CAP_IPC_LOCK = 14
IO_URING_SETUP = 425


def doctor(*arguments, restrict=None):
    command = [Path(sys.executable).with_name("iolab-agent"), "doctor", "--json", *arguments]
    output = subprocess.run(command, capture_output=True, check=True, preexec_fn=restrict).stdout
    return {check["name"]: (check["status"], check["message"]) for check in json.loads(output)}


def prctl(*arguments):
    assert ctypes.CDLL(None).prctl(*map(ctypes.c_ulong, (*arguments, 0, 0, 0)[:5])) == 0


def block_io_uring():
    """What a container runtime's default profile does."""
    load_number, jump_if_equal, give = 0x20, 0x15, 0x06
    rules = [
        (load_number, 0, 0, 0),
        (jump_if_equal, 0, 1, IO_URING_SETUP),
        (give, 0, 0, 0x0005_0000 | errno.EPERM),
        (give, 0, 0, 0x7FFF_0000),
    ]
    code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *rule) for rule in rules))
    program = ctypes.create_string_buffer(struct.pack("HP", len(rules), ctypes.addressof(code)))
    prctl(PR_SET_NO_NEW_PRIVS, 1)
    prctl(PR_SET_SECCOMP, 2, ctypes.addressof(program))


def limit_locked_memory():
    resource.setrlimit(resource.RLIMIT_MEMLOCK, (65536, 65536))
    if os.geteuid() == 0:
        prctl(PR_CAPBSET_DROP, CAP_IPC_LOCK)


def test_a_seccomp_filter_is_named():
    status, message = doctor(restrict=block_io_uring)["io_uring"]
    assert status == "failed" and "seccomp" in message


def test_a_low_memlock_limit_is_named():
    status, message = doctor(restrict=limit_locked_memory)["memlock"]
    assert status == "warned" and "64 KiB" in message


def test_a_target_in_memory_fails():
    checks = doctor("--target", "/dev/shm")
    assert checks["reached_device"][0] == "failed"
    assert "tmpfs" in checks["polling"][1]
