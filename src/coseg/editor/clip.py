"""How a clip follows: the tracker carries each correction to the frames before and after it."""

from collections.abc import Iterator
from copy import copy
from pathlib import Path
from typing import cast

from coseg.core.picture import Picture
from coseg.core.segmentation import Segmentation
from coseg.core.workers import Map, parallel_map
from coseg.editor.follower import Follower, Stale
from coseg.editor.gallery import Gallery
from coseg.reading.clips import Clip
from coseg.reading.images import SUFFIXES
from coseg.reading.sources import Source, named_paths
from coseg.tasks.cutting import Answer, replay
from coseg.tasks.following import Tracked, follow
from coseg.tasks.recipe import Recipe
from coseg.tasks.run import Run
from coseg.workspace.ledger import Ledger
from coseg.workspace.masks import MaskFiles
from coseg.workspace.state import read_state


def clip_in(images: object, output: Path, overwrite: bool) -> Path | None:
    """A single file that is no picture, or a folder of frames that was tracked into `output`."""
    paths = named_paths(*images) if isinstance(images, list | tuple) else named_paths(images)
    if len(paths) != 1 or (isinstance(images, list | tuple) and len(images) > 1):
        return None
    if paths[0].is_file():
        return None if paths[0].suffix.lower() in SUFFIXES else paths[0]
    return paths[0] if not overwrite and read_state(Ledger(output)).command == "track" else None


class ClipFollower(Follower):
    def __init__(self, run: Run, gallery: Gallery, recipe: Recipe) -> None:
        super().__init__(run, gallery)
        self._recipe = recipe
        self._tracked: dict[str, Segmentation] = {}
        """By frame, what the tracker last found. It is shown again when a frame's marks go."""

    def answer(self, source: Source, pixels: Picture) -> tuple[Answer, MaskFiles | None] | None:
        if source.marks.base:
            return replay((), True, source, pixels)
        found = self._tracked.get(source.name)
        return (found, MaskFiles.of(pixels, found)) if found else None

    @property
    def damage(self) -> dict[str, str]:
        return cast(Clip, self.run.collection).damage

    def close(self) -> None:
        """The movies take long, so they are written only now and for an export."""
        if self.gallery.is_complete:
            with parallel_map() as map_:
                self.run.finish(map_, self.damage)

    def _begin(self, map_: Map) -> None:
        self._learn(lambda: False, map_)  # Its steps need this map, so the thread asks anew.

    def _learn(self, is_stale: Stale, map_: Map) -> None:
        # The tracker gets a run of its own, since marks and answers change under the editor's.
        self._own = own = copy(self.run)
        with self.gallery.lock:
            own.sources, own.answers = [copy(source) for source in own.sources], {}
        with self.held:
            self._steps: Iterator[Tracked] = follow(own, self._recipe, map_)
            self.run.model = own.model

    def _update(self, is_stale: Stale, map_: Map) -> None:
        numbers = {source: number for number, source in enumerate(self._own.sources)}
        left = set(numbers)

        def keep(source: Source, answer: Answer, files: MaskFiles | None, key: str) -> None:
            if source.marks.base and isinstance(answer, Segmentation):
                answer, files = replay((), bool(files), source)
            elif isinstance(answer, Segmentation):
                self._tracked[source.name] = answer
            with self.held:
                self.gallery.keep(numbers[source], source, answer, files, key)
            left.discard(source)
            self.waiting = len(left)

        def keep_recalled() -> None:
            for source in left & self._own.answers.keys():
                keep(source, self._own.answers[source], None, "")

        keep_recalled()
        for step in self._steps:
            keep(*step)
            if is_stale():
                return
        keep_recalled()  # Those that turned out to be unreadable.
