"""Serves the review page on loopback, to the one browser that was given the token."""

import getpass
import mimetypes
import secrets
import socket
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import msgspec
import uvicorn
from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.middleware import Middleware
from starlette.middleware.base import BaseHTTPMiddleware
from starlette.requests import Request
from starlette.responses import FileResponse, PlainTextResponse, Response
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles

from cacscore.cohort.entries import batches_above
from cacscore.cohort.tables import refreshing_tables
from cacscore.errors import Cause, RefusedError, UsageError
from cacscore.labels import HardwareKind
from cacscore.review.listing import line_of
from cacscore.review.results import result_folders
from cacscore.review.selection import Selection, selected_voxels
from cacscore.review.session import Session
from cacscore.review.view import describe, describe_selection

HOST = "127.0.0.1"
MAX_BODY_BYTES = 2**17
_STATIC = Path(__file__).with_name("static")
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; frame-ancestors 'none'",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}


@dataclass(frozen=True, kw_only=True)
class Command:
    """`version` is that of the state which the page was showing."""

    version: str
    reviewer: str = ""
    selection: Selection | None = None
    label: int = 0
    hardware: HardwareKind | None = None


class Reviews:
    """The handlers are coroutines that never yield while they work, so no two edits interleave."""

    def __init__(self, out: Path, reviewer: str | None, moved_to: Path | None) -> None:
        self._out, self._reviewer, self._folders = (
            out,
            reviewer or getpass.getuser(),
            result_folders(out),
        )
        if not self._folders:
            raise RefusedError(
                Cause.NOT_FOUND,
                f"{out} holds no results",
                "Give the output folder of `score`, `batch` or `node`",
            )
        if moved_to and self._folders != [out]:
            raise UsageError("--input is for one result, not a batch")
        self._open = lru_cache(maxsize=3)(lambda folder: Session(folder, moved_to))
        if self._folders == [out]:
            self._open(out)  # A scan that cannot be opened is said at once, in the terminal.

    async def scans(self, _: Request) -> Response:
        self._folders += sorted(set(result_folders(self._out)) - set(self._folders))
        lines = {n: line for n, line in enumerate(map(line_of, self._folders)) if line}
        scans = [
            {"id": number, "name": line.name, "unsaved": line.unsaved}
            for number, line in sorted(lines.items(), key=lambda item: item[1].rank)
        ] or [{"id": 0, "name": ""}]
        return _json({"reviewer": self._reviewer, "scans": scans})

    async def state(self, request: Request) -> Response:
        session = self._session(request)
        session.refresh()
        return _json(describe(session))

    async def slice(self, request: Request) -> Response:
        hu = self._session(request).scored.scan.hu
        if request.path_params["z"] >= len(hu):
            raise HTTPException(404)
        return Response(
            hu[request.path_params["z"]].astype("<i2").tobytes(),
            media_type="application/octet-stream",
        )

    async def act(self, request: Request) -> Response:
        command = msgspec.json.decode(await request.body(), type=Command)
        session, action = self._session(request), request.path_params["action"]
        session.refresh()
        if command.version != session.version:
            raise HTTPException(
                409,
                "This scan was changed by a run or in another window, and has been loaded afresh",
            )
        if action == "undo":
            session.undo(command.reviewer)
        elif action == "save":
            with refreshing_tables(batches_above(session.folder)):
                session.save(command.reviewer)
        elif action in ("select", "edit") and command.selection:
            voxels = selected_voxels(session.scored, command.selection)
            if action == "select":
                return _json(describe_selection(session, voxels))
            session.edit(voxels, command.label, command.hardware, command.reviewer)
        else:
            raise HTTPException(404)
        return _json(describe(session))

    def _session(self, request: Request) -> Session:
        if request.path_params["scan"] >= len(self._folders):
            raise HTTPException(404)
        folder = self._folders[request.path_params["scan"]]
        if self._open(folder).outdated:
            self._open.cache_clear()
        return self._open(folder)


def _json(value: object) -> Response:
    return Response(msgspec.json.encode(value), media_type="application/json")


def make_app(reviews: Reviews, token: str, port: int) -> Starlette:
    hosts = (f"{HOST}:{port}", f"localhost:{port}")

    async def guard(
        request: Request, proceed: Callable[[Request], Awaitable[Response]]
    ) -> Response:
        """Host stops DNS rebinding, Origin other sites' pages, and the token other local users."""
        host, origin = request.headers.get("host"), request.headers.get("origin")
        given = (request.scope["path"].split("/") + [""])[1]
        if (
            host not in hosts
            or origin not in (f"http://{host}", *([None] if request.method == "GET" else []))
            or not secrets.compare_digest(given.encode(errors="replace"), token.encode())
        ):
            return PlainTextResponse("Open the address that `cacscore review` printed.", 403)
        if (
            request.method != "GET"
            and int(request.headers.get("content-length", MAX_BODY_BYTES + 1)) > MAX_BODY_BYTES
        ):
            return PlainTextResponse("The request is too large.", 413)
        response = await proceed(request)
        response.headers.update(_HEADERS)
        return response

    async def page(_: Request) -> Response:
        return FileResponse(_STATIC / "index.html")

    async def explain(_: Request, error: Exception) -> Response:
        return PlainTextResponse(str(error), 400)

    # Windows takes these from its registry, where some programs leave text/plain.
    mimetypes.add_type("text/javascript", ".js")
    mimetypes.add_type("text/css", ".css")
    routes = [
        Route("/", page),
        Route("/scans", reviews.scans),
        Route("/scans/{scan:int}", reviews.state),
        Route("/scans/{scan:int}/slices/{z:int}", reviews.slice),
        Route("/scans/{scan:int}/{action}", reviews.act, methods=["POST"]),
        Mount("/static", StaticFiles(directory=_STATIC)),
    ]
    return Starlette(
        routes=[Mount(f"/{token}", routes=routes)],
        middleware=[Middleware(BaseHTTPMiddleware, dispatch=guard)],
        exception_handlers=dict.fromkeys((UsageError, RefusedError, msgspec.DecodeError), explain),
    )


def serve(reviews: Reviews, port: int, announce: Callable[[str], None]) -> None:
    try:
        listener = socket.create_server((HOST, port))
    except OSError as error:
        raise UsageError(f"Cannot listen on port {port}: {error.strerror}") from error
    # Without this, each small reply waits 40 ms for the acknowledgement of its headers.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    port, token = listener.getsockname()[1], secrets.token_urlsafe(24)
    config = uvicorn.Config(
        make_app(reviews, token, port), log_level="warning", access_log=False, proxy_headers=False
    )
    announce(f"http://{HOST}:{port}/{token}/")
    uvicorn.Server(config).run([listener])
