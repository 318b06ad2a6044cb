"""The `coseg` command. Commands import the library only when they run, so help is instant."""

import atexit
import gc
import io
import sys
import warnings

from coseg.cli.commands import app
from coseg.cli.show import complain
from coseg.core.errors import CosegError, ReadError


def main() -> None:
    """Exit status: 0 done; 1 some inputs failed or the disk did; 2 a wrong call."""
    warnings.simplefilter("ignore")
    # Collecting among Numba's many objects, at the start and at the end, slows a short run.
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)
    # Redirected output has a legacy encoding on Windows, which lacks most of Unicode.
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    try:
        app(prog_name="coseg")
    except CosegError as error:
        complain(str(error))
        sys.exit(1 if isinstance(error, ReadError) else 2)
    except (OSError, MemoryError) as error:
        complain(
            f"{error or 'Out of memory'}. Put that right and run the same command again to finish."
        )
        sys.exit(1)
