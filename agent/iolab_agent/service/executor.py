"""Turns a lease into runs, within what the host's owner has granted."""

import logging
import threading
from datetime import UTC, datetime
from uuid import uuid4

from iolab_agent.errors import InputError, IolabError
from iolab_agent.host.inspection import inspect
from iolab_agent.measure.workspace import Interrupted, Workspace
from iolab_agent.service.config import AgentConfig
from iolab_agent.wire.protocol import Lease
from iolab_agent.wire.run import Run, direction_of

log = logging.getLogger(__name__)


class Executor:
    """Keeps each target's scratch data from one job to the next, until `tidy`."""

    def __init__(self, config: AgentConfig) -> None:
        self._config = config
        self._workspaces: dict[str, Workspace] = {}

    def execute(self, lease: Lease, stop: threading.Event) -> list[Run]:
        """Always gives runs, failed ones if need be; raises only `Interrupted`."""
        try:
            return self._workspace(lease.target).measure(lease.spec, stop)
        except Interrupted:
            raise
        except IolabError as error:
            return [self._failure(lease, str(error))]
        except Exception as error:
            log.exception("Job %d broke the agent's own code.", lease.job_id)
            return [self._failure(lease, f"The agent failed ({error!r}): see the job's log.")]

    def tidy(self) -> None:
        while self._workspaces:
            self._workspaces.popitem()[1].close()

    def _workspace(self, target: str) -> Workspace:
        if target not in self._config.targets:
            raise InputError(f"Target {target} is not granted: add it to the agent's configuration.")
        if target not in self._workspaces:
            self._workspaces[target] = Workspace(self._config.targets[target].directory)
        return self._workspaces[target]

    def _failure(self, lease: Lease, reason: str) -> Run:
        case = lease.spec.case
        return Run(
            **dict(case),
            **inspect().model_dump(exclude={"hostname", "kernel_config"}),
            id=uuid4(),
            direction=direction_of(case.rw),
            status="failed",
            reason=reason[:2000],
            started_at=datetime.now(UTC),
        )
