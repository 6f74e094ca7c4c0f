"""Boot profiles: requests for a kernel and its settings, and what a host allows of them."""

from fnmatch import fnmatchcase
from typing import Annotated, Literal

from pydantic import ConfigDict, Field, StringConstraints

from iolab_agent.wire.base import Count, Name, WireModel

# Nothing here can end a word of a kernel command line, or mean anything to a boot loader's script.
ParameterName = Annotated[str, StringConstraints(pattern=r"^[A-Za-z0-9_][A-Za-z0-9_.-]{0,99}$")]
ParameterValue = Annotated[str, StringConstraints(pattern=r"^[A-Za-z0-9_.,:+=/-]{0,200}$")]


class BootProfile(WireModel):
    """What is left out stays as on the host's default boot; the empty profile is that boot."""

    model_config = ConfigDict(extra="forbid")

    kernel: Name | None = Field(default=None, description="An installed release.")
    iommu: Literal["off", "passthrough", "translated"] | None = None
    poll_queues: Count | None = None
    parameters: dict[ParameterName, ParameterValue] = Field(
        default_factory=dict, max_length=50, description="An empty value gives a bare word, such as `nosmt`."
    )

    def describe(self) -> str:
        parts = [
            self.kernel or "default kernel",
            None if self.iommu is None else f"IOMMU {self.iommu}",
            None if self.poll_queues is None else f"poll_queues {self.poll_queues}",
            *(f"{name}={value}" if value else name for name, value in self.parameters.items()),
        ]
        return ", ".join(part for part in parts if part)


class BootAbilities(WireModel):
    """Reported by a host whose owner has granted reboots."""

    method: Name
    kernels: list[Name] = Field(max_length=1000, description="The installed releases.")
    parameters: list[Name] = Field(max_length=200, description="Patterns of the parameters that may be set.")
    possible_cpus: Count
    deadline_s: float = Field(gt=0, le=86_400, description="How long a reboot may take.")
    reboots_per_day: Count


def why_unbootable(profile: BootProfile, abilities: BootAbilities) -> str | None:
    """Asked by the server when it plans, and by the agent again before it boots."""
    if profile.kernel is not None and profile.kernel not in abilities.kernels:
        return f"kernel {profile.kernel} is not installed (there are {', '.join(abilities.kernels)})"
    if (profile.poll_queues or 0) > abilities.possible_cpus:
        return (
            f"with more poll queues ({profile.poll_queues}) than CPUs ({abilities.possible_cpus}) "
            "the nvme driver does not load, and the host would come up without its drives"
        )
    for name in profile.parameters:
        if name.replace("-", "_") == "nvme.poll_queues":
            return "nvme.poll_queues must be given as the profile's poll_queues, so that it can be checked"
        if not any(fnmatchcase(name, pattern) for pattern in abilities.parameters):
            return f"parameter {name} is not granted (add it to `parameters` under [boots] on the host)"
    return None
