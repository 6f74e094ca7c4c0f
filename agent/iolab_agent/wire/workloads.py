"""The options of each workload kind, and which cases the engine can be asked to run.

A default here is part of every stored case identity: add options, but never change a default.
"""

from typing import Literal

from pydantic import BaseModel, ConfigDict, Field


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


OPTIONS: dict[str, type[Options]] = {"block": BlockOptions}
