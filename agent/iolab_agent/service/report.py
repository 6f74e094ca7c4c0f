"""What the agent tells the server about its host."""

import shutil

from iolab_agent import __version__
from iolab_agent.checks.doctor import doctor
from iolab_agent.errors import InputError
from iolab_agent.host.inspection import inspect
from iolab_agent.service.config import AgentConfig, TargetConfig
from iolab_agent.wire.protocol import HostReport, TargetReport


def _report_target(name: str, target: TargetConfig) -> TargetReport:
    try:
        target.directory.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"Target {name} ({target.directory}) cannot be made: {error.strerror}.") from None
    return TargetReport(
        name=name,
        kind="scratch",
        environment=inspect(target.directory),
        capacity_bytes=shutil.disk_usage(target.directory).free,
        checks=doctor(target.directory),
    )


def build_report(config: AgentConfig) -> HostReport:
    targets = [_report_target(name, target) for name, target in config.targets.items()]
    return HostReport(agent_version=__version__, inspection=inspect(), targets=targets)
