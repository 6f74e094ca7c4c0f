"""Small synthetic histories, stored as runs."""

import random

from tests.support.runs import make_run, store

ENGINES = ("libaio", "io_uring")


def measure(db, kernel, speed=1.0, *, boot="a", engines=ENGINES, **fields):
    """One boot: each engine at two depths, four times. `speed` is a factor, or one for each engine."""
    fields = {"iommu": "off", "poll_queues": 4, "boot_id": f"{kernel}/{boot}"} | fields
    noise = random.Random(fields["boot_id"])
    runs = []
    for engine in engines:
        for depth in (8, 32) * 4:
            iops = 1e5 * (speed[engine] if isinstance(speed, dict) else speed) * noise.gauss(1, 0.003)
            case = {"kernel": kernel, "engine": engine, "iodepth": depth, "iops": iops, "p99_ns": 1e10 / iops}
            runs.append(make_run(**case | fields))
    store(db, *runs)
