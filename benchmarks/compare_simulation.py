"""Checks by simulation that compared intervals cover as claimed, and that A against A stays quiet.

    python benchmarks/compare_simulation.py [--trials 1000]

All data is synthetic. Prints a Markdown table.
"""

import argparse
from typing import NamedTuple

import numpy as np

from iolab.analysis.cells import Cell, Series
from iolab.analysis.comparison import Criterion, Row, judge, overall
from iolab_agent.wire.case import Case
from iolab_agent.wire.environment import Environment

THRESHOLD = 0.05
RUNS = 5


class Scenario(NamedTuple):
    cases: int
    boots: int
    boot_sd: float
    # Student's t with 3 degrees of freedom for runs, and 2% of runs 10 to 40% slow.
    heavy_tails: bool = False
    # Repeated boots of another kernel, from which noise can be measured.
    other_boots: int = 0

    def describe(self) -> str:
        notes = [", heavy tails"] * self.heavy_tails
        notes += [f", {self.other_boots} boots of another kernel"] * bool(self.other_boots)
        return f"{self.cases} | {self.boots} | {self.boot_sd:.1%}{''.join(notes)}"


SCENARIOS = (
    *(Scenario(cases, boots, 0.01) for cases in (1, 20) for boots in (1, 2, 5)),
    Scenario(20, 3, 0.005),
    Scenario(20, 3, 0.01, heavy_tails=True),
    *(Scenario(cases, boots, 0.02) for cases in (1, 20) for boots in (2, 3, 5)),
    Scenario(20, 3, 0.04),
    Scenario(20, 1, 0.02),
    Scenario(20, 1, 0.02, other_boots=10),
)


def measure(
    random: np.random.Generator, scenario: Scenario, kernel: str, boots: int, speed: float
) -> list[Cell]:
    shape = boots, scenario.cases, RUNS
    logs = 0.01 * (random.standard_t(3, shape) if scenario.heavy_tails else random.normal(size=shape))
    logs += scenario.boot_sd * (
        0.8 * random.normal(size=(boots, 1, 1)) + 0.6 * random.normal(size=(*shape[:2], 1))
    )
    values = 1e5 * speed * np.exp(logs)
    if scenario.heavy_tails:
        values *= np.where(random.random(shape) < 0.02, random.uniform(0.6, 0.9, shape), 1)
    environment, case = Environment(kernel=kernel), Case()
    return [
        Cell(
            Series("host", None, str(index), None, None, case),
            f"{kernel}/{boot}",
            environment,
            {"iops": runs},
        )
        for boot, cases in enumerate(values.tolist())
        for index, runs in enumerate(cases)
    ]


def trial(random: np.random.Generator, scenario: Scenario, change: float) -> list[Row]:
    return judge(
        measure(random, scenario, "6.1", scenario.boots, 1),
        measure(random, scenario, "6.2", scenario.boots, 1 + change),
        [Criterion("iops", "higher", THRESHOLD)],
        history=measure(random, scenario, "6.0", scenario.other_boots, 1),
    )


def covers(rows: list[Row], change: float) -> bool:
    return all(row.low is not None and row.high is not None and row.low <= change <= row.high for row in rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=1000)
    trials = parser.parse_args().trials
    random, loss = np.random.default_rng(1), -2 * THRESHOLD
    print("| Cases | Boots | Boot noise | Intervals hold | A/A regresses | -10% regresses | -10% safe |")
    print("|--:|--:|---|--:|--:|--:|--:|")
    for scenario in SCENARIOS:
        counts = np.zeros(4)
        for _ in range(trials):
            same, slower = trial(random, scenario, 0), trial(random, scenario, loss)
            counts += (
                (covers(same, 0) + covers(slower, loss)) / 2,
                overall(same) == "regression",
                overall(slower) == "regression",
                overall(slower) in ("unchanged", "improvement"),
            )
        print(
            f"| {scenario.describe()} | {' | '.join(f'{count / trials:.1%}' for count in counts)} |",
            flush=True,
        )


if __name__ == "__main__":
    main()
