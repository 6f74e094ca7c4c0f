"""Who is asking: tokens, browser sessions and one-time sign-in links."""

from datetime import timedelta
from typing import Literal

import sqlalchemy as sa
from sqlalchemy.dialects.postgresql import insert
from sqlalchemy.orm import Session

from iolab.auth.models import Token, User
from iolab.auth.secrets import hash_secret, new_secret
from iolab.db import database_now
from iolab.settings import get_settings

TokenKind = Literal["api", "session", "sign_in"]

LIFETIMES = {"session": timedelta(days=30), "sign_in": timedelta(days=1)}


def ensure_admin(db: Session) -> User:
    db.execute(insert(User).values(name="admin", role="admin").on_conflict_do_nothing())
    return db.scalars(sa.select(User).where(User.name == "admin")).one()


def issue_token(db: Session, user: User, kind: TokenKind, secret: str | None = None) -> str:
    secret = secret or new_secret()
    now = database_now(db)
    db.execute(sa.delete(Token).where(Token.expires_at < now))
    expires_at = now + LIFETIMES[kind] if kind in LIFETIMES else None
    db.add(Token(user_id=user.id, kind=kind, secret_hash=hash_secret(secret), expires_at=expires_at))
    return secret


def _live(kind: TokenKind, secret: str) -> sa.ColumnElement[bool]:
    unexpired = sa.or_(Token.expires_at.is_(None), Token.expires_at > sa.func.now())
    return sa.and_(Token.secret_hash == hash_secret(secret), Token.kind == kind, unexpired)


def find_user(db: Session, kind: TokenKind, secret: str) -> User | None:
    token = db.scalars(sa.select(Token).where(_live(kind, secret))).one_or_none()
    return token.user if token else None


def use_up_token(db: Session, kind: TokenKind, secret: str) -> User | None:
    """Delete a token and say whose it was. Of two requests at once, only one gets the user."""
    user_id = db.scalar(sa.delete(Token).where(_live(kind, secret)).returning(Token.user_id))
    return db.get(User, user_id) if user_id else None


def new_sign_in_link(db: Session, user: User) -> str:
    return f"{get_settings().public_url}/sign-in?token={issue_token(db, user, 'sign_in')}"
