"""Replays the YDB study in time order, stopping each case as a sweep with `--precision 2%` would.

    python benchmarks/adaptive_repeats.py [--study ../shared/ydb-study]

Exits 1 if a target is missed.
"""

import argparse
import json
import sys
import tarfile
from collections import defaultdict
from itertools import pairwise
from pathlib import Path
from statistics import median

from iolab.analysis.kernels import kernel_sort_key
from iolab.analysis.stopping import is_precise

PRECISION = 0.02


def read_archive(path: Path) -> dict[str, list[float]]:
    """Each case's IOPS, in the order in which they were measured."""
    timed: dict[str, list[tuple[int, float]]] = defaultdict(list)
    with tarfile.open(path) as archive:
        for member in archive:
            if member.name.endswith(".json") and (file := archive.extractfile(member)):
                report = json.load(file)
                case = Path(member.name).name.rpartition("_run")[0]
                timed[case].append((report["timestamp_ms"], report["jobs"][0]["write"]["iops"]))
    return {case: [iops for _, iops in sorted(runs)] for case, runs in timed.items()}


def until_precise(values: list[float]) -> list[float]:
    return next((values[:n] for n in range(1, len(values)) if is_precise(values[:n], PRECISION)), values)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--study", type=Path, default=Path("../shared/ydb-study"))
    archives = sorted(parser.parse_args().study.glob("*.tar.gz"), key=lambda path: kernel_sort_key(path.name))
    full = [read_archive(path) for path in archives]
    kept = [{case: until_precise(values) for case, values in kernel.items()} for kernel in full]

    total, used = (sum(len(values) for kernel in runs for values in kernel.values()) for runs in (full, kept))
    error = max(
        abs(median(few[case]) / median(every[case]) - 1)
        for every, few in zip(full, kept, strict=True)
        for case in every
    )
    true_changes, seen_changes = (
        [median(new[case]) / median(old[case]) - 1 for old, new in pairwise(runs) for case in sorted(old)]
        for runs in (full, kept)
    )
    # Negative if a change came out with the wrong sign.
    large = [
        seen if true > 0 else -seen
        for true, seen in zip(true_changes, seen_changes, strict=True)
        if abs(true) >= 0.05
    ]
    print(f"Runs used: {used} of {total} ({used / total:.1%}; target 35% at most)")
    print(f"Largest error of a median: {error:.2%} (target 2%)")
    print(f"Least that is left of the {len(large)} changes of 5% or more: {min(large):.2%} (target 3%)")
    return 0 if used <= 0.35 * total and error <= 0.02 and min(large) >= 0.03 else 1


if __name__ == "__main__":
    sys.exit(main())
