"""`iolab-agent doctor` in processes that really are restricted."""

import json
import subprocess
import sys
from pathlib import Path

from tests.support.confine import as_ordinary_user, without_system_calls


def doctor(*arguments, under=()):
    command = [*under, Path(sys.executable).with_name("iolab-agent"), "doctor", "--json", *arguments]
    output = subprocess.run(command, capture_output=True, check=True).stdout
    return {check["name"]: (check["status"], check["message"]) for check in json.loads(output)}


def test_a_seccomp_filter_is_named():
    status, message = doctor(under=without_system_calls("io_uring_setup"))["io_uring"]
    assert status == "failed" and "seccomp" in message


def test_a_low_memlock_limit_is_named():
    status, message = doctor(under=["prlimit", "--memlock=65536", *as_ordinary_user()])["memlock"]
    assert status == "warned" and "64 KiB" in message


def test_a_target_in_memory_fails():
    checks = doctor("--target", "/dev/shm")
    assert checks["reached_device"][0] == "failed"
    assert "tmpfs" in checks["polling"][1]
