"""Diagnostic runs: a job run under perf, to learn where the time of an I/O goes."""

from iolab_agent.tracing.abilities import why_cannot_trace
from iolab_agent.tracing.diagnosis import trace

__all__ = ["trace", "why_cannot_trace"]
