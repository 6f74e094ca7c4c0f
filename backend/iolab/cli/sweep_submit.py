"""Shows what a sweep will cost, gets the drives that it destroys confirmed, and submits it."""

import sys
from typing import Annotated, Any

import typer

from iolab.cli.client import Client
from iolab.cli.output import console, in_words
from iolab.cli.sweep_progress import follow
from iolab_agent.cli.support import print_json

Wait = Annotated[bool, typer.Option("--wait", help="Wait for the end, and show the results.")]
Confirm = Annotated[
    list[str] | None, typer.Option(metavar="SERIAL", help="Agree that this drive's contents are destroyed.")
]


def _cost(plan: dict[str, Any]) -> str:
    written = plan["bytes_written"]
    parts = [
        f"{plan['jobs']:,} {'job' if plan['jobs'] == 1 else 'jobs'}",
        f"{plan['reboots']} reboots" if plan["reboots"] else "",
        f"about {in_words(plan['seconds'])}",
        f"about {written / 1e12:,.1f} TB written" if written >= 1e12 else "",
        f"about {written / 1e9:,.0f} GB written" if 1e9 <= written < 1e12 else "",
    ]
    return ", ".join(part for part in parts if part)


def _warn(text: str) -> None:
    console(stderr=True).print(text, soft_wrap=True)


def _plan(client: Client, spec: dict[str, Any]) -> dict[str, Any]:
    plan: dict[str, Any] = client.post("/sweeps/plan", json=spec)
    for note in plan["notes"]:
        _warn(note)
    for drive in plan["drives"]:
        _warn(f"Host {drive['host']}: All data on {drive['model'] or 'drive'} {drive['name']} will be lost.")
    return plan


def dry_run(client: Client, spec: dict[str, Any], as_json: bool) -> None:
    plan = _plan(client, spec)
    if as_json:
        print_json({"id": None, "state": "planned", "jobs": plan["jobs"], "plan": plan})
    else:
        print(f"Not submitted: {_cost(plan)}.")


def confirmed(client: Client, spec: dict[str, Any], names: list[str]) -> dict[str, Any]:
    """The sweep with its `confirm`. At a terminal, asks for each drive that is not named yet."""
    names = [*spec.get("confirm", []), *names]
    plan = _plan(client, spec)
    for drive in plan["drives"]:
        if drive["name"] not in names and sys.stdin.isatty():
            _warn(f"It takes {_cost(plan)}.")
            names.append(typer.prompt(f"Type {drive['name']} to go ahead", err=True).strip())
    return spec | {"confirm": names}


def submit(client: Client, spec: dict[str, Any], names: list[str], wait: bool, as_json: bool) -> None:
    sweep = client.post("/sweeps", json=confirmed(client, spec, names))
    if not as_json:
        print(f"Sweep {sweep['id']}: {_cost(sweep['plan'])}. {client.url}/sweeps/{sweep['id']}", flush=True)
    if wait:
        follow(client, sweep, as_json)
    elif as_json:
        print_json(sweep)
