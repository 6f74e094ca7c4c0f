"""Readers of result files: bytes in, runs out, with no HTTP or SQL."""
