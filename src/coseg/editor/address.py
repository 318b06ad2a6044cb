"""Where an output folder's editor listens, so that an open tab finds it again after a restart."""

import hmac
import secrets
import socket
from contextlib import suppress
from pathlib import Path

from coseg.core.errors import UsageError
from coseg.networks.cache import cache_folder

_PORTS = range(20_000, 32_000)  # Systems hand out ports above these by themselves.


def key_for(output: Path) -> str:
    """A secret of this user for this folder. It is not kept in the folder, which may be shared."""
    path, secret = cache_folder() / "editor" / "secret", secrets.token_bytes(32)
    with suppress(OSError):  # Then tabs cannot reconnect, and all else works.
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        if not (path.is_file() and path.stat().st_size):
            path.write_bytes(secret)
        secret = path.read_bytes()
    return hmac.digest(secret, bytes(output.resolve()), "sha256").hex()


def listen(port: int, key: str) -> socket.socket:
    """Port 0 means the folder's own, or any other if that is taken."""
    if not port:
        with suppress(OSError):
            own = int.from_bytes(hmac.digest(key.encode(), b"port", "sha256"))
            return socket.create_server(("127.0.0.1", _PORTS[own % len(_PORTS)]))
    try:
        return socket.create_server(("127.0.0.1", port))
    except (OSError, OverflowError) as error:
        raise UsageError(f"Cannot listen on port {port} ({error}). Leave `port=` out.") from error
