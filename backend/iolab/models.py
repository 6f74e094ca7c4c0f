"""Imports every table, so that relationships resolve and Alembic sees the whole schema."""

import iolab.audit.models
import iolab.auth.models
import iolab.enrolment.models
import iolab.findings.models
import iolab.hosts.models
import iolab.imports.models
import iolab.investigations.models
import iolab.jobs.models
import iolab.notifications.models
import iolab.reboots.models
import iolab.result_sets.models
import iolab.runs.models
import iolab.schedules.models
import iolab.sweeps.models
import iolab.traces.models  # noqa: F401
from iolab.db import Base

metadata = Base.metadata
