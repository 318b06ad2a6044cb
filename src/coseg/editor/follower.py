"""The thread that learns the object again after each action, and brings every mask up to date."""

import threading
from collections.abc import Callable
from copy import copy
from dataclasses import dataclass

from coseg.core.workers import Map, parallel_map
from coseg.editor.gallery import Gallery
from coseg.objects.method import ObjectMethod
from coseg.tasks.cutting import cut
from coseg.tasks.learning import learn_from_sample
from coseg.tasks.recipe import Recipe
from coseg.tasks.run import Run

_PAUSE = 0.3  # Strokes come in bursts.


@dataclass
class Follower:
    run: Run
    recipe: Recipe
    method: ObjectMethod
    gallery: Gallery
    before_learning: Callable[[], object]

    def __post_init__(self) -> None:
        self.waiting = len(self.run.sources)
        """How many pictures may still change."""
        self.error: str | None = None
        self.held = threading.Lock()
        """Whoever holds it keeps all masks as they are."""
        self._wanted = self._reached = 0
        self._stopping = False
        self._news = threading.Condition()
        self._thread = threading.Thread(target=self._run, daemon=True)

    @property
    def is_busy(self) -> bool:
        return self._reached != self._wanted

    def start(self) -> None:
        with parallel_map() as map_:
            self._learn(map_)
        self.wake()
        self._thread.start()

    def wake(self) -> None:
        with self._news:
            self._wanted += 1
            self.waiting = len(self.run.sources)
            self._news.notify_all()

    def wait(self) -> None:
        with self._news:
            self._news.wait_for(lambda: not self.is_busy)

    def stop(self) -> None:
        self._stopping = True
        self.wake()
        self._thread.join()

    def write_report(self) -> None:
        """Only once every picture has its answer, or the folder would look finished."""
        with self.gallery.lock:
            if self.gallery.is_complete:
                self.run.failures = {}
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

    def _learn(self, map_: Map) -> None:
        lesson = learn_from_sample(self.run, self.method, map_)
        with self.held, self.gallery.lock:
            self.run.begin(lesson, self.recipe, self.method.settings)

    def _follow(self, wanted: int, map_: Map) -> None:
        run = self.run
        self.before_learning()
        self._learn(map_)

        def update(index: int) -> None:
            source = copy(run.sources[index])
            key = run.key(source.key)
            if self._wanted == wanted and not self.gallery.is_current(index, key):
                known, pixels = run.recall(source, key), run.sample.take(source)
                result = (
                    (known, None)
                    if known
                    else cut(self.method, run.model.file.learned, True, source, pixels)
                )
                with self.held:
                    self.gallery.keep(index, source, *result, key)

        for done, _ in enumerate(map_(update, self.gallery.order()), 1):
            if self._wanted != wanted:
                return
            self.waiting = len(self.run.sources) - done
        self.write_report()
