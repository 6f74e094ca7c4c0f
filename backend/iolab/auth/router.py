from fastapi import APIRouter, Request, Response, status
from fastapi.responses import RedirectResponse
from sqlalchemy.orm import Session

from iolab.auth import service
from iolab.auth.deps import MaybeUser, Viewer, session_cookie
from iolab.auth.models import User
from iolab.auth.schemas import SignIn, SignInLink, UserOut
from iolab.errors import NotSignedInError
from iolab.http.deps import DbSession
from iolab.settings import get_settings

router = APIRouter(tags=["session"])
pages = APIRouter(include_in_schema=False)


def _start_session(db: Session, user: User, response: Response) -> None:
    response.set_cookie(
        session_cookie(),
        service.issue_token(db, user, "session"),
        max_age=int(service.LIFETIMES["session"].total_seconds()),
        httponly=True,
        samesite="lax",
        secure=get_settings().public_url.startswith("https:"),
    )
    db.commit()


@pages.get("/sign-in")
def follow_sign_in_link(db: DbSession, signed_in: MaybeUser, token: str = "") -> RedirectResponse:
    user = service.use_up_token(db, "sign_in", token)
    used = token and not (user or signed_in)
    response = RedirectResponse("/?link=used" if used else "/", status.HTTP_303_SEE_OTHER)
    if user:
        _start_session(db, user, response)
    return response


@router.get("/session")
def get_session(user: MaybeUser) -> UserOut | None:
    """Who is signed in, or null."""
    return UserOut.model_validate(user) if user else None


@router.post("/session")
def sign_in(body: SignIn, db: DbSession, response: Response) -> UserOut:
    """Sign a browser in with an API token."""
    user = service.find_user(db, "api", body.token.strip())
    if user is None:
        raise NotSignedInError("That token is not valid.")
    _start_session(db, user, response)
    return UserOut.model_validate(user)


@router.delete("/session", status_code=status.HTTP_204_NO_CONTENT)
def sign_out(request: Request, db: DbSession, response: Response) -> None:
    service.use_up_token(db, "session", request.cookies.get(session_cookie(), ""))
    db.commit()
    response.delete_cookie(session_cookie())


@router.post("/sign-in-links", status_code=status.HTTP_201_CREATED)
def create_sign_in_link(db: DbSession, user: Viewer) -> SignInLink:
    """A link that signs one browser in as the caller, once, within a day."""
    url = service.new_sign_in_link(db, user)
    db.commit()
    return SignInLink(url=url)
