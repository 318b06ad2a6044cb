"""The page's view of a session. Pictures are asked for by number, never by path."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any

import cv2
from fastapi import Depends, FastAPI, Query, Request, Response
from fastapi.staticfiles import StaticFiles
from pydantic import TypeAdapter, ValidationError

from coseg.core.errors import CosegError, UsageError, as_flags
from coseg.core.guidance import OBJECT, Marks
from coseg.core.resize import shrink
from coseg.editor.easel import Reading
from coseg.editor.paths import path_of
from coseg.editor.recorder import Conflict
from coseg.editor.session import Session
from coseg.exports.options import FORMATS, ExportOptions
from coseg.reading.images import encode
from coseg.reports.page import inline
from coseg.workspace.actions import mark_of
from coseg.workspace.layout import figure_name, preview_name

_SHOWN_PIXELS = 6_000_000  # More than a screen has. Zooming in asks for a part.
_STATIC = Path(__file__).parent / "static"


async def _json_object(request: Request) -> dict[str, Any]:
    try:
        return dict(json.loads(await request.body()).items())
    except (ValueError, AttributeError, RecursionError) as error:
        raise UsageError("The request is not a JSON object.") from error


Body = Annotated[dict[str, Any], Depends(_json_object)]


def make_app(session: Session) -> FastAPI:
    app, gallery = FastAPI(openapi_url=None), session.gallery

    @app.exception_handler(CosegError)
    @app.exception_handler(OSError)
    def refuse(_: Request, error: Exception) -> Response:
        status = 409 if isinstance(error, Conflict) else 400
        return Response(
            as_flags(str(error)).encode(errors="replace"), status, media_type="text/plain"
        )

    @app.get("/api/state")
    def state(
        since: int = 0, tab: str = "", view: Annotated[list[int] | None, Query()] = None
    ) -> Response:
        gallery.in_view = view or gallery.in_view
        constants = {"formats": list(FORMATS), "options": asdict(ExportOptions())}
        return _json(session.state(since, tab) | constants)

    @app.post("/api/leave")
    def leave(tab: str) -> None:
        session.recorder.history.leave(tab)

    @app.get("/api/pictures/{number}/image")
    def image(
        number: int,
        left: int = 0,
        top: int = 0,
        right: int | None = None,
        bottom: int | None = None,
    ) -> Response:
        pixels = session.picture(number).rgb[top:bottom, left:right]
        if not pixels.size:
            raise UsageError("That is no part of the picture.")
        content = encode(shrink(pixels, _SHOWN_PIXELS), ".jpg", cv2.IMWRITE_JPEG_QUALITY, 92)
        return Response(content, media_type="image/jpeg")

    @app.get("/api/pictures/{number}")
    def picture(number: int) -> Response:
        (found, version), source = session.found(number), session.sources[number]
        height, width = source.shape
        instances = [
            {"id": i.id, "label": i.label, "box": i.box, "path": path_of(i.crop, i.box)}
            for i in (found.instances if found else ())
        ]
        return _json(
            {"width": width, "height": height, "file": source.digest, "version": version}
            | {"instances": instances, "marks": _drawn(source.marks)}
        )

    @app.get("/api/pictures/{number}/preview")
    def preview(number: int) -> Response:
        name = session.sources[session.recorder.index(number)].name
        return Response(read(preview_name(name)), media_type="image/jpeg")

    @app.get("/api/objects")
    def objects() -> Response:
        with gallery.lock:
            offer, learned = session.recorder.offer()
            numbers = learned.ids if learned.ids[1:] else ()
            rows = [{"number": n, "jpeg": inline(read(figure_name(n)))} for n in numbers]
        return _json({"offer": offer, "chosen": learned.chosen, "rows": rows})

    def read(name: str) -> bytes:
        with gallery.lock:  # Windows cannot replace a file while it is being read.
            return (session.output / name).read_bytes()

    @app.post("/api/look")
    def look(request: Body) -> Response:
        return _json({"path": sketch(session.look(request))})

    @app.post("/api/actions")
    def act(request: Body) -> Response:
        reply = session.act(request)
        return _json({"id": reply.index, "path": sketch(reply.reading)})

    @app.post("/api/export")
    def export(request: Body) -> Response:
        try:
            names = TypeAdapter(list[str]).validate_python(request.get("formats"))
            given = TypeAdapter(dict[str, Any]).validate_python(request.get("options", {}))
            checked = asdict(TypeAdapter(ExportOptions).validate_python(given))
        except ValidationError as error:
            first = error.errors()[0]
            raise UsageError(first["msg"].removeprefix("Value error, ")) from error
        if not names:
            raise UsageError("Choose at least one format.")
        failures = session.export(
            names, ExportOptions(**{n: checked[n] for n in checked if n in given})
        )
        folders = [str(session.output.absolute() / "exports" / name) for name in names]
        return _json({"folders": folders, "failures": list(failures.values())})

    app.mount("/", StaticFiles(directory=_STATIC, html=True))
    return app


def sketch(reading: Reading | None) -> str:
    return path_of(reading.region, reading.window) if reading else ""


def _drawn(marks: Marks) -> list[dict[str, Any]]:
    """The clicks, strokes and boxes that the page shows, and can erase."""
    drawn = [
        {"mark": mark_of(s), "isOn": s.label == OBJECT, "points": s.points, "radius": s.radius}
        for s in marks.strokes
        if s.label
    ]
    drawn += [{"mark": mark_of(box), "isOn": True, "box": box} for box in marks.boxes]
    return drawn + [
        {"mark": e.mark, "isOn": bool(e.label), "points": e.points, "radius": e.radius}
        | {"box": e.box}
        for e in marks.edits
        if e.region
    ]


def _json(value: Any) -> Response:
    # Escaped to ASCII, since a file's name need not be valid Unicode.
    return Response(json.dumps(value), media_type="application/json")
