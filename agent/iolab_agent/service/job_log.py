"""Collects what the agent logs during one job, to be uploaded with its outcome."""

import io
import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager

LOG_FORMAT = "%(asctime)s %(levelname)s %(message)s"
_KEPT_CHARACTERS = 10_000


@contextmanager
def job_log() -> Iterator[Callable[[], str]]:
    """Yields a function that gives the end of the log so far."""
    text = io.StringIO()
    handler = logging.StreamHandler(text)
    handler.setFormatter(logging.Formatter(LOG_FORMAT))
    logger = logging.getLogger("iolab_agent")
    logger.addHandler(handler)
    try:
        yield lambda: text.getvalue().replace("\0", "")[-_KEPT_CHARACTERS:]
    finally:
        logger.removeHandler(handler)
