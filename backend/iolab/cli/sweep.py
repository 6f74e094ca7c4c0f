"""`iolab sweep` and `iolab presets`."""

from pathlib import Path
from typing import Annotated, Any

import typer
import yaml

from iolab.cli.client import Client
from iolab.cli.filters import split_commas
from iolab.cli.output import console, in_words, print_table
from iolab.cli.sweep_file import read_sweep_file
from iolab.cli.sweep_progress import print_results, wait_for
from iolab.sweeps.presets import list_presets, load_presets
from iolab.sweeps.spec import SweepSpec
from iolab_agent.cli.support import JsonFlag, print_json
from iolab_agent.errors import InputError, IolabError


def _list(text: str) -> Any:
    return typer.Option(metavar="A,B", help=text)


def sweep(
    file: Annotated[Path | None, typer.Argument(help="A sweep in YAML, or an fio job file.")] = None,
    preset: Annotated[str | None, typer.Option(help="One of `iolab presets`.")] = None,
    scale: Annotated[float | None, typer.Option(help="Multiplies run time, repeats and data size.")] = None,
    host: Annotated[list[str] | None, _list("Hosts to run on. [default: the only one with an agent]")] = None,
    target: Annotated[str | None, typer.Option(help="A target that the hosts have granted.")] = None,
    workload: Annotated[str | None, typer.Option(help="block, ipc or files. [default: block]")] = None,
    engine: Annotated[list[str] | None, _list("Engines, such as libaio,io_uring+sqpoll.")] = None,
    rw: Annotated[list[str] | None, _list("Patterns. [default: randread]")] = None,
    block_size: Annotated[list[str] | None, _list("Block sizes. [default: 4k]")] = None,
    iodepth: Annotated[list[str] | None, _list("Queue depths. [default: 1]")] = None,
    numjobs: Annotated[list[str] | None, _list("Numbers of threads. [default: 1]")] = None,
    buffered: Annotated[bool, typer.Option("--buffered", help="Use the page cache, not O_DIRECT.")] = False,
    option: Annotated[list[str] | None, typer.Option(metavar="NAME=A,B", help="A workload option.")] = None,
    runtime: Annotated[str | None, typer.Option(help="Measured time of each job. [default: 10s]")] = None,
    ramp: Annotated[str | None, typer.Option(help="Unmeasured time before it. [default: 0s]")] = None,
    size: Annotated[
        str | None, typer.Option(help="The working set. [default: 128M, or a whole device]")
    ] = None,
    repeats: Annotated[int | None, typer.Option(help="Jobs for each case. [default: 3]")] = None,
    tool: Annotated[str | None, typer.Option(help="iolab or fio. [default: iolab]")] = None,
    title: Annotated[str | None, typer.Option(help="A name for the sweep.")] = None,
    priority: Annotated[int | None, typer.Option(help="Higher goes first. [default: 0]")] = None,
    wait: Annotated[bool, typer.Option("--wait", help="Wait for the end, and show the results.")] = False,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Show the cost, and submit nothing.")] = False,
    as_json: JsonFlag = False,
) -> None:
    """Schedule hosts x cases x repeats. Flags override the file or the preset.

    Example: iolab sweep --engine libaio,io_uring --iodepth 1,32 --runtime 2s --wait
    """
    fields = read_sweep_file(file) if file else {}
    flags = {"preset": preset, "scale": scale, "hosts": split_commas(host, "host") or None, "target": target}
    flags |= {"runtime_s": runtime, "ramp_s": ramp, "size": size, "repeats": repeats, "tool": tool}
    fields |= _given(flags | {"title": title, "priority": priority})
    axes = {"engine": engine, "rw": rw, "block_size": block_size, "iodepth": iodepth, "numjobs": numjobs}
    matrix = _given({name: split_commas(values, name) or None for name, values in axes.items()})
    options = _read_options(option or []) | ({"buffered": True} if buffered else {})
    _override_cases(fields, matrix | _given({"workload": workload}), options)

    spec = SweepSpec.model_validate({"hosts": "?"} | fields)
    client = Client()
    if "hosts" not in fields:
        spec.hosts = [_only_host(client)]
    body = spec.model_dump(mode="json", exclude_unset=True)
    if dry_run:
        _show_plan(client.post("/sweeps/plan", json=body), as_json)
    else:
        _follow(client, client.post("/sweeps", json=body), wait, as_json)


def _given(flags: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in flags.items() if value is not None}


def _read_options(assignments: list[str]) -> dict[str, Any]:
    options = {}
    for assignment in assignments:
        name, _, values = assignment.partition("=")
        try:
            options[name.replace("-", "_")] = yaml.safe_load(f"[{values}]") or [True]
        except yaml.YAMLError:
            raise InputError(f"--option {assignment!r} cannot be read: write NAME=VALUE.") from None
    return options


def _override_cases(fields: dict[str, Any], axes: dict[str, Any], options: dict[str, Any]) -> None:
    if not axes and not options:
        return
    matrices = fields.get("cases")
    if not matrices and (preset := load_presets().get(str(fields.get("preset")))):
        matrices = [matrix.model_dump(exclude_unset=True) for matrix in preset.cases]
    if not matrices and "engine" not in axes:
        raise InputError("Name the engines to measure with --engine, such as --engine libaio,io_uring.")
    checked = SweepSpec.model_validate({"hosts": "?", "cases": matrices or [axes]}).cases
    fields["cases"] = [
        matrix.model_dump(exclude_unset=True) | axes | {"options": matrix.options | options}
        for matrix in checked
    ]


def _only_host(client: Client) -> str:
    names: list[str] = [host["name"] for host in client.get("/hosts") if host["state"] != "no_agent"]
    if len(names) != 1:
        raise InputError(f"Say where to run with --host; hosts with an agent: {', '.join(names) or 'none'}.")
    return names[0]


def _print_notes(plan: dict[str, Any]) -> None:
    for note in plan["notes"]:
        console(stderr=True).print(f"Note: {note}", soft_wrap=True)


def _show_plan(plan: dict[str, Any], as_json: bool) -> None:
    _print_notes(plan)
    if as_json:
        print_json({"id": None, "state": "planned", "jobs": plan["jobs"], "plan": plan})
    else:
        print(
            f"{plan['cases']} cases in {plan['jobs']} jobs, about {in_words(plan['seconds'])}. Not submitted."
        )


def _follow(client: Client, submitted: dict[str, Any], wait: bool, as_json: bool) -> None:
    _print_notes(submitted["plan"])
    if not as_json:
        cost = f"{submitted['jobs']} jobs, about {in_words(submitted['plan']['seconds'])}"
        print(f"Sweep {submitted['id']}: {cost}. {client.url}/sweeps/{submitted['id']}", flush=True)
    latest = wait_for(client, submitted) if wait else submitted
    if as_json:
        print_json(latest)
    elif wait:
        print_results(client, latest["id"])
    if wait and latest["state"] == "cancelled":
        raise IolabError(f"Sweep {latest['id']} was cancelled.")
    if wait and (failed := latest["progress"].get("failed")):
        first = client.get(f"/sweeps/{latest['id']}/jobs", params={"state": "failed", "limit": 1})[0]
        raise IolabError(
            f"{failed} of {latest['jobs']} jobs failed, first {first['label']}: {first['reason']}"
        )


def presets(as_json: JsonFlag = False) -> None:
    """List the experiments that `iolab sweep --preset` can run."""
    listed = list_presets()
    if as_json:
        print_json(listed)
    else:
        rows = ((preset.name, preset.quick_scale, preset.description) for preset in listed)
        print_table(["Preset", "--scale for a minute>", "What it measures"], rows)
