"""Turns a job into runs: prepares its data, runs the engine or fio, and has the result checked."""
