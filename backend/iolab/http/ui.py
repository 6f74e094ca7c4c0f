"""Serves the built React app. Its router owns every path that the API does not."""

from pathlib import Path

from fastapi import APIRouter
from fastapi.responses import FileResponse, HTMLResponse, Response

from iolab.errors import NotFoundError
from iolab_agent.errors import IolabError

STATIC = (Path(__file__).parents[1] / "static").resolve()

router = APIRouter(include_in_schema=False)


def index_html() -> str:
    try:
        return (STATIC / "index.html").read_text(encoding="utf-8")
    except FileNotFoundError:
        raise IolabError("The user interface has not been built: run `make setup`.") from None


@router.api_route("/{path:path}", methods=["GET", "HEAD"])
def serve_ui(path: str) -> Response:
    files = {file.relative_to(STATIC).as_posix(): file for file in STATIC.rglob("*") if file.is_file()}
    if path in files:
        # Vite puts a hash of the content in each asset's name.
        caching = "public, max-age=31536000, immutable" if path.startswith("assets/") else "no-cache"
        return FileResponse(files[path], headers={"Cache-Control": caching})
    if path.startswith(("api/", "assets/")):
        raise NotFoundError("There is no such route: see /api/v1/openapi.json.")
    return HTMLResponse(index_html(), headers={"Cache-Control": "no-cache"})
