"""`iolab up`."""

from pathlib import Path
from typing import Annotated

import typer

DataDirOption = Annotated[
    Path | None,
    typer.Option(
        metavar="DIR", readable=False, help="Where the data is kept.  [default: ~/.local/share/iolab]"
    ),
]


def up(
    data_dir: DataDirOption = None,
    port: Annotated[int, typer.Option(min=1, max=65535, help="The port to listen on, on loopback.")] = 8000,
    no_agent: Annotated[bool, typer.Option("--no-agent", help="Measure nothing on this machine.")] = False,
) -> None:
    """Run all of iolab on this machine, with a private PostgreSQL and Redis, until Ctrl-C.

    Example: iolab up --data-dir /mnt/nvme/iolab --port 9000
    """
    from iolab.local.data_dir import resolve_data_dir
    from iolab.local.stack import run_stack

    run_stack(resolve_data_dir(data_dir), port, with_agent=not no_agent)
