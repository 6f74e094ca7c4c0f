"""Joining a server: testing both connections, and writing the configuration and the systemd unit."""
