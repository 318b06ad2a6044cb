"""Progress bars on standard error."""

import math
import time
import warnings
from collections.abc import Iterable, Iterator

from rich import progress as bars
from rich.console import Console

from coseg.core.errors import CosegWarning

_LOG_EVERY = 10.0  # Seconds.


def printable(message: str) -> str:
    """Control characters in a file's name are shown, never obeyed."""
    return "".join(c if c.isprintable() or c == "\n" else ascii(c)[1:-1] for c in message)


class Progress:
    def __init__(self, shown: bool) -> None:
        self._console = Console(stderr=True, quiet=not shown)

    def track[Item](self, items: Iterable[Item], total: int, description: str) -> Iterator[Item]:
        columns = (
            "{task.description}",
            bars.BarColumn(),
            bars.MofNCompleteColumn(),
            bars.TimeElapsedColumn(),
            bars.TimeRemainingColumn(),
        )
        if self._console.is_interactive and not self._console.quiet:
            with bars.Progress(*columns, console=self._console) as display:
                yield from display.track(items, total, description=description)
            return
        # A log shows no bar until it is full, so it gets a line now and then.
        said = -math.inf
        for done, item in enumerate(items, 1):
            yield item
            if done == total or time.monotonic() - said > _LOG_EVERY:
                self.say(f"{description.strip()} {done}/{total}")
                said = time.monotonic()

    def say(self, message: str) -> None:
        self._console.print(printable(message), markup=False, highlight=False, soft_wrap=True)

    def warn(self, message: str) -> None:
        """Say something that must reach the user even when no progress is shown."""
        if self._console.quiet:
            warnings.warn(message, CosegWarning, stacklevel=2)
        self.say(message)
