"""Scores findings on synthetic histories with planted steps, through `iolab import` and `iolab findings`.

    python benchmarks/findings_scores.py [--seeds 101 102 103] [--variants] [--histories PATH]

Prints a Markdown table, and exits 1 if a target is missed. The variants have no targets.
"""

import argparse
import csv
import json
import math
import random
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from importing import IOLAB, empty_server

Rows = list[dict[str, str]]

AT_LEAST = {"f1": 0.94, "recall_10pct_up": 0.99, "right_cause_at_flips": 0.95}
AT_MOST = {"false_alarms_per_100": 3, "wrongly_blamed": 0.02, "seconds": 15}
COLUMNS = {
    "f1": "F1",
    "false_alarms_per_100": "False alarms",
    "recall_10pct_up": "Recall 10%+",
    "wrongly_blamed": "Wrongly blamed",
    "right_cause_at_flips": "Right cause",
    "findings_seconds": "Findings s",
    "seconds": "With import s",
}


def without_boot_ids(rows: Rows) -> Rows:
    return [row | {"boot_id": ""} for row in rows]


def one_run_a_kernel(rows: Rows) -> Rows:
    kept = {
        tuple(value for name, value in row.items() if name != "iops"): row for row in without_boot_ids(rows)
    }
    return list(kept.values())


def heavy_tails(rows: Rows) -> Rows:
    """Adds 1% of Student's t with 3 degrees of freedom to every run, and half as much to every cell."""
    chance = random.Random(1)

    def student() -> float:
        return chance.gauss() / math.sqrt(chance.gammavariate(1.5, 2) / 3)

    cells: dict[tuple[str, ...], float] = {}
    for row in rows:
        cell = cells.setdefault((row["boot_id"], row["engine"], row["iodepth"]), student())
        row["iops"] = str(round(float(row["iops"]) * math.exp(0.01 * student() + 0.005 * cell)))
    return rows


def each_series_alone(rows: Rows) -> Rows:
    """Targets are fitted apart, so a series with a target of its own gets no help from the others."""
    return [row | {"target": f"{row['engine']}-{row['iodepth']}"} for row in rows]


VARIANTS: dict[str, Callable[[Rows], Rows]] = {
    "no boot ids": without_boot_ids,
    "heavy tails": heavy_tails,
    "each series alone": each_series_alone,
    "one run a kernel": one_run_a_kernel,
}


def rewrite(table: Path, change: Callable[[Rows], Rows]) -> None:
    rows = change(list(csv.DictReader(table.read_text().splitlines())))
    with table.open("w", newline="") as file:
        writer = csv.DictWriter(file, list(rows[0]))
        writer.writeheader()
        writer.writerows(rows)


def score(histories: Path, seed: int, drift: float, variant: str | None) -> dict[str, float]:
    tool = [sys.executable, str(histories)]
    with tempfile.TemporaryDirectory() as folder:
        home = Path(folder)
        subprocess.run([*tool, "generate", f"--seed={seed}", f"--drift={drift}", f"--out={home}"], check=True)
        if variant:
            rewrite(home / "runs.csv", VARIANTS[variant])
        with empty_server(home) as (environment, _):
            start = time.monotonic()
            subprocess.check_output([IOLAB, "import", home / "runs.csv", "--json"], env=environment)
            imported = time.monotonic()
            findings = json.loads(subprocess.check_output([IOLAB, "findings", "--json"], env=environment))
            end = time.monotonic()
        found = [
            series | {"kernel_after": finding["kernel_after"], "cause": finding["cause"]}
            for finding in findings
            for series in finding["series"]
        ]
        (home / "found.json").write_text(json.dumps(found))
        paths = [f"--truth={home / 'truth.json'}", f"--found={home / 'found.json'}"]
        scores: dict[str, float] = json.loads(subprocess.check_output([*tool, "score", *paths]))
    return scores | {"findings_seconds": end - imported, "seconds": end - start}


def main() -> None:
    default = Path(__file__).parents[2] / "shared" / "histories" / "histories.py"
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--histories", type=Path, default=default, help="the generator and scorer")
    parser.add_argument("--seeds", type=int, nargs="+", default=[101, 102, 103])
    parser.add_argument("--variants", action="store_true", help="also score harder data, from the first seed")
    arguments = parser.parse_args()
    if not arguments.histories.is_file():
        parser.error(f"{arguments.histories} is missing: name the generator with --histories.")

    plans: list[tuple[int, float, str | None]] = [
        (seed, drift, None) for seed in arguments.seeds for drift in (0, 0.005)
    ]
    plans += [(arguments.seeds[0], 0.005, variant) for variant in VARIANTS if arguments.variants]
    print(f"| Data | {' | '.join(COLUMNS.values())} |\n|---|{'--:|' * len(COLUMNS)}")
    missed = set()
    for seed, drift, variant in plans:
        scores = score(arguments.histories, seed, drift, variant)
        label = ", ".join(filter(None, [f"Seed {seed}", "drift" if drift else None, variant]))
        print(f"| {label} | {' | '.join(f'{scores[name]:.3g}' for name in COLUMNS)} |", flush=True)
        if not variant:
            missed |= {name for name, least in AT_LEAST.items() if scores[name] < least}
            missed |= {name for name, most in AT_MOST.items() if scores[name] > most}
    sys.exit(f"Missed: {', '.join(sorted(missed))}" if missed else 0)


if __name__ == "__main__":
    main()
