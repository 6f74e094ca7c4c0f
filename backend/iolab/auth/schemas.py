from typing import Literal

from iolab.schemas import Request, Response
from iolab_agent.wire.base import Name

Role = Literal["viewer", "operator", "admin"]


class SignIn(Request):
    token: Name


class UserOut(Response):
    name: str
    role: Role


class SignInLink(Response):
    url: str
