from collections.abc import Iterator
from typing import Annotated

from fastapi import Depends
from sqlalchemy.orm import Session

from iolab.db import new_session


def _session() -> Iterator[Session]:
    with new_session() as db:
        yield db


DbSession = Annotated[Session, Depends(_session)]
