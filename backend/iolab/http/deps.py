from collections.abc import AsyncIterator, Iterator
from typing import Annotated

from anyio import Semaphore
from anyio.lowlevel import RunVar
from fastapi import Depends
from sqlalchemy.orm import Session

from iolab.db import POOL_SIZE, new_session

_turns = RunVar[Semaphore]("turns")


async def _wait_for_turn() -> AsyncIterator[None]:
    """Requests beyond the pool wait here, not in threads, which those with a connection need to finish."""
    if _turns.get(None) is None:
        _turns.set(Semaphore(POOL_SIZE))
    async with _turns.get():
        yield


def _session(turn: Annotated[None, Depends(_wait_for_turn)]) -> Iterator[Session]:
    with new_session() as db:
        yield db


DbSession = Annotated[Session, Depends(_session)]
