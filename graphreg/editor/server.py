"""Serving the editor to a browser on this computer, and to nothing else."""

import secrets
import socket
from collections.abc import Callable
from pathlib import Path

import uvicorn
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.middleware import Middleware
from starlette.middleware.base import BaseHTTPMiddleware, RequestResponseEndpoint
from starlette.requests import Request
from starlette.responses import FileResponse, JSONResponse, PlainTextResponse, Response
from starlette.routing import Route

from graphreg.editor.editor import Editor
from graphreg.errors import GraphregError
from graphreg.graph.formats.limits import MAX_BYTES

STATIC = Path(__file__).with_name("static")
HOST = "127.0.0.1"
_TYPES = {".js": "text/javascript", ".css": "text/css"}
_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; "
    "img-src data:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}


def application(editor: Editor, token: str) -> Starlette:
    """Return the page, its code, and the one address that takes its messages. All but the code need the token."""
    code = {file.name: file for file in STATIC.iterdir() if file.suffix in _TYPES}

    async def guard(request: Request, proceed: RequestResponseEndpoint) -> Response:
        host, origin = request.headers.get("host", ""), request.headers.get("origin")
        shown = request.headers.get("authorization", "").removeprefix("Bearer ") or request.query_params.get(
            "token", ""
        )
        # Any port will do, since a tunnel changes it. A page of another site has another name.
        if host.partition(":")[0] not in (HOST, "localhost") or origin not in (None, f"http://{host}"):
            response: Response = PlainTextResponse("The editor answers only its own page.", 403)
        elif request.url.path[1:] not in code and not secrets.compare_digest(shown.encode(), token.encode()):
            response = PlainTextResponse("Open the address that `graphreg edit` printed, with its token.", 403)
        else:
            response = await proceed(request)
        response.headers.update(_HEADERS)
        return response

    async def page(request: Request) -> Response:
        return FileResponse(STATIC / "index.html")

    async def module(request: Request) -> Response:
        file = code[request.url.path[1:]]
        return FileResponse(file, media_type=_TYPES[file.suffix])

    async def message(request: Request) -> Response:
        if not 0 < int(request.headers.get("content-length", 0)) <= 2 * MAX_BYTES:
            return JSONResponse({"refusal": {"text": "That is more text than a graph file may hold."}}, 413)
        try:
            content = dict(await request.json())
        except (ValueError, TypeError):
            return PlainTextResponse("A message is a JSON object.", 400)
        return JSONResponse(await run_in_threadpool(editor.handle, content))

    routes = [Route("/", page), Route("/api", message, methods=["POST"]), *(Route(f"/{name}", module) for name in code)]
    return Starlette(routes=routes, middleware=[Middleware(BaseHTTPMiddleware, dispatch=guard)])


def serve(editor: Editor, port: int, ready: Callable[[str], None]) -> None:
    """Serve until interrupted. `ready` gets the address, with its token, once it can be opened."""
    token = secrets.token_urlsafe(24)
    try:
        listener = socket.create_server((HOST, port))
    except OSError as error:
        raise GraphregError(
            f"port {port} cannot be used: {error.strerror}. Choose another, or leave --port out."
        ) from None
    with listener:
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # else each answer waits 40 ms for an ACK
        config = uvicorn.Config(
            application(editor, token), log_level="warning", lifespan="off", ws="none", use_colors=False
        )
        ready(f"http://{HOST}:{listener.getsockname()[1]}/?token={token}")
        uvicorn.Server(config).run([listener])
