"""A sign of life while a command has nothing to say, as when it compiles or learns."""

import re
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stderr
from time import monotonic
from typing import Any, TextIO, cast

# Seconds of silence. In a terminal, the pulse is one line that the next output erases.
_IN_TERMINAL, _IN_LOG = 1.0, 15.0
_ESCAPES = re.compile(r"\x1b\[[\d;?]*[A-Za-z]")


@contextmanager
def pulsing() -> Iterator[None]:
    stream, done = _Stream(sys.stderr), threading.Event()

    def beat() -> None:
        while not done.wait(_IN_TERMINAL / 4):
            stream.beat()

    thread = threading.Thread(target=beat, daemon=True)
    thread.start()
    try:
        with redirect_stderr(cast(TextIO, stream)):
            yield
    finally:
        done.set()
        thread.join()
        stream.erase()


class _Stream:
    """Standard error, watched. Downloads and progress bars all write to it."""

    def __init__(self, stream: TextIO) -> None:
        self._stream, self._lock = stream, threading.RLock()
        self._start = self._last_write = monotonic()
        self._shown, self._is_line_empty = "", True

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)

    def write(self, text: str) -> int:
        if not text:  # Libraries probe a stream with empty writes.
            return self._stream.write(text)
        with self._lock:
            self.erase()
            self._last_write = monotonic()
            if visible := _ESCAPES.sub("", text):
                self._is_line_empty = visible.endswith("\n")
            return self._stream.write(text)

    def beat(self) -> None:
        with self._lock:
            now = monotonic()
            line = "Working {}:{:02}".format(*divmod(int(now - self._start), 60))
            if now - self._last_write < (_IN_TERMINAL if self.isatty() else _IN_LOG):
                return
            if not self.isatty():
                self.write(f"{line}\n" if self._is_line_empty else f"\n{line}\n")
            elif self._is_line_empty and line != self._shown:
                self._shown = line
                self._stream.write(f"\r{line}")
            self.flush()

    def erase(self) -> None:
        if self._shown:
            self._stream.write(f"\r{' ' * len(self._shown)}\r")
            self.flush()
            self._shown = ""
