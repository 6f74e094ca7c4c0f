"""The agent's local configuration: the only place where anything is granted."""

import tomllib
from pathlib import Path
from typing import Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator

from iolab_agent.errors import InputError, explain
from iolab_agent.wire.base import Name


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid")


class TargetConfig(Section):
    directory: Path


class AgentConfig(Section):
    server_url: str
    token: str
    broker_url: str
    broker_prefix: str
    state_dir: Path = Field(description="Holds the spool, and the scratch file of an agent with no grants.")
    targets: dict[Name, TargetConfig] = Field(default_factory=dict)

    @model_validator(mode="after")
    def _own_scratch_by_default(self) -> Self:
        self.targets = self.targets or {"scratch": TargetConfig(directory=self.state_dir / "scratch")}
        return self


def load_config(path: Path) -> AgentConfig:
    try:
        return AgentConfig.model_validate(tomllib.loads(path.read_text(encoding="utf-8-sig")))
    except OSError as error:
        raise InputError(f"{path} cannot be read ({error.strerror}): give the right --config.") from None
    except (tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
        raise InputError(f"{path} is not valid TOML: {error}.") from None
    except ValidationError as error:
        raise InputError(f"{path} needs correcting: {explain(error)}.") from None
