"""Waiting for a sweep, and what it found."""

import time
from collections import defaultdict
from statistics import median
from typing import Any

from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn

from iolab.analysis.kernels import natural_key
from iolab.cli.client import Client
from iolab.cli.output import console, in_words, print_table
from iolab_agent.errors import InputError, IolabError
from iolab_agent.wire.case import Case

_POLL_SECONDS = 1
_PATIENCE_SECONDS = 120
_PAGE = 1000


def wait_for(client: Client, sweep: dict[str, Any]) -> dict[str, Any]:
    """Poll until the sweep ends, riding out a restart of the server or of an agent."""
    terminal = console(stderr=True)
    columns = (BarColumn(), MofNCompleteColumn(), TextColumn("{task.description}"))
    last_good = time.monotonic()
    with Progress(*columns, console=terminal, transient=True, disable=not terminal.is_terminal) as bar:
        task = bar.add_task("", total=sweep["jobs"])
        while sweep["state"] not in ("done", "cancelled"):
            left = sum(sweep["progress"].get(state, 0) for state in ("queued", "running"))
            bar.update(
                task, completed=sweep["jobs"] - left, description=f"{in_words(sweep['seconds_left'])} left"
            )
            time.sleep(_POLL_SECONDS)
            try:
                sweep = client.get(f"/sweeps/{sweep['id']}")
                _require_a_live_host(client, sweep)
                last_good = time.monotonic()
            except InputError:
                raise
            except IolabError:
                if time.monotonic() - last_good > _PATIENCE_SECONDS:
                    raise
    return sweep


def _require_a_live_host(client: Client, sweep: dict[str, Any]) -> None:
    if sweep["progress"].get("running") or not sweep["progress"].get("queued"):
        return
    waiting = client.get(f"/sweeps/{sweep['id']}/jobs", params={"state": "queued", "limit": 1})
    offline = {host["name"] for host in client.get("/hosts") if host["state"] == "offline"}
    if waiting and waiting[0]["host"] in offline:
        raise IolabError(
            f"Host {waiting[0]['host']} is offline: sweep {sweep['id']} goes on when its agent is back."
        )


def print_results(client: Client, sweep_id: int) -> None:
    repeats: dict[tuple[str, str, str], list[dict[str, Any]]] = defaultdict(list)
    offset = 0
    while runs := client.get("/runs", params={"sweep": sweep_id, "offset": offset, "limit": _PAGE})["runs"]:
        offset += len(runs)
        for run in runs:
            repeats[run["host"], Case.model_validate(run).describe(), run["direction"] or ""].append(run)
    ordered = sorted(repeats, key=lambda key: [natural_key(part) for part in key])
    headers = ["Host", "Case", "Direction", "Runs>", "IOPS>", "p50 µs>", "p99 µs>", "Note"]
    print_table(headers, ((*key, *_medians(repeats[key])) for key in ordered))


def _medians(runs: list[dict[str, Any]]) -> list[object]:
    def middle(field: str, divisor: int, decimals: int) -> str:
        values = [run[field] for run in runs if run["status"] == "ok" and run[field] is not None]
        return f"{median(values) / divisor:,.{decimals}f}" if values else ""

    notes = [f"{run['status']}: {run['reason']}" for run in runs if run["status"] != "ok"]
    for status in ("failed", "warned"):
        names = sorted(
            {check["name"] for run in runs for check in run["checks"] if check["status"] == status}
        )
        notes += [f"checks {status}: {', '.join(names)}"] if names else []
    return [len(runs), middle("iops", 1, 0), middle("p50_ns", 1000, 1), middle("p99_ns", 1000, 1), *notes[:1]]
