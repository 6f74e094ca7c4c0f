"""The server's settings, read from `IOLAB_*` environment variables."""

from functools import cache
from pathlib import Path

from pydantic import Field, SecretStr, ValidationError, field_validator
from pydantic_settings import BaseSettings, SettingsConfigDict

from iolab_agent.errors import InputError


class Settings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="IOLAB_", env_ignore_empty=True)

    database_url: str
    redis_url: str
    public_url: str = Field(default="http://127.0.0.1:8000", description="What permalinks start with.")
    power_cycle_hook: Path | None = Field(
        default=None,
        description="A program that the worker runs with the name of a host that did not come up.",
    )
    public_redis_url: str | None = Field(
        default=None, description="Redis as hosts reach it, with no password."
    )
    tls_certificate: Path | None = Field(default=None, description="What the public URL presents, as PEM.")
    tls_key: Path | None = Field(default=None, description="With the certificate, makes `serve` speak TLS.")
    lease_seconds: float = Field(default=30, gt=0, description="How long a silent agent keeps its job.")
    notify_urls: SecretStr = Field(default=SecretStr(""), description="Apprise URLs, separated by spaces.")

    @field_validator("database_url")
    @classmethod
    def _use_psycopg(cls, url: str) -> str:
        scheme, separator, rest = url.partition("://")
        if not separator or scheme not in ("postgres", "postgresql", "postgresql+psycopg"):
            raise ValueError("must start with postgresql://")
        return f"postgresql+psycopg://{rest}"

    @field_validator("public_url")
    @classmethod
    def _plain_origin(cls, url: str) -> str:
        if not url.startswith(("http://", "https://")):
            raise ValueError("must start with http:// or https://")
        return url.rstrip("/")


@cache
def get_settings() -> Settings:
    try:
        return Settings()
    except ValidationError as error:
        problems = (f"IOLAB_{str(p['loc'][0]).upper()} ({p['msg'].lower()})" for p in error.errors())
        raise InputError(f"Set {' and '.join(problems)} in the environment.") from None
