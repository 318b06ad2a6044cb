"""The thread that learns the object again after each action, and brings every mask up to date."""

import threading
from collections.abc import Callable
from dataclasses import dataclass

from coseg.core.guidance import Map
from coseg.core.workers import parallel_map
from coseg.editor.gallery import Gallery
from coseg.objects.method import DeepMethod
from coseg.tasks.cutting import Cutter
from coseg.tasks.job import Job
from coseg.tasks.objects import picked
from coseg.workspace.object_file import StoredObject

_PAUSE = 0.3  # Strokes come in bursts.


@dataclass
class Follower:
    job: Job
    method: DeepMethod
    gallery: Gallery
    on_learned: Callable[[], None]

    def __post_init__(self) -> None:
        self.stored: StoredObject
        self.waiting = len(self.job.items)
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
            self.waiting = len(self.job.items)
            self._news.notify_all()

    def wait(self) -> None:
        with self._news:
            self._news.wait_for(lambda: not self.is_busy)

    def stop(self) -> None:
        self._stopping = True
        self.wake()
        self._thread.join()

    def write_report(self) -> None:
        with self.gallery.lock:
            self.job.finish(self.gallery.outcomes(), self.stored, self.method)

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
        self.job.prefer(self.method)
        learned, key = self.job.learn(self.method, map_)
        with self.gallery.lock:
            self.stored = picked(learned.object, 1)
            self.job.begin(learned, self.stored, key)

    def _follow(self, wanted: int, map_: Map) -> None:
        self._learn(map_)
        self.on_learned()
        object_key = self.job.object_key(self.method, self.stored)
        cutter = Cutter(self.method, self.stored, True, self.method.finder(self.stored))

        def update(index: int) -> None:
            item = self.job.items[index]
            key = self.job.key(item, object_key)
            if self._wanted == wanted and not self.gallery.is_current(index, key):
                result = self.job.recall(item, key) or cutter(item)
                with self.held:
                    self.gallery.keep(index, item, result, key)

        for done, _ in enumerate(map_(update, self.gallery.order()), 1):
            if self._wanted != wanted:
                return
            self.waiting = len(self.job.items) - done
        self.write_report()
