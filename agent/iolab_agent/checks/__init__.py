"""Checks that tell whether a number can be trusted, after a run and before one."""
