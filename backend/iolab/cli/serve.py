"""`iolab serve`, `iolab worker` and `iolab sign-in`.

The server's modules are imported inside the commands, so that all other commands start quickly.
"""

import gc
import logging
from typing import Annotated

import typer

from iolab.cli.client import Client


def _prepare() -> None:
    from iolab.migrate import migrate

    logging.basicConfig(level=logging.WARNING, format="%(asctime)s %(levelname)s %(name)s %(message)s")
    migrate()
    # An import holds thousands of runs at a time, which by default are scanned for cycles again and again.
    gc.freeze()
    gc.set_threshold(100_000)


def serve(
    listen: Annotated[str, typer.Option(help="The address to listen on.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=1, max=65535)] = 8000,
    fd: Annotated[int | None, typer.Option(hidden=True)] = None,
) -> None:
    """Run the API and the UI against IOLAB_DATABASE_URL and IOLAB_REDIS_URL, migrating first."""
    import uvicorn

    from iolab.app import create_app
    from iolab.enrolment.certificates import server_context
    from iolab.settings import get_settings

    certificate, key = get_settings().tls_certificate, get_settings().tls_key
    if key:
        server_context(certificate, key)
    _prepare()
    uvicorn.run(
        create_app(),
        host=listen,
        port=port,
        fd=fd,
        ssl_certfile=certificate if key else None,
        ssl_keyfile=key,
        log_config=None,
        access_log=False,  # A sign-in link's secret is in its URL.
        timeout_keep_alive=30,
        timeout_graceful_shutdown=3,
    )


def worker() -> None:
    """Run the server's background and periodic tasks. Several may run at once."""
    from iolab.worker import run_worker

    _prepare()
    run_worker()


def sign_in() -> None:
    """Print a link that signs one browser in."""
    print(Client().post("/sign-in-links")["url"])
