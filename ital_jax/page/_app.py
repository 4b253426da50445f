"""The page's routes. They turn requests into calls of a `Session` or its `Worker`, and errors into sentences."""

import asyncio
import inspect
import json
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from importlib import resources
from typing import Any
from urllib.parse import quote

from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Mount, Route

from ital_jax.page._answers import Conflict, NotSaved
from ital_jax.page._worker import Worker

MOST_BYTES = 2**16  # of a request's body

_CALLS = ("state", "next", "show", "answer", "leave", "history")
_TYPES = {"html": "text/html", "css": "text/css", "js": "text/javascript", "svg": "image/svg+xml"}
_STATUSES = {ValueError: 400, Conflict: 409, OSError: 500, NotSaved: 507}


@dataclass
class Site:
    """A page that is being served.

    Attributes:
        address: Where it is, with its token.
        stage: What the page says until there is a worker.
        worker: The worker, with its session. Set it once the pool has been read.
    """

    address: str
    stage: str = "Reading the pool"
    worker: Worker | None = None
    began: float = field(default_factory=time.monotonic)


def make_app(site: Site, token: str) -> Starlette:
    """The routes, all under `/token/`."""
    static = {file.name: file for file in (resources.files(__package__) / "static").iterdir()}

    def worker() -> Worker:
        if site.worker is None:
            raise HTTPException(503, "The pool is still being read.")
        return site.worker

    def file(request: Request) -> Response:
        name = request.path_params.get("name", "index.html")
        if name not in static:
            raise HTTPException(404)
        return Response(static[name].read_bytes(), media_type=_TYPES.get(name.rpartition(".")[2]))

    def picture(request: Request) -> Response:
        try:
            content = worker().session.examples.picture(request.path_params["row"])
        except LookupError:
            raise HTTPException(404, "The pool has no such picture.") from None
        return Response(content, media_type="image/jpeg", headers={"Cache-Control": "private, max-age=600"})

    async def call(request: Request) -> Response:
        name, fields = request.path_params["name"], await _fields(request)
        if name not in _CALLS:
            raise HTTPException(404)
        if name == "state" and site.worker is None:
            return _json({"starting": site.stage, "seconds": round(time.monotonic() - site.began)})
        method = getattr(worker().session, name)
        try:
            inspect.signature(method).bind(**fields)
        except TypeError as error:
            raise ValueError(f"The request does not fit: {error}.") from None
        return _json(await run_in_threadpool(method, **fields))

    async def sheet(request: Request) -> Response:
        name, content = await asyncio.wrap_future(worker().sheet())
        disposition = {"Content-Disposition": f"attachment; filename*=UTF-8''{quote(name, errors='replace')}"}
        return Response(content, media_type="application/octet-stream", headers=disposition)

    async def audit(request: Request) -> Response:
        await asyncio.wrap_future(worker().begin_audit())
        return _json({})

    routes = [
        Route("/", file),
        Route("/{name}", file),
        Route("/picture/{row:int}", picture),
        Route("/api/sheet", sheet, methods=["POST"]),
        Route("/api/audit", audit, methods=["POST"]),
        Route("/api/{name}", call, methods=["POST"]),
    ]
    handlers: dict[Any, Any] = {kind: _refusal(status) for kind, status in _STATUSES.items()}
    handlers[HTTPException] = lambda _, error: _json({"error": error.detail}, error.status_code)
    return Starlette(routes=[Mount(f"/{token}", routes=routes)], exception_handlers=handlers)


async def _fields(request: Request) -> dict[str, Any]:
    body = b""
    async for chunk in request.stream():
        if len(body := body + chunk) > MOST_BYTES:
            raise HTTPException(413, f"A request can have at most {MOST_BYTES:,} bytes.")
    try:
        fields = json.loads(body)
    except (ValueError, RecursionError):
        fields = None
    if not isinstance(fields, dict) or not isinstance(fields.get("tab"), str):
        raise ValueError("A request must be a JSON object that names its tab.")
    return fields


def _refusal(status: int) -> Callable[[Request, Exception], Response]:
    return lambda _, error: _json({"error": str(error)}, status)


def _json(content: Any, status: int = 200) -> Response:
    """JSON in ASCII, which can carry even a file name that is no valid Unicode."""
    return Response(json.dumps(content), status, media_type="application/json")
