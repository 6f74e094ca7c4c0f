"""Route parameters that demand a role."""

from collections.abc import Callable
from typing import Annotated, get_args
from urllib.parse import urlsplit

from fastapi import Depends, Request
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer

from iolab.auth import service
from iolab.auth.models import User
from iolab.auth.schemas import Role
from iolab.errors import ForbiddenError, NotSignedInError
from iolab.http.deps import DbSession
from iolab.http.guards import SAFE_METHODS
from iolab.settings import get_settings

Bearer = Annotated[HTTPAuthorizationCredentials | None, Depends(HTTPBearer(auto_error=False))]


def session_cookie() -> str:
    # Browsers share cookies between ports, so two servers on one machine need different names.
    return f"iolab_session_{urlsplit(get_settings().public_url).port or 0}"


def _current_user(request: Request, bearer: Bearer, db: DbSession) -> User | None:
    if bearer:
        return service.find_user(db, "api", bearer.credentials)
    secret = request.cookies.get(session_cookie())
    if secret and request.method not in SAFE_METHODS and "origin" not in request.headers:
        # The guard has checked the origin if there is one, and browsers always send it with a change.
        raise ForbiddenError(
            "A change made with a session cookie needs an Origin header: use a bearer token."
        )
    return service.find_user(db, "session", secret) if secret else None


MaybeUser = Annotated[User | None, Depends(_current_user)]


def _at_least(role: Role) -> Callable[[User | None], User]:
    sufficient = get_args(Role)[get_args(Role).index(role) :]

    def check(user: MaybeUser) -> User:
        if user is None:
            raise NotSignedInError("Sign in, or send a valid token (IOLAB_TOKEN on the command line).")
        if user.role not in sufficient:
            raise ForbiddenError(f"This needs the {role} role, and {user.name} has the {user.role} role.")
        return user

    return check


Viewer = Annotated[User, Depends(_at_least("viewer"))]
Operator = Annotated[User, Depends(_at_least("operator"))]
Admin = Annotated[User, Depends(_at_least("admin"))]
