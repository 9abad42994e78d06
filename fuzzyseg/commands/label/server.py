"""The page's web server, which answers only this machine and only whoever has the address."""

import secrets
import socket
import zlib
from collections.abc import Awaitable, Callable, Sequence
from pathlib import Path
from typing import Annotated, Any

import uvicorn
from fastapi import APIRouter, Body, FastAPI, HTTPException, Query, Request, Response
from fastapi.responses import JSONResponse, PlainTextResponse
from fastapi.staticfiles import StaticFiles
from pydantic import NonNegativeInt

from fuzzyseg.commands.label.descriptions import describe_examples, describe_map, describe_scene
from fuzzyseg.commands.label.pictures import TILE, tile_box
from fuzzyseg.commands.label.session import Session
from fuzzyseg.errors import InputError
from fuzzyseg.geometry.box import Triple
from fuzzyseg.params.output import Colour
from fuzzyseg.redaction import redact
from fuzzyseg.report.pictures import png

HOST = "127.0.0.1"
PAGE = Path(__file__).with_name("page")
HEADERS = {
    "Content-Security-Policy": "default-src 'self'; base-uri 'none'; frame-ancestors 'none'",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}
NO_TELEMETRY: Any = dict.fromkeys(("tracing", "metrics", "logs", "auto_configure"), False)
DEEPEST_LEVEL = 24

Text = Annotated[str, Body(embed=True)]
OptionalText = Annotated[str | None, Body(embed=True)]


def listen(port: int) -> socket.socket:
    """Port 0 takes a free one."""
    try:
        return socket.create_server((HOST, port))
    except OSError as error:
        raise InputError(f"Cannot use port {port}: {error.strerror}. Choose another.") from None


class PageServer(uvicorn.Server):
    def __init__(self, session: Session, arguments: Sequence[str], listener: socket.socket) -> None:
        """`arguments` are those that the page shows for `fuzzyseg run`."""
        token, port = secrets.token_urlsafe(24), listener.getsockname()[1]
        self.address, self.listener = f"http://{HOST}:{port}/{token}/", listener
        app = _app(session, arguments, token, port)
        # An access log would hold the token.
        super().__init__(uvicorn.Config(app, log_config=None, access_log=False, ws="none"))

    def serve_until_stopped(self) -> None:
        self.run([self.listener])


def _app(session: Session, arguments: Sequence[str], token: str, port: int) -> FastAPI:
    app = FastAPI(openapi_url=None, telemetry=NO_TELEMETRY)

    @app.middleware("http")
    async def guard(request: Request, answer: Callable[[Request], Awaitable[Response]]) -> Response:
        # Another site can point its own name at this machine, or make the browser post here.
        host = request.headers.get("host")
        is_own_host = host in (f"{HOST}:{port}", f"localhost:{port}")
        is_own_origin = request.headers.get("origin") in (None, f"http://{host}")
        given = request.scope["path"].removeprefix("/").partition("/")[0]
        if is_own_host and is_own_origin and secrets.compare_digest(given.encode(), token.encode()):
            response = await answer(request)
        else:
            response = PlainTextResponse("Open the whole address that fuzzyseg label printed.", 403)
        response.headers.update(HEADERS)
        return response

    @app.exception_handler(InputError)
    @app.exception_handler(OSError)
    def refuse(_: Request, error: Exception) -> Response:
        return JSONResponse({"detail": redact(str(error))}, 409)

    for routes in (_viewing_routes(session, arguments), _editing_routes(session)):
        app.include_router(routes, prefix=f"/{token}/api")
    app.mount(f"/{token}", StaticFiles(directory=PAGE, html=True))
    return app


def _viewing_routes(session: Session, arguments: Sequence[str]) -> APIRouter:
    routes, grid = APIRouter(), session.grid

    @routes.get("/scene")
    def scene() -> Response:
        return JSONResponse(describe_scene(session))

    @routes.get("/examples")
    def examples(known: str = "") -> Response:
        """Null if the revision that the page knows is still the latest."""
        now = session.editor.current()
        return JSONResponse(None if now.revision == known else describe_examples(now))

    @routes.get("/map")
    def latest_map() -> Response:
        return JSONResponse(describe_map(session.fitted(), session, arguments))

    @routes.post("/question")
    def question(skipped: Annotated[list[Triple], Body(embed=True)]) -> Triple:
        return session.question(skipped)

    @routes.get("/picture/{level}/{plane}/{row}/{column}")
    def picture(
        level: NonNegativeInt,
        plane: int,
        row: int,
        column: int,
        band: Annotated[list[NonNegativeInt], Query()],
    ) -> Response:
        has_bands = len(band) in (1, 3) and max(band) < len(session.pictures.mosaic.band_names)
        if (
            level > DEEPEST_LEVEL
            or not has_bands
            or not tile_box(grid, plane, row, column, TILE << level)
        ):
            raise HTTPException(404)
        image, is_finished = session.pictures.tile(tuple(band), level, plane, row, column)
        return Response(png(image), 200 if is_finished else 202, media_type="image/png")

    @routes.get("/labels/{key}/{plane}/{row}/{column}")
    def labels(key: str, plane: int, row: int, column: int) -> Response:
        """A byte for each pixel, which the page colours and names. None if the map is outdated."""
        if not (box := tile_box(grid, plane, row, column)):
            raise HTTPException(404)
        if not (live_map := session.maps.get(key)):
            return Response(status_code=204)
        content = zlib.compress(live_map.labels(box).tobytes(), 1)
        return Response(content, 200, {"Content-Encoding": "deflate"}, "application/octet-stream")

    return routes


def _editing_routes(session: Session) -> APIRouter:
    routes, editor = APIRouter(), session.editor

    def saved(token: str) -> Response:
        return JSONResponse({"undo": token, "examples": describe_examples(editor.current())})

    @routes.post("/mark")
    def mark(pixel: Annotated[Triple, Body()], name: Text, key: OptionalText = None) -> Response:
        if key is None:
            session.check_has_data(pixel)
        return saved(editor.mark(pixel, name, key))

    @routes.post("/delete")
    def delete(key: Text) -> Response:
        return saved(editor.delete(key))

    @routes.post("/add-class")
    def add_class(name: Text) -> Response:
        return saved(editor.add_class(name))

    @routes.post("/change-class")
    def change_class(
        name: Text, to: OptionalText = None, colour: Annotated[Colour | None, Body()] = None
    ) -> Response:
        return saved(editor.change_class(name, to, colour))

    @routes.post("/remove-class")
    def remove_class(name: Text) -> Response:
        return saved(editor.remove_class(name))

    @routes.post("/undo")
    def undo(token: Text) -> Response:
        return saved(editor.undo(token))

    return routes
