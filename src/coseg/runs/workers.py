"""The one pool of threads that a run's work goes through."""

import os
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

from threadpoolctl import threadpool_limits

from coseg.guidance import Map

_MOST_THREADS = 8  # Each holds a full-size image.


@contextmanager
def parallel_map() -> Iterator[Map]:
    """A `map` over all cores. Each task runs on one, so results do not depend on their number."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    pool = ThreadPoolExecutor(min(cores or 1, _MOST_THREADS))
    with threadpool_limits(1, "blas"):
        try:
            yield pool.map
        finally:
            pool.shutdown(cancel_futures=True)
