"""A case: what is measured."""

from functools import cache
from typing import Annotated, Self

from pydantic import AfterValidator, Field, StrictBool, StrictFloat, StrictInt, model_validator

from iolab_agent.wire.base import Bytes, Count, Name, Text, WireModel, fingerprint
from iolab_agent.wire.engines import canonical_engine
from iolab_agent.wire.units import format_size
from iolab_agent.wire.workloads import OPTIONS

# None means that an imported file does not say.
OptionValue = StrictBool | StrictInt | StrictFloat | Text | None

# Keeps imported results that lack engine, pattern, block size or depth from pooling with others.
IMPORT_SCOPE = "import_scope"


@cache
def _defaults(workload: str) -> dict[str, object]:
    fields = OPTIONS[workload].model_fields if workload in OPTIONS else {}
    return {name: field.default for name, field in fields.items()}


class Case(WireModel):
    """Outside block I/O, `rw`, `block_size` and `iodepth` are null and `options` say the rest."""

    workload: Name = "block"
    engine: Annotated[Name, AfterValidator(canonical_engine)] | None = None
    rw: Name | None = None
    block_size: Bytes | None = None
    iodepth: Count | None = None
    numjobs: Count | None = None
    options: dict[Name, OptionValue] = Field(default_factory=dict, max_length=100)

    @model_validator(mode="after")
    def _drop_default_options(self) -> Self:
        if self.options:
            defaults = _defaults(self.workload)
            self.options = {
                name: value
                for name, value in sorted(self.options.items())
                if name not in defaults or defaults[name] != value
            }
        return self

    def identity(self) -> str:
        """Equal for equal cases, whether run or imported. One thread is the default, said or not."""
        threads = self.numjobs or 1
        fields = [self.workload, self.engine, self.rw, self.block_size, self.iodepth, threads, self.options]
        return f"c1-{fingerprint(fields)}"

    def is_complete(self) -> bool:
        """Whether enough is known to pool this case with results from elsewhere."""
        block_fields = (self.rw, self.block_size, self.iodepth) if self.workload == "block" else ()
        return None not in (self.engine, *block_fields)

    def describe(self) -> str:
        """A short label, such as `io_uring randread 4 KiB depth 32`."""
        parts = [
            None if self.workload == "block" else self.workload,
            self.engine or "unknown engine",
            self.rw,
            format_size(self.block_size) if self.block_size else None,
            f"depth {self.iodepth}" if self.iodepth else None,
            f"{self.numjobs} threads" if (self.numjobs or 1) > 1 else None,
            *(
                name if value is True else f"{name}={value}"
                for name, value in self.options.items()
                if value is not None and name != IMPORT_SCOPE
            ),
        ]
        return " ".join(part for part in parts if part)
