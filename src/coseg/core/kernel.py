"""The one way that a loop gets compiled."""

from collections.abc import Callable
from typing import Any, cast

import numba


def kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile on first use, release the GIL, and keep the machine code on disk if possible."""
    try:
        compiled = numba.njit(function, nogil=True, cache=True, error_model="numpy")
    except RuntimeError:  # No cache folder is writable.
        compiled = numba.njit(function, nogil=True, error_model="numpy")
    return cast(Function, compiled)
