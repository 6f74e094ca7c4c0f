"""Commands that the host's owner has named in the agent's configuration."""
