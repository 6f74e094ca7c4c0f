"""What a user will put up with on a new kernel, as criteria for a comparison."""

from collections.abc import Mapping

from iolab.analysis.comparison import Criterion
from iolab.analysis.intervals import Assumed
from iolab_agent.wire.metrics import KNOWN_METRICS, Better
from iolab_agent.wire.workloads import COMMAND

_METRICS = {"throughput": "iops", "p99": "p99_ns", "cpu": "cpu_ns_per_op"}
# A tail strays further than a mean. A verdict is acted on, so a host must prove that it is quiet.
_ASSUMED = {"throughput": Assumed(0.01, 0.05), "p99": Assumed(0.03, 0.15), "cpu": Assumed(0.015, 0.075)}


def criteria_for(tolerances: Mapping[str, float], own: Mapping[str, Better]) -> list[Criterion]:
    """`own` are the metrics of users' own benchmarks: each counts as throughput or as latency."""
    criteria = []
    for name, built_in in _METRICS.items():
        if name not in tolerances:
            continue
        judged = (tolerances[name], name, _ASSUMED[name])
        criteria.append(Criterion(built_in, KNOWN_METRICS[built_in].better, *judged))
        criteria += [
            Criterion(metric, better, *judged, workload=COMMAND)
            for metric, better in own.items()
            if metric not in _METRICS.values() and name == ("throughput" if better == "higher" else "p99")
        ]
    return criteria
