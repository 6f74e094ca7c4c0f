from datetime import datetime

from sqlalchemy.orm import Mapped, mapped_column

from iolab.db import Base


class Enrolment(Base):
    """A one-time token that lets a machine join under a name. The host exists only once it has."""

    __tablename__ = "enrolments"

    host: Mapped[str] = mapped_column(primary_key=True)
    token_hash: Mapped[str] = mapped_column(unique=True)
    expires_at: Mapped[datetime]
