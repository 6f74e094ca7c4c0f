"""`iolab-agent doctor`: say what would spoil a measurement here, and how to fix it."""

import shutil
import textwrap

from iolab_agent.checks.doctor import doctor
from iolab_agent.cli.inspect import TargetOption, require_target
from iolab_agent.cli.support import JsonFlag, print_json


def doctor_command(target: TargetOption = None, as_json: JsonFlag = False) -> None:
    """Check this host before measuring on it, with the fix for each problem.

    Example: iolab-agent doctor --target /mnt/nvme
    """
    require_target(target)
    checks = doctor(target)
    if as_json:
        print_json(checks)
        return
    names = max(len(check.name) for check in checks)
    width = max(shutil.get_terminal_size((120, 24)).columns, 60)
    for check in checks:
        lead = f"{check.status:<9}  {check.name:<{names}}  "
        print(
            textwrap.fill(
                check.message,
                width,
                initial_indent=lead,
                subsequent_indent=" " * len(lead),
                break_on_hyphens=False,
                break_long_words=False,
            )
        )
