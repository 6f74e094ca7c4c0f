"""`iolab compare`."""

import re
import sys
from typing import Annotated

import typer

from iolab.cli.client import Client
from iolab.cli.filters import as_params, with_filters
from iolab.cli.findings import MetricFlag, print_differences
from iolab.cli.output import print_table
from iolab.compare.schemas import DEFAULT_THRESHOLD, CompareRow, Comparison
from iolab.findings.phrases import counted, figure, interval, printable
from iolab.runs.filters import CellFilter
from iolab_agent.cli.support import JsonFlag, print_json
from iolab_agent.errors import InputError

_THRESHOLD = re.compile(r"(\d+\.?\d*|\.\d+)\s*(%?)", re.ASCII)
# Also `@` and `#`, which would mention a person or an issue.
_MARKDOWN = re.compile(r"[\\`*_\[\]<>|&~@#!$]")


@with_filters
def compare(
    base: Annotated[str, typer.Argument(help="The kernel, or other value, to compare against.")],
    new: str,
    filters: CellFilter,
    by: Annotated[
        str, typer.Option(help="What BASE and NEW are: kernel, kernel_build, engine, sweep, or a setting.")
    ] = "kernel",
    metric: MetricFlag = "iops",
    threshold: Annotated[
        str, typer.Option(help="The smallest change that matters.")
    ] = f"{DEFAULT_THRESHOLD:.0%}",
    fail_on_regression: Annotated[
        bool, typer.Option("--fail-on-regression", help="Exit 1 if a case regressed or no longer runs.")
    ] = False,
    markdown: Annotated[bool, typer.Option("--markdown", help="Print Markdown, for a pull request.")] = False,
    as_json: JsonFlag = False,
) -> None:
    """Compare two kernels, settings, engines or sweeps, case by case."""
    if markdown and as_json:
        raise InputError("--markdown and --json cannot be combined: choose one.")
    axis = "poll_queues" if by == "poll-queues" else by
    params = {"by": axis, "base": base, "new": new, "metric": metric, "threshold": parse_threshold(threshold)}
    answer = Client().get("/compare", params=as_params(filters) | params)
    comparison = Comparison.model_validate(answer)
    if as_json:
        print_json(answer)
    elif markdown:
        print(_markdown(comparison))
    else:
        _print_text(comparison)
    if not fail_on_regression or (comparison.verdict != "regression" and not _lost(comparison)):
        return
    if comparison.verdict != "regression":
        lost = counted(_lost(comparison), "case")
        print(
            f"iolab: {lost} had results on the base side only: run them, or leave them out with filters.",
            file=sys.stderr,
        )
    raise typer.Exit(1)


def parse_threshold(text: str) -> float:
    """The fraction in `5%`, `5` or `0.05`."""
    if match := _THRESHOLD.fullmatch(text.strip()):
        number = float(match[1])
        fraction = number / 100 if match[2] or number >= 1 else number
        if fraction < 1:
            return fraction
    raise InputError(f"--threshold {text!r} is not a percentage below 100: write it like 5%.")


def _lost(comparison: Comparison) -> int:
    return sum(row.lost for row in comparison.rows)


def _notes(comparison: Comparison) -> list[str]:
    return [*(["This is synthetic data."] if comparison.synthetic else []), *comparison.caveats]


def _headers(comparison: Comparison) -> list[str]:
    return [
        "Host",
        "Case",
        f"{comparison.base}>",
        f"{comparison.new}>",
        "Change>",
        "95% interval>",
        "Verdict",
    ]


def _cells(row: CompareRow) -> list[str]:
    return [
        f"{row.host} {row.target}" if row.target else row.host,
        f"{row.label} ({row.conditions})" if row.conditions else row.label,
        figure(row.base),
        figure(row.new),
        "-" if row.change is None else f"{row.change:+.1%}",
        interval(row.low, row.high),
        f"{row.verdict}: {row.note}" if row.note else row.verdict,
    ]


def _print_text(comparison: Comparison) -> None:
    print(printable(f"{comparison.verdict.capitalize()}. {comparison.summary}"))
    for note in _notes(comparison):
        print(f"Note: {printable(note)}")
    print_differences(comparison.differences, comparison.more_differences)
    print()
    print_table(_headers(comparison), map(_cells, comparison.rows))


def _markdown(comparison: Comparison) -> str:
    metric = comparison.metric
    parts = [f"### iolab: {comparison.verdict}", _escaped(comparison.summary)]
    parts += [f"> {_escaped(note)}" for note in _notes(comparison)]
    if bearing := [[one.name, one.before, one.after] for one in comparison.differences if one.bears_on_io]:
        parts.append(_markdown_table(["Setting", "Before", "After"], bearing))
    parts.append(_escaped(f"{metric.label} in {metric.unit}; {metric.better} is better."))
    urgent = [_cells(row) for row in comparison.rows if row.verdict == "regression" or row.lost]
    rest = [_cells(row) for row in comparison.rows if row.verdict != "regression" and not row.lost]
    if urgent:
        parts.append(_markdown_table(_headers(comparison), urgent))
    if rest:
        table = _markdown_table(_headers(comparison), rest)
        folded = f"<details><summary>{counted(len(rest), 'other case')}</summary>\n\n{table}\n\n</details>"
        parts.append(folded if urgent else table)
    return "\n\n".join(parts)


def _markdown_table(headers: list[str], rows: list[list[str]]) -> str:
    """Headers are as for `print_table`."""
    rule = ["--:" if header.endswith(">") else "---" for header in headers]
    head = [_escaped(header.removesuffix(">")) for header in headers]
    lines = [head, rule, *([_escaped(cell) for cell in row] for row in rows)]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def _escaped(text: str) -> str:
    # An underscore inside a word, as in io_uring, is not emphasis.
    def escape(match: re.Match[str]) -> str:
        around = match.string[max(match.start() - 1, 0) : match.end() + 1]
        return "_" if re.fullmatch(r"[^\W_]_[^\W_]", around) else f"\\{match[0]}"

    return _MARKDOWN.sub(escape, printable(text))
