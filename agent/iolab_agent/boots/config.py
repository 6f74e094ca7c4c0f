"""The `[boots]` table of the agent's configuration. Its presence is the grant to reboot."""

from pathlib import Path
from typing import Literal

from pydantic import BaseModel, ConfigDict, Field

from iolab_agent.wire.base import Count, Name


class BootConfig(BaseModel):
    model_config = ConfigDict(extra="forbid")

    method: Literal["grub", "systemd-boot", "kexec"]
    parameters: list[Name] = Field(
        default_factory=list, max_length=200, description="Names, or patterns such as `nvme.*`."
    )
    deadline_s: float = Field(default=900, gt=0, le=86_400, description="How long a reboot may take.")
    reboots_per_day: Count = 48
    grub_flag_dir: Path | None = Field(
        default=None, description="On a plain partition, for hosts where GRUB cannot write to /boot."
    )
