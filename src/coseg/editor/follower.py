"""The thread that brings every mask up to date after each action."""

import threading
from abc import ABC, abstractmethod
from collections.abc import Callable

from coseg.core.picture import Picture
from coseg.core.workers import Map, parallel_map
from coseg.editor.gallery import Gallery
from coseg.reading.sources import Source
from coseg.tasks.cutting import Answer
from coseg.tasks.run import Run
from coseg.workspace.masks import MaskFiles

_PAUSE = 0.3  # Strokes come in bursts.
Stale = Callable[[], bool]
"""Whether the user has acted again, so that the work at hand is no longer wanted."""


class Follower(ABC):
    def __init__(self, run: Run, gallery: Gallery) -> None:
        self.run, self.gallery = run, gallery
        self.waiting = len(run.sources)
        """How many pictures may still change."""
        self.error: str | None = None
        self.held = threading.Lock()
        """Whoever holds it keeps all masks as they are."""
        self._wanted = self._learned = self._reached = 0
        self._stopping = False
        self._news = threading.Condition()
        self._thread = threading.Thread(target=self._run, daemon=True)

    @abstractmethod
    def answer(self, source: Source, pixels: Picture) -> tuple[Answer, MaskFiles | None] | None:
        """One picture's answer right now, if that can be had without the others."""

    @abstractmethod
    def _learn(self, is_stale: Stale, map_: Map) -> None:
        """Have the run adopt the object that the marks now mean."""

    def _begin(self, map_: Map) -> None:
        """The first learning, whose errors are the caller's."""
        self._learn(lambda: False, map_)
        self._learned = 1

    @abstractmethod
    def _update(self, is_stale: Stale, map_: Map) -> None:
        """Hand the gallery each answer that is out of date."""

    @property
    def is_busy(self) -> bool:
        return self._reached != self._wanted

    @property
    def damage(self) -> dict[str, str]:
        """What is wrong with an input that is no picture."""
        return {}

    def start(self) -> None:
        with parallel_map() as map_:
            self._begin(map_)
        self._wanted = 1
        self._thread.start()

    def wake(self) -> None:
        with self._news:
            self._wanted += 1
            self.waiting = len(self.run.sources)
            self._news.notify_all()

    def wait(self, *, for_masks: bool = True) -> None:
        """Until all masks are up to date, or only until the object is."""
        with self._news:
            self._news.wait_for(
                lambda: (
                    self._stopping
                    or self._wanted in (self._reached, None if for_masks else self._learned)
                )
            )

    def stop(self) -> None:
        self._stopping = True
        self.wake()
        self._thread.join()

    def close(self) -> None:
        """Leave the folder finished, if it can be."""
        self.write_report()

    def write_report(self) -> None:
        """Only once every picture has its answer, or the folder would look finished."""
        with self.gallery.lock:
            if self.gallery.is_complete:
                self.run.failures = self.damage
                self.run.write_report()

    def _run(self) -> None:
        # One core is left to the strokes.
        with parallel_map(spare=1) as map_:
            while True:
                with self._news:
                    self._news.wait_for(lambda: self.is_busy)
                    while not self._stopping and self._reached and self._news.wait(_PAUSE):
                        pass
                    wanted = self._wanted
                if self._stopping:
                    return
                try:
                    self.error = None
                    self._follow(wanted, map_)
                except Exception as error:  # The page shows it, and the next action tries again.
                    self.error = str(error) or type(error).__name__
                finally:
                    with self._news:
                        self._reached = wanted
                        self._news.notify_all()

    def _follow(self, wanted: int, map_: Map) -> None:
        def is_stale() -> bool:
            return self._wanted != wanted

        if self._learned != wanted:
            self._learn(is_stale, map_)
            with self._news:
                self._learned = wanted
                self._news.notify_all()
        self._update(is_stale, map_)
        if not is_stale():
            self.write_report()
