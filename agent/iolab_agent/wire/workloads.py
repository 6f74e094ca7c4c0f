"""The options of each workload kind.

A default here is part of every stored case identity: add options, but never change a default.
"""

import re
from typing import Literal

from pydantic import BaseModel, ConfigDict, Field

from iolab_agent.wire.base import Bytes, Count, Name
from iolab_agent.wire.units import parse_size

# A benchmark of the host's own. The engine is its name there, and it has no options.
COMMAND = "command"

_TRUTHS = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}
_DECIMAL = re.compile(r"(\d{1,12}(?:\.\d{1,9})?)([km]?)", re.ASCII)
_MULTIPLES = {"": 1, "k": 1000, "m": 1_000_000}


class Options(BaseModel):
    model_config = ConfigDict(extra="forbid")


class BlockOptions(Options):
    buffered: bool = False
    cache: Literal["cold", "hot"] = "cold"
    read_percent: int = Field(default=50, ge=1, le=99, description="Share of reads in a mixed pattern.")
    files: int = Field(default=1, ge=1, le=1024, description="Files for each thread.")
    shared_files: bool = Field(default=False, description="All threads use the same files.")
    submit_batch: int = Field(default=1, ge=1, le=4096)
    complete_batch: int = Field(default=1, ge=1, le=4096)
    fsync_every: int = Field(default=0, ge=0, le=1_000_000, description="Writes between fsyncs; 0 is never.")
    linked_fsync: bool = Field(default=False, description="Link an fsync to every write (io_uring).")
    cpus: int = Field(
        default=0, ge=0, le=4096, description="Confine all threads to this many CPUs; 0 is all."
    )
    fdatasync_every: int = Field(default=0, ge=0, le=1_000_000, description="As fsync_every, with fdatasync.")
    dsync: bool = Field(default=False, description="Open with O_DSYNC, so that every write is durable.")
    rate: int = Field(default=0, ge=0, le=100_000_000, description="I/Os offered a second; 0 is flat out.")
    arrival: Literal["fixed", "poisson"] = "fixed"
    burst: int = Field(default=1, ge=1, le=1_000_000, description="I/Os that fall due at once.")
    zipf: float = Field(default=0, ge=0, le=4, description="The skew of random offsets; 0 is uniform.")


class GroupShape(Options):
    """What a group says beside the options of block I/O."""

    engine: Name | None = None
    rw: Name
    block_size: Bytes | None = None
    iodepth: Count | None = None
    numjobs: Count = 1
    share: int = Field(default=0, ge=0, le=1_000_000, description="Its weight in the case's rate.")
    files_of: str = Field(default="", description="Work on the files of this other group.")


WHOLE_CASE_OPTIONS = ("cache", "cpus")
GROUP_FIELDS = {
    name: field
    for name, field in (GroupShape.model_fields | BlockOptions.model_fields).items()
    if name not in WHOLE_CASE_OPTIONS
}


class IpcOptions(Options):
    transport: Literal["pipe", "socketpair"] = "pipe"
    descriptors: int = Field(default=1, ge=1, le=4096, description="Channels that are watched.")
    batch: int = Field(default=1, ge=1, le=4096, description="Channels that are ready at once.")
    message_size: int = Field(default=64, ge=1, le=32 * 1024)
    untimed_write: bool = Field(default=False, description="Leave the write out of the latency.")


class FilesOptions(Options):
    """The job's `size` is cut into files of `file_size`."""

    operation: Literal["read", "hash", "statx"] = "read"
    file_size: int = Field(default=100_000, ge=1, le=2**40)
    cache: Literal["cold", "hot"] = "hot"
    threads: int = Field(default=4, ge=1, le=1024, description="Threads of the threads and pool engines.")
    batch: int = Field(default=32, ge=1, le=1024, description="Files in flight with io_uring and pool.")


OPTIONS: dict[str, type[Options]] = {"block": BlockOptions, "ipc": IpcOptions, "files": FilesOptions}


def read_option(workload: str, name: str, text: str) -> bool | int | float | str:
    """An option as people type it. Text that does not fit it stays text, for `check_runnable` to refuse."""
    fields = OPTIONS[workload].model_fields if workload in OPTIONS else {}
    if workload == "block" and "." in name:
        fields, name = GROUP_FIELDS, name.partition(".")[2]
    kind = fields[name].annotation if name in fields else None
    if kind is bool:
        return _TRUTHS.get(text.lower(), text)
    if kind is float or (kind and name == "rate"):
        # Unlike a size, a rate of 10k is 10,000.
        match = _DECIMAL.fullmatch(text.lower())
        number = round(float(match[1]) * _MULTIPLES[match[2]], 9) if match else None
        return text if number is None else int(number) if number.is_integer() else number
    if (kind is int or (kind and name in ("block_size", "iodepth"))) and text[:1].isdigit():
        return parse_size(text)
    return text
