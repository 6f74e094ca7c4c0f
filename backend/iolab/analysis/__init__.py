"""Statistics and ordering: pure functions that know nothing of HTTP or SQL."""
