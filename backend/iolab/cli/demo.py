"""`iolab demo`."""

from typing import Annotated

import typer

from iolab.cli.client import Client
from iolab_agent.cli.support import JsonFlag, print_json


def demo(
    remove: Annotated[bool, typer.Option("--remove", help="Remove the demo again.")] = False,
    json: JsonFlag = False,
) -> None:
    """Load a made-up history to look around in. It is labelled synthetic wherever it is shown.

    Example: iolab demo
    """
    client = Client()
    state = client.call("DELETE" if remove else "PUT", "/demo")
    if json:
        print_json(state)
    elif remove:
        print("The synthetic history is gone.")
    else:
        print(f"Loaded {state['runs']:,} synthetic runs: see {client.url}/history?host={state['hosts'][0]}")
        print("Remove them with `iolab demo --remove`.")
