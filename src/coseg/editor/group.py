"""How a group of pictures follows: the object is learned again, and each picture is cut again."""

import threading
from copy import copy
from dataclasses import replace
from typing import Any

from coseg.core.method import Learned, Method
from coseg.core.picture import Picture
from coseg.core.workers import Map
from coseg.editor.classes import Classes
from coseg.editor.follower import Follower, Stale
from coseg.editor.gallery import Gallery
from coseg.objects.classes.method import ClassMethod
from coseg.objects.folders import FolderMethod
from coseg.objects.method import ObjectMethod
from coseg.reading.sources import Source
from coseg.tasks.choosing import Plan
from coseg.tasks.cutting import Answer, cut, replay
from coseg.tasks.learning import learn_from_sample, obtain_object
from coseg.tasks.recipe import Recipe
from coseg.tasks.run import Run
from coseg.workspace.masks import MaskFiles


class GroupFollower(Follower):
    _current: tuple[Method[Any], Learned]

    def __init__(
        self,
        run: Run,
        gallery: Gallery,
        classes: Classes,
        plan: Plan,
        recipe: Recipe,
        objects: ObjectMethod,
    ) -> None:
        super().__init__(run, gallery)
        self._classes, self._recipe, self._objects = classes, recipe, objects
        self._given = plan.given
        """The classes that the folder holds. They serve until the first action."""
        self._folders = FolderMethod(objects) if plan.method == "folders" else None
        self._of_classes = ClassMethod(objects)

    def answer(self, source: Source, pixels: Picture | None) -> tuple[Answer, MaskFiles | None]:
        if source.marks.base:  # It may have a class that has not been learned yet.
            return replay(self._classes.names, True, source, pixels)
        return cut(*self._current, True, source, pixels)

    def _learn(self, is_stale: Stale, map_: Map) -> None:
        run, given, self._given = copy(self.run), self._given, None
        assert run.workspace
        method: Method[Any] = self._folders or self._objects
        with self.gallery.lock:
            if names := () if self._folders else self._classes.names:
                run.sources = self._classes.teachers(run.answers)
                method, self._of_classes.classes = self._of_classes, names
        if method is self._objects:
            lesson = learn_from_sample(run, method, map_)
        else:
            is_same = given and (given.learned.classes or names) == names
            lesson = obtain_object(run, method, map_, given if is_same else None)
        recipe = replace(self._recipe, method=lesson.learned.method)
        with self.held, self.gallery.lock:
            if not is_stale():
                run.workspace.state.classes = list(lesson.learned.classes)
                self.run.begin(lesson, recipe, method.settings)
                self._current = method, lesson.learned

    def _update(self, is_stale: Stale, map_: Map) -> None:
        run, gallery, choosing = self.run, self.gallery, threading.Lock()
        left = dict.fromkeys(gallery.order())

        def update(_: object) -> None:
            with choosing:  # The user may have scrolled since the last one.
                index = next(n for each in (gallery.in_view, left) for n in each if n in left)
                del left[index]
            source = copy(run.sources[index])
            if is_stale() or gallery.is_current(index, key := run.key_of(source)):
                return
            known, pixels = run.recall(source, key), run.sample.take(source)
            result = (known, None) if known else self.answer(source, pixels)
            with self.held:
                gallery.keep(index, source, *result, key)

        for done, _ in enumerate(map_(update, run.sources), 1):
            if is_stale():
                return
            self.waiting = len(run.sources) - done
