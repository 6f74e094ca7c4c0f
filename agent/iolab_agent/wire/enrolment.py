"""What a host is told when it shows a one-time token."""

from pydantic import Field

from iolab_agent.wire.base import Name, Text, WireModel


class Invitation(WireModel):
    """Enough to test the way to Redis before the token is spent."""

    host: Name
    broker_url: Text


class Credentials(Invitation):
    token: Text
    broker_url: Text = Field(description="With this host's own user and password.")
    broker_prefix: Name
