"""Statistics and ordering: pure functions that know nothing of HTTP or SQL."""

import os

# The matrices are small: more threads only spin, on a machine that may be measuring.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
