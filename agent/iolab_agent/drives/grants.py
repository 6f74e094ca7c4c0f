"""What a host's owner allows on a target, and which device a grant means today."""

from typing import Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

from iolab_agent.drives.errors import DriveRefusedError
from iolab_agent.host.devices import Device, disks
from iolab_agent.host.tree import LIVE, Tree


class Grant(BaseModel):
    """For a scratch directory this is all there is to grant."""

    model_config = ConfigDict(extra="forbid", frozen=True, str_strip_whitespace=True)

    tune: bool = Field(default=False, description="Jobs may set the governor, queue and IRQ settings.")


class DriveGrant(Grant):
    """A raw device, by what it is: names such as nvme0n1 swap between boots."""

    serial: str | None = Field(default=None, min_length=1)
    wwid: str | None = Field(default=None, min_length=1)
    partition: int | None = Field(default=None, ge=1, strict=True)
    write: bool = False
    discard: bool = False
    waive: tuple[str, ...] = Field(default=(), description="Signatures that may be ignored and destroyed.")

    @model_validator(mode="after")
    def _names_a_drive(self) -> Self:
        if not (self.serial or self.wwid):
            raise ValueError(
                "a drive needs a serial or a wwid: `iolab-agent inspect --target DEVICE` shows both"
            )
        return self


def find_device(grant: DriveGrant, tree: Tree = LIVE) -> Device:
    """The one device that a grant names. Messages leave out the serial, since they may be shared."""
    matches = [
        disk for disk in disks(tree) if _agrees(grant.serial, disk.serial) and _agrees(grant.wwid, disk.wwid)
    ]
    if not matches:
        raise DriveRefusedError(
            "No drive on this host has the granted serial or WWID: "
            "attach it, or correct the grant from `iolab-agent inspect --target DEVICE`."
        )
    if len(matches) > 1:
        raise DriveRefusedError(
            f"The grant fits {' and '.join(disk.name for disk in matches)}: "
            "add a wwid that only one of them has, or detach the others."
        )
    disk = matches[0]
    if grant.partition is None:
        return disk
    for partition in disk.partitions:
        if partition.number("partition") == grant.partition:
            return partition
    raise DriveRefusedError(
        f"{disk.name} has no partition {grant.partition}: create it, or correct the grant."
    )


def _agrees(granted: str | None, observed: str | None) -> bool:
    # SCSI pads the fields inside a WWID with spaces that nobody can copy reliably.
    return granted is None or granted.split() == (observed or "").split()
