"""`coseg edit`: serve a session on loopback until Ctrl-C."""

import contextlib
import mimetypes
import signal
import socket
import threading
import webbrowser
from collections.abc import Callable

from coseg.core.errors import UsageError, missing_extra
from coseg.editor.session import Session

try:
    import uvicorn

    from coseg.editor.api import make_app
    from coseg.editor.guard import Guard
except ImportError as error:
    raise missing_extra("coseg edit", "editor") from error


def serve(session: Session, port: int, browser: bool, announce: Callable[[str], None]) -> None:
    """Port 0 takes any free one. `announce` gets the address once it answers."""
    try:
        listener = socket.create_server(("127.0.0.1", port))
    except (OSError, OverflowError) as error:
        raise UsageError(f"Cannot listen on port {port} ({error}). Leave --port out.") from error
    # Windows' registry may call scripts plain text, which browsers refuse to run.
    mimetypes.add_type("text/javascript", ".js")
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with contextlib.suppress(KeyboardInterrupt), listener, session.running():
        guard = Guard(make_app(session))
        site = f"http://127.0.0.1:{listener.getsockname()[1]}"
        announce(f"{site}/{guard.token}/")
        if browser:
            threading.Thread(
                target=webbrowser.open, args=[f"{site}/{guard.ticket}"], daemon=True
            ).start()
        config = uvicorn.Config(guard, log_level="error", lifespan="off", ws="none")
        uvicorn.Server(config).run([listener])
