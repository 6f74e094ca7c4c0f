from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import suppress
from typing import Annotated

import sqlalchemy as sa
from anyio import Semaphore
from anyio.lowlevel import RunVar
from fastapi import Depends
from sqlalchemy.orm import Session

from iolab.db import POOL_SIZE, new_session


def _queue(places: int) -> Callable[[], AsyncIterator[None]]:
    """A dependency that lets this many requests through at once."""
    turns = RunVar[Semaphore]("turns")

    async def wait_for_turn() -> AsyncIterator[None]:
        if turns.get(None) is None:
            turns.set(Semaphore(places))
        async with turns.get():
            yield

    return wait_for_turn


# Requests beyond the pool wait here, not in threads, which those with a connection need to finish.
_TURN = Depends(_queue(POOL_SIZE))
# An upload or download keeps its turn for as long as its client likes, so few may have one.
TRANSFER = Depends(_queue(POOL_SIZE // 2))


def _session(turn: Annotated[None, _TURN]) -> Iterator[Session]:
    db = new_session()
    try:
        yield db
    finally:
        # The answer has been sent. To fail now, as PostgreSQL stops, would reset the client's connection.
        with suppress(sa.exc.OperationalError):
            db.close()


DbSession = Annotated[Session, Depends(_session)]
