"""Where a run's work is done: on one pool of threads, or on an executor that the caller names."""

import multiprocessing
import os
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError, Executor, Future, ThreadPoolExecutor
from contextlib import contextmanager, nullcontext
from functools import cache, partial
from itertools import islice
from typing import Any

from threadpoolctl import threadpool_limits

from coseg.core.errors import ClusterError, missing_extra

Map = Callable[[Callable[[Any], Any], Iterable[Any]], Iterable[Any]]
"""The built-in `map`, or an executor's."""

_MOST_THREADS = 8  # Each holds a full-size image.
_IN_FLIGHT = 256
_CONNECT_SECONDS = 10

_working: set[int] = set()
"""The threads that keep a core busy."""
_LIMITING = threading.Lock()
_limits: list[threadpool_limits] = []


def core_count() -> int:
    return os.process_cpu_count() or 1


@contextmanager
def working(is_working: bool = True) -> Iterator[None]:
    """Count this thread as one that keeps a core busy, or as one that only waits."""
    thread = threading.get_ident()
    was_working = thread in _working
    (_working.add if is_working else _working.discard)(thread)
    try:
        yield
    finally:
        (_working.add if was_working else _working.discard)(thread)


def is_alone() -> bool:
    """Whether the other cores are idle. In a child process, they belong to its siblings."""
    return _working == {threading.get_ident()} and multiprocessing.parent_process() is None


@contextmanager
def repeatable() -> Iterator[None]:
    """Keep BLAS on one thread, so that sums do not depend on the number of cores.

    The limit is the whole process's, so it holds until the last thread has left.
    """
    with _LIMITING:
        _limits.append(_limits[0] if _limits else threadpool_limits(1, "blas"))
    try:
        yield
    finally:
        with _LIMITING:
            limit = _limits.pop()
            if not _limits:
                limit.restore_original_limits()


@contextmanager
def parallel_map(spare: int = 0) -> Iterator[Map]:
    """A `map` over all cores. Each task runs on one, so results do not depend on their number."""
    pool = ThreadPoolExecutor(min(max(core_count() - spare, 1), _MOST_THREADS))

    def map_(function: Callable, items: Iterable[Any]) -> Iterator[Any]:
        # While this thread waits, a last task may borrow its core. It may not borrow a spare one.
        return _bounded_map(pool, partial(_task, function), items, is_idle=not spare)

    with repeatable(), working():
        try:
            yield map_
        finally:
            pool.shutdown(cancel_futures=True)


@contextmanager
def batch_map(scheduler: str | Executor | None, local: Map) -> Iterator[Map]:
    """The `map` for the work on each image, whose functions and items must pickle."""
    if scheduler is None:
        yield local
        return
    with _dask(scheduler) if isinstance(scheduler, str) else nullcontext(scheduler) as executor:
        yield lambda function, items: _bounded_map(executor, partial(_remote_task, function), items)


def map_ahead(map_: Map, function: Callable, items: Iterable[Any], ahead: int = 2) -> Iterator[Any]:
    """A `map` for large items. This thread makes them, at most so many before they are due."""
    waiting: deque[Iterable[Any]] = deque()
    for item in items:
        waiting.append(map_(function, [item]))
        if len(waiting) > ahead:
            yield from waiting.popleft()
    for results in waiting:
        yield from results


def _bounded_map(
    executor: Executor, function: Callable, items: Iterable[Any], is_idle: bool = True
) -> Iterator[Any]:
    """Starts at once, as `Executor.map` does, but never holds more than so many tasks."""
    waiting = (executor.submit(function, item) for item in items)
    pending: deque[Future[Any]] = deque(islice(waiting, _IN_FLIGHT))

    def result_of(future: Future[Any]) -> Any:
        with working(not is_idle):
            return future.result()

    def results() -> Iterator[Any]:
        try:
            while pending:
                yield result_of(pending.popleft())
                pending.extend(islice(waiting, 1))
        finally:
            for future in pending:
                future.cancel()

    return results()


def _task(function: Callable, item: Any) -> Any:
    with working():
        return function(item)


def _remote_task(function: Callable, item: Any) -> Any:
    _limit_threads()
    return _task(function, item)


@cache
def _limit_threads() -> None:
    """In a worker's process, too, sums must not depend on the number of cores."""
    threadpool_limits(1, "blas")


@contextmanager
def _dask(address: str) -> Iterator[Executor]:
    try:
        import distributed
    except ImportError as error:
        raise missing_extra("`scheduler=`", "cluster") from error
    try:
        client = distributed.Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise ClusterError(
            f"No Dask scheduler answers at {address} ({error}). Start one with: dask scheduler"
        ) from error
    with client:
        try:
            client.wait_for_workers(1, timeout=6 * _CONNECT_SECONDS)
            yield client.get_executor(pure=False)
        except (TimeoutError, distributed.KilledWorker, ImportError, CancelledError) as error:
            raise ClusterError(
                f"The cluster at {address} cannot do the work ({error!r}). It needs workers with "
                "this version of coseg. Run the same command again to finish."
            ) from error
