"""Streamed answers that a browser saves and never displays."""

from collections.abc import Iterator
from typing import Any
from urllib.parse import quote

from fastapi.responses import StreamingResponse


def download_of(media_type: str) -> dict[str, Any]:
    """The arguments that describe such a route."""
    return {"response_class": StreamingResponse, "responses": {200: {"content": {media_type: {}}}}}


def download(content: Iterator[bytes], name: str, media_type: str) -> StreamingResponse:
    disposition = f"attachment; filename*=UTF-8''{quote(name, safe='')}"
    return StreamingResponse(content, media_type=media_type, headers={"Content-Disposition": disposition})
