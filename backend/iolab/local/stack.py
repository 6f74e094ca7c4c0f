"""Starts everything that `iolab up` runs, in order, and keeps it running."""

import ctypes
import errno
import http.client
import os
import socket
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from iolab.local.data_dir import DataDir, hold_data_dir
from iolab.local.discovery import ADMIN_TOKEN, advertise
from iolab.local.postgres import Postgres
from iolab.local.process import LOOPBACK, Process
from iolab.local.redis import Redis
from iolab.local.supervisor import StopRequested, Supervisor, supervising
from iolab_agent.errors import InputError, IolabError

AGENT_CONFIG = "agent/agent.toml"
IO_URING_SETUP = 425  # The same on every architecture.


def run_stack(path: Path, port: int, with_agent: bool) -> None:
    """Run until a signal says to stop."""
    url = os.environ["IOLAB_PUBLIC_URL"] = f"http://{LOOPBACK}:{port}"
    with (
        hold_data_dir(path) as data_dir,
        _reserved(port) as listener,
        suppress(StopRequested),
        supervising() as supervisor,
    ):
        print(f"Starting iolab with its data in {path}", flush=True)
        if with_agent and (warning := _why_no_io_uring()):
            print(warning, file=sys.stderr)
        gate, gate_keeper = os.pipe()
        try:
            _start_stores(supervisor, data_dir)
            supervisor.start(_api(data_dir, listener, gate), wait=False)
            sign_in_link = _bootstrap(path, with_agent)
        except OSError as error:
            raise IolabError(
                f"the data directory {path} cannot be used ({error}); "
                "mend that, or choose another with --data-dir."
            ) from error

        # The agent comes last, and so stops first: it hands its job back through the API.
        worker = _python(data_dir, "The worker", "worker", "iolab", "worker")
        with advertise(url, path):
            os.close(gate_keeper)
            supervisor.start(worker, *([_agent(data_dir)] if with_agent else []))
            print(f"iolab is ready at {url}; stop it with Ctrl-C.\nSign in: {sign_in_link}", flush=True)
            supervisor.watch()


@contextmanager
def _reserved(port: int) -> Iterator[socket.socket]:
    """Bound at once, so that a clash is told before anything starts; the API begins to listen on it."""
    with socket.socket() as listener:
        listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        # Connections inherit this. uvicorn takes a passed socket for a Unix one, and would not set it.
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        try:
            listener.bind((LOOPBACK, port))
        except OSError as error:
            if error.errno == errno.EADDRINUSE:
                message = f"port {port} is in use; stop what uses it, or choose another with --port."
            else:
                message = f"port {port} cannot be used ({error.strerror}); choose one above 1023 with --port."
            raise InputError(message) from error
        yield listener


def _start_stores(supervisor: Supervisor, data_dir: DataDir) -> None:
    lock = [data_dir.children_lock]
    postgres = Postgres(data_dir.path, data_dir.log("postgres"), inherited_fds=lock)
    redis = Redis(data_dir.path, data_dir.log("redis"), inherited_fds=lock)
    data_dir.record_database(postgres.url)
    supervisor.start(postgres.process, redis.process)
    os.environ.update(IOLAB_DATABASE_URL=postgres.url, IOLAB_REDIS_URL=redis.url)


def _bootstrap(path: Path, with_agent: bool) -> str:
    # Imported only now, so that refusals come at once.
    from iolab.bootstrap import bootstrap
    from iolab.db import get_engine

    try:
        return bootstrap(path / ADMIN_TOKEN, path / AGENT_CONFIG if with_agent else None)
    finally:
        get_engine().dispose()


def _api(data_dir: DataDir, listener: socket.socket, gate: int) -> Process:
    api = _python(data_dir, "The API", "api", "iolab.local.gated_api", str(listener.fileno()), str(gate))
    api.inherited_fds = [*api.inherited_fds, listener.fileno(), gate]
    api.is_ready = lambda: _is_healthy(listener.getsockname()[1])
    return api


def _agent(data_dir: DataDir) -> Process:
    config = str(data_dir.path / AGENT_CONFIG)
    return _python(data_dir, "The local agent", "agent", "iolab_agent", "run", "--config", config)


def _python(data_dir: DataDir, name: str, log: str, *command: str) -> Process:
    return Process(
        name,
        [sys.executable, "-P", "-m", *command],
        data_dir.log(log),
        inherited_fds=[data_dir.children_lock],
    )


def _is_healthy(port: int) -> bool:
    connection = http.client.HTTPConnection(LOOPBACK, port, timeout=2)
    try:
        connection.request("GET", "/healthz")
        return connection.getresponse().status == 200
    except (OSError, http.client.HTTPException):
        return False
    finally:
        connection.close()


def _why_no_io_uring() -> str | None:
    """Only a warning: the dashboard, imports and the other engines work without io_uring."""
    # With no parameters the call cannot make a ring; where io_uring is allowed it fails with EFAULT.
    ctypes.CDLL(None, use_errno=True).syscall(IO_URING_SETUP, 0, None)
    remedy = {
        errno.EPERM: "set the sysctl kernel.io_uring_disabled to 0",
        errno.ENOSYS: "boot a kernel built with CONFIG_IO_URING",
    }.get(ctypes.get_errno())
    return remedy and (
        "io_uring is disabled here, so its cases will be stored as unsupported; "
        f"{remedy}, or allow it in the container's seccomp profile."
    )
