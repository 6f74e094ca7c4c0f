"""Whether a case with a rate was served as fast as it was offered."""

from math import sqrt

from iolab_agent.checks.evidence import Evidence
from iolab_agent.checks.verdicts import Verdict, passed, warned
from iolab_agent.wire.runnable import options_of
from iolab_agent.wire.workloads import BlockOptions

_TOLERANCE = 0.01


def rate_held(evidence: Evidence) -> Verdict:
    """Only warns: overload is a true result, and may be the very regression that is looked for."""
    options = options_of(evidence.case, BlockOptions)
    served, offered = evidence.operations / evidence.runtime_s, options.rate * evidence.runtime_s
    missed = f"Only {served:,.0f} of the {options.rate:,} I/Os a second that were offered were served"
    advice = "lower the rate, or raise the depth or the threads"
    held = f"The rate of {options.rate:,} I/Os a second was held"
    if evidence.behind is None:
        chance = 3 * sqrt(offered) if options.arrival == "poisson" else 1
        caveat = "this tool's latency leaves out the time that I/Os waited to be issued"
        if offered - evidence.operations > _TOLERANCE * offered + chance:
            return warned(f"{missed}, and {caveat}: {advice}.")
        return passed(f"{held}, but {caveat}.")
    if evidence.unserved:
        return warned(
            f"{missed}, and {evidence.unserved:,} were never issued, so the latency is a lower bound "
            f"that grows with the run time: {advice}."
        )
    # What fell due in the last moment is still queued in any run.
    just_due = 2 * options.burst * (evidence.case.numjobs or 1)
    if evidence.behind > _TOLERANCE * offered + just_due:
        return warned(f"{missed}, and {evidence.behind:,} were still waiting at the end: {advice}.")
    return passed(f"{held}.")
