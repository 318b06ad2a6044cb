"""The page's view of a session. Pictures are asked for by number, never by path."""

import base64
import io
import json
from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any

import cv2
from fastapi import Depends, FastAPI, Request, Response
from fastapi.staticfiles import StaticFiles
from PIL import Image
from pydantic import TypeAdapter, ValidationError

from coseg.core.arrays import Mask
from coseg.core.errors import CosegError, UsageError, as_flags
from coseg.core.resize import as_bytes, box_of, shrink, whole
from coseg.editor.session import Conflict, Session
from coseg.exports.options import FORMATS, ExportOptions
from coseg.reading.images import encode
from coseg.workspace.layout import figure_name, preview_name

_SHOWN_PIXELS = 16_000_000  # The largest canvas that tablets draw.
_STATIC = Path(__file__).parent / "static"


async def _json_object(request: Request) -> dict[str, Any]:
    try:
        return dict(json.loads(await request.body()).items())
    except (ValueError, AttributeError, RecursionError) as error:
        raise UsageError("The request is not a JSON object.") from error


Body = Annotated[dict[str, Any], Depends(_json_object)]


def make_app(session: Session) -> FastAPI:
    app = FastAPI(openapi_url=None)

    @app.exception_handler(CosegError)
    @app.exception_handler(OSError)
    def refuse(_: Request, error: Exception) -> Response:
        status = 409 if isinstance(error, Conflict) else 400
        return Response(
            as_flags(str(error)).encode(errors="replace"), status, media_type="text/plain"
        )

    @app.get("/api/state")
    def state(since: int = 0) -> Response:
        return _json(session.state(since) | {"formats": list(FORMATS)})

    @app.get("/api/pictures/{number}/image")
    def image(number: int) -> Response:
        shown = shrink(session.open(session.index(number)).rgb, _SHOWN_PIXELS)
        return Response(
            encode(shown, ".jpg", cv2.IMWRITE_JPEG_QUALITY, 92), media_type="image/jpeg"
        )

    def whole_panes(index: int) -> tuple[list[dict[str, Any]], int]:
        found, version = session.found(index)
        if found is None:
            return [], version
        shown = shrink(as_bytes(found.mask), _SHOWN_PIXELS) > 127
        return [{"box": box_of(whole(found.shape)), "png": stencil(shown)}], version

    @app.get("/api/pictures/{number}")
    def picture(number: int) -> Response:
        (panes, version), source = whole_panes(session.index(number)), session.sources[number]
        height, width = source.shape
        marks = asdict(source.marks)
        return _json(
            {"width": width, "height": height, "version": version, "panes": panes, **marks}
        )

    @app.get("/api/pictures/{number}/preview")
    def preview(number: int) -> Response:
        return jpeg(preview_name(session.sources[session.index(number)].name))

    @app.get("/api/objects/{number}")
    def runner_up(number: int) -> Response:
        return jpeg(figure_name(number))

    def jpeg(name: str) -> Response:
        with session.gallery.lock:  # Windows cannot replace a file while it is being read.
            return Response((session.output / name).read_bytes(), media_type="image/jpeg")

    @app.post("/api/actions")
    def act(request: Body) -> Response:
        reply = session.act(request)
        panes = []
        if reply.index is not None and (outline := reply.outline):
            if outline.mask is not None and outline.window:
                panes = [{"box": box_of(outline.window), "png": stencil(outline.mask)}]
            else:  # The guidance alone decides this mask.
                panes = whole_panes(reply.index)[0]
        return _json(
            {
                "id": reply.index,
                "panes": panes,
                "version": reply.version,
                "revision": reply.revision,
            }
        )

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


def _json(value: Any) -> Response:
    # Escaped to ASCII, since a file's name need not be valid Unicode.
    return Response(json.dumps(value), media_type="application/json")


def stencil(mask: Mask) -> str:
    """A mask as a picture that is transparent off the object."""
    buffer = io.BytesIO()
    Image.fromarray(mask).save(buffer, "PNG", transparency=0, compress_level=1)
    return f"data:image/png;base64,{base64.b64encode(buffer.getvalue()).decode()}"
