"""Booting a profile once, so that a kernel that fails leaves the host on its default."""
