"""Runs a command so that nothing in its process group outlives its time limit, the job or the agent."""

import os
import signal
import subprocess
import tempfile
import threading
import time
from collections.abc import Mapping, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from iolab_agent.measure.child import check_stop
from iolab_agent.measure.outcome import NoResult

MAX_OUTPUT_BYTES = 1024**2
# The scripts that come with the agent, which a configuration names without a path.
SHIPPED = Path(__file__).with_name("shipped")
_MESSAGE_BYTES = 4000
_GRACE_S = 5
_STOP_CHECK_S = 1
# Its input ends when the agent dies. Unlike PR_SET_PDEATHSIG, this reaches grandchildren.
_LIFELINE = f'read _; kill -s TERM -- "-$0"; sleep {_GRACE_S}; kill -s KILL -- "-$0"'


@dataclass(frozen=True)
class Finished:
    status: int | None  # Negative for a signal; None if it was ended at its time limit.
    output: bytes  # One byte more than MAX_OUTPUT_BYTES at most.
    messages: str  # The end of its standard error.


def run_command(
    command: Sequence[str],
    *,
    directory: Path,
    variables: Mapping[str, str],
    seconds: float,
    stop: threading.Event | None,
) -> Finished:
    """Raises NoResult if the command cannot start, and Interrupted once `stop` is set."""
    with ExitStack() as owner:
        # Files, so that the agent need not wake to drain a pipe while the command measures.
        output, messages = (owner.enter_context(tempfile.TemporaryFile()) for _ in range(2))
        try:
            process = subprocess.Popen(
                command,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=messages,
                cwd=directory,
                env={**os.environ, "PATH": os.pathsep.join([*os.get_exec_path(), str(SHIPPED)]), **variables},
                process_group=0,
            )
        except OSError as error:
            raise NoResult(
                f"{command[0]} could not be started ({error.strerror}): correct the agent's configuration."
            ) from None
        in_time = _supervise(process, seconds, stop)
        output.seek(0)
        return Finished(
            process.returncode if in_time else None, output.read(MAX_OUTPUT_BYTES + 1), _tail(messages)
        )


def _supervise(process: subprocess.Popen[bytes], seconds: float, stop: threading.Event | None) -> bool:
    """Whether the process ended by itself in time."""
    with ExitStack() as owner:
        # It is reaped last, so that its id cannot be given to another group meanwhile.
        owner.callback(_reap, process)
        owner.callback(os.killpg, process.pid, signal.SIGKILL)
        waiter = threading.Thread(target=_await_end, args=(process.pid,), daemon=True)
        waiter.start()
        lifeline = subprocess.Popen(
            ["/bin/sh", "-c", _LIFELINE, str(process.pid)], stdin=subprocess.PIPE, process_group=0
        )
        owner.enter_context(lifeline)
        owner.callback(lifeline.kill)
        try:
            deadline = time.monotonic() + seconds
            while (left := deadline - time.monotonic()) > 0:
                check_stop(stop)
                waiter.join(min(left, _STOP_CHECK_S))
                if not waiter.is_alive():
                    return True
            return False
        finally:
            os.killpg(process.pid, signal.SIGTERM)
            waiter.join(_GRACE_S)


def _await_end(pid: int) -> None:
    with suppress(ChildProcessError):
        os.waitid(os.P_PID, pid, os.WEXITED | os.WNOWAIT)


def _reap(process: subprocess.Popen[bytes]) -> None:
    # A process stuck in a dead drive cannot be killed, and must not take the agent with it.
    with suppress(subprocess.TimeoutExpired):
        process.wait(_GRACE_S)


def _tail(file: IO[bytes]) -> str:
    file.seek(max(0, file.seek(0, os.SEEK_END) - _MESSAGE_BYTES))
    return file.read().decode(errors="replace").replace("\0", "").strip()
