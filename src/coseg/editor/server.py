"""`coseg.edit`: serve a session on loopback."""

import mimetypes
import threading
import webbrowser
from collections.abc import Iterable
from contextlib import ExitStack, suppress
from importlib.util import find_spec
from typing import Self

from coseg.core import choices
from coseg.core.errors import UsageError, missing_extra
from coseg.editor.address import key_for, listen
from coseg.editor.session import Session
from coseg.reading.guidance import Boxes, PerImage, Points
from coseg.reading.sources import ImageLike, PathLike
from coseg.tasks.result import Result


class Editor:
    """A running editor, from `edit`. As a context manager, it closes at the end of the block."""

    def __init__(self, session: Session, port: int, browser: bool) -> None:
        import uvicorn

        from coseg.editor.api import make_app
        from coseg.editor.guard import Guard

        self._session, key = session, key_for(session.output)
        # Windows' registry may call scripts plain text, which browsers refuse to run.
        mimetypes.add_type("text/javascript", ".js")
        with ExitStack() as stack:
            listener = stack.enter_context(listen(port, key))
            stack.enter_context(session.running())
            port = listener.getsockname()[1]
            guard = Guard(make_app(session), key, port)
            config = uvicorn.Config(guard, log_level="error", lifespan="off", ws="none")
            self._server = uvicorn.Server(config)
            # A thread of its own, since a notebook's already has an event loop.
            self._thread = threading.Thread(target=self._server.run, args=[[listener]], daemon=True)
            self._thread.start()
            self._resources = stack.pop_all()
        self._closed = threading.Event()
        self.url = f"http://127.0.0.1:{port}/{guard.token}/"
        """Whoever has it on this machine can use the editor."""
        if browser:
            ticket = f"http://127.0.0.1:{port}/{guard.ticket}"
            threading.Thread(target=webbrowser.open, args=[ticket], daemon=True).start()

    @property
    def result(self) -> Result:
        """The masks, once all have followed the last action."""
        self._session.wait()
        if not self._session.gallery.is_complete:
            raise UsageError("Some pictures got no mask. Run coseg on the output folder again.")
        return Result(self._session.run)

    def wait(self) -> None:
        """Until Ctrl-C, or until another thread closes it."""
        with self, suppress(KeyboardInterrupt):
            while not self._closed.wait(0.5):  # Windows cannot interrupt an endless wait.
                pass

    def close(self) -> None:
        """Stop serving, write the report and release the output folder."""
        self._server.should_exit = True
        self._thread.join()
        self._resources.close()
        self._closed.set()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def edit(
    images: ImageLike | Iterable[ImageLike],
    *,
    output: PathLike,
    examples: PerImage | None = None,
    strokes: PerImage | None = None,
    box: Boxes | None = None,
    point: Points | None = None,
    quality: choices.Quality = "balanced",
    model: PathLike | None = None,
    device: str = "cpu",
    overwrite: bool = False,
    port: int = 0,
    browser: bool = True,
    block: bool = True,
    progress: bool = False,
) -> Editor:
    """Correct pictures, or a video file's frames, in the browser.

    port: on 127.0.0.1. The default is one that stays with the output folder.
    browser: open the page.
    block: print the address, and return after Ctrl-C. Otherwise, close the editor yourself.
    The other arguments are those of `cosegment`.
    """
    if not (find_spec("fastapi") and find_spec("uvicorn")):
        raise missing_extra("coseg edit", "editor")
    session = Session(
        images,
        output,
        examples=examples,
        strokes=strokes,
        box=box,
        point=point,
        quality=quality,
        model=model,
        device=device,
        overwrite=overwrite,
        progress=progress,
    )
    editor = Editor(session, port, browser)
    if block:
        print(editor.url, flush=True)
        editor.wait()
    return editor
