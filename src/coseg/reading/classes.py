"""Guidance that names classes: `CLASS=` before a value, and other tools' data sets."""

import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from copy import copy
from dataclasses import replace
from pathlib import Path
from typing import Any

from coseg.core.choices import Repeated
from coseg.core.errors import ReadError, UsageError
from coseg.core.guidance import BACKGROUND, OBJECT
from coseg.core.labelling import Labelling
from coseg.core.segmentation import DEFAULT_LABEL, Instance, Segmentation, checked_class
from coseg.outlines.instances import as_given, split_instances
from coseg.reading.annotations.base import DataSet, Sheet
from coseg.reading.annotations.find import drawn, match_pages, read_data_sets, renamed
from coseg.reading.guidance import (
    Boxes,
    LazyGuidance,
    PerImage,
    Points,
    attach_guidance,
    guidance_of,
)
from coseg.reading.names import Names
from coseg.reading.sources import Source

Warn = Callable[[str], None]
_Entry = tuple[str | None, str, Any]
"""A class if one is named, a keyword of `attach_guidance`, and a value for it."""


class NamedGuidance:
    """A call's guidance, sorted by class. Its files are known before the pictures are."""

    def __init__(
        self,
        examples: PerImage | None = None,
        strokes: PerImage | None = None,
        box: Boxes | None = None,
        point: Points | None = None,
    ) -> None:
        self._given = {"box": box, "point": point}
        self._entries: list[_Entry] = []
        self.data_sets: list[tuple[str | None, DataSet]] = []
        self.skipped: list[Path] = []
        """The paths of masks and strokes, which are not to be taken for pictures."""
        for keyword, given in (("examples", examples), ("strokes", strokes)):
            if (places := _places(given)) is None:
                self._given[keyword] = given  # type: ignore[assignment]
            for label, path in places or ():
                sets = read_data_sets(path) if keyword == "examples" else []
                self.data_sets += [(label, each) for each in sets]
                self._entries += [] if sets else [(label, keyword, path)]
                self.skipped += [] if sets else [path]
        self.files = [file for _, each in self.data_sets for file in each.files]
        self.skipped += self.files
        """All that was read, so that it is never overwritten."""
        self.classes: tuple[str, ...] = ()

    def sort(self, sources: Sequence[Source]) -> None:
        """Attach all that names no class, and list the classes."""
        names, self._sources = Names(sources), sources
        for keyword, given in self._given.items():
            self._entries += _by_class(keyword, given, names)
        for label, keyword, value in self._entries:
            if label is None:
                attach_guidance(sources, **{keyword: value})
        listed = [n for own, each in self.data_sets for n in ([own] if own else each.classes)]
        self.classes = tuple(dict.fromkeys(listed + [e[0] for e in self._entries if e[0]]))
        if self.data_sets and not self.classes:
            raise UsageError(f"{self.data_sets[0][1].path} holds no annotations.")

    def attach_as_one(self, user: str, warn: Warn) -> str | None:
        """For a method that knows one object. Returns its class name, if it has one."""
        sheets = self._sheets(self._sources, warn)
        used = {label for sheet in sheets.values() for label in _labelling(sheet).labels}
        used |= {entry[0] for entry in self._entries if entry[0]}
        if len(used) > 1:
            first, second, *_ = sorted(used)
            raise UsageError(
                f"The guidance names several classes, such as {first!r} and {second!r}, but {user} "
                "takes one. For several, use coseg segment with its default method."
            )
        for label, keyword, value in self._entries:
            if label:
                attach_guidance(self._sources, **{keyword: value})
        for source, sheet in sheets.items():
            ids = Segmentation(sheet.shape, tuple(sheet.instances), 1).ids
            if sheet.boxes:
                frames = [box for _, box in sheet.boxes] + [each.box for each in sheet.instances]
                attach_guidance([source], box={0: frames})
            else:
                attach_guidance([source], [ids if ids.max() > 1 else ids > 0])
        return next(iter(used), None)

    def of_class(self, label: str | None = None) -> dict[Source, Source]:
        """Copies of pictures that have only this class's guidance, each with its original."""
        twins = {copy(source): source for source in self._sources}
        for twin in twins:
            twin.guidance = None
        for _, keyword, value in (entry for entry in self._entries if entry[0] == label):
            attach_guidance([*twins], **{keyword: value})
        return {twin: source for twin, source in twins.items() if twin.is_guided}

    def check_classes(self, known: Sequence[str]) -> None:
        if new := [name for name in self.classes if name not in known]:
            raise UsageError(
                f"{new[0]!r} is not one of the classes that were learned: {', '.join(known)}. To "
                "learn other classes, give guidance for every one."
            )

    def attach_classes(
        self, pictures: Sequence[Source], classes: Sequence[str], warn: Warn
    ) -> None:
        """`pictures` may include more than the call's own, which a data set can then teach from."""
        found = {s: _labelling(sheet) for s, sheet in self._sheets(pictures, warn).items()}
        for label in dict.fromkeys(entry[0] for entry in self._entries):
            for twin, source in self.of_class(label).items():
                self.files += [layer.path for layer in guidance_of(twin).layers if layer.path]
                if label or not classes[1:]:
                    found[source] = _extended(found.get(source), twin, label or classes[0])
                    source.guidance = source.guidance if label else None
                elif guidance_of(twin).read(twin.shape).points_at_object:
                    raise UsageError(
                        f"The guidance for {source.name} does not say which class it means. Put "
                        f"the class before it, as in {classes[0]}=..."
                    )
        for source, labelling in found.items():
            source.guidance = replace(guidance_of(source), labelling=labelling)

    def _sheets(self, pictures: Sequence[Source], warn: Warn) -> dict[Source, Sheet]:
        if not self.data_sets:
            return {}
        pages = [page for _, each in self.data_sets for page in each.pages]
        labels = {id(page): label for label, each in self.data_sets for page in each.pages}
        path, matched, sheets = self.data_sets[0][1].path, match_pages(pages, pictures), {}
        if not matched:
            such = f", such as {pages[0].names[0]}," if pages else ""
            raise UsageError(
                f"None of the pictures that {path} labels{such} is among the inputs, such as "
                f"{pictures[0].name}. Add the labelled pictures to the inputs."
            )
        if missing := len(pages) - len(matched):
            warn(f"{missing} of the {len(pages)} pictures in {path} are not among the inputs.")
        for source, page in matched.items():
            try:
                sheet = drawn(page, source.shape, source.name)
            except ReadError as error:
                raise UsageError(
                    f"The guidance for {source.name} cannot be used. {error}"
                ) from error
            sheets[source] = renamed(sheet, label) if (label := labels[id(page)]) else sheet
        marked = {s: sheet for s, sheet in sheets.items() if sheet.instances or sheet.boxes}
        # CVAT and Label Studio list a task's every picture, whether anyone has opened it or not.
        if len(sheets) == len(pictures) and 2 * len(marked) < len(sheets):
            warn(
                f"{path} lists every picture, and {len(sheets) - len(marked)} of {len(sheets)} "
                "without an annotation. Those are taken as not yet labelled."
            )
            return marked
        return sheets


def name_guidance(source: Source, label: str) -> None:
    """Make all of a picture's guidance be about this class."""
    source.guidance = LazyGuidance(labelling=_extended(None, source, label))


def given_instances(source: Source, label: str = DEFAULT_LABEL) -> tuple[Instance, ...]:
    """Those of a picture's example."""
    guidance = guidance_of(source).read(source.shape)
    if guidance.example is None:
        return ()
    instances = split_instances(guidance.example, guidance.instances)
    return as_given([replace(each, label=label) for each in instances])


def _labelling(sheet: Sheet) -> Labelling:
    return Labelling(sheet.shape, tuple(sheet.instances), tuple(sheet.boxes), is_complete=True)


def _extended(old: Labelling | None, source: Source, label: str) -> Labelling:
    """With the source's own guidance, as being about this class."""
    old, lazy = old or Labelling(source.shape), guidance_of(source)
    first = max((each.id for each in old.instances), default=0)
    strokes = replace(lazy, example=None, clicks=()).read(source.shape).strokes
    painted = [] if strokes is None else [(strokes == OBJECT, True), (strokes == BACKGROUND, False)]
    new = [replace(each, id=first + each.id) for each in given_instances(source, label)]
    return replace(
        old,
        instances=(*old.instances, *new),
        boxes=(*old.boxes, *((label, box) for box in lazy.boxes)),
        clicks=(*old.clicks, *((label, click) for click in lazy.clicks)),
        strokes=(
            *old.strokes,
            *((Instance.of(1, mask, label=label), is_on) for mask, is_on in painted if mask.any()),
        ),
        finished=old.finished | ({label} if lazy.example else set()),
    )


def _places(given: Any) -> list[tuple[str | None, Path]] | None:
    """The folders and files that an argument names. None if it holds an entry for each image."""
    if isinstance(given, str | os.PathLike):
        return [_place(given)]
    if not isinstance(given, list | tuple) or not given:
        return None
    if not all(isinstance(each, str | os.PathLike) for each in given):
        return None
    places = [_place(each) for each in given]
    is_repeated = any(c or p.is_dir() or p.suffix.lower() == ".json" for c, p in places)
    return places if is_repeated or isinstance(given, Repeated) else None


def _place(given: str | os.PathLike[str]) -> tuple[str | None, Path]:
    label, equals, path = os.fspath(given).partition("=")
    if not equals or os.path.lexists(given) or not isinstance(given, str):
        return None, Path(given)
    if not path:
        raise UsageError(f"{given} names no folder. Write CLASS=DIR.")
    return checked_class(label, given), Path(os.path.expanduser(path))  # noqa: PTH111 (never raises)


def _by_class(keyword: str, given: Any, names: Names) -> Iterator[_Entry]:
    def split(name: Any) -> tuple[str | None, Any]:
        """A picture's own name may hold an equals sign too."""
        if not isinstance(name, str) or "=" not in name or names.find(name, name) is not None:
            return None, name
        label, rest = name.split("=", 1)
        return checked_class(label, name), rest

    groups: dict[str | None, Any] = {}
    if isinstance(given, Mapping):
        for (label, name), value in zip(map(split, given), given.values()):
            groups.setdefault(label, {})[name] = value
    elif given is not None and keyword in ("box", "point"):
        for entry in [given] if isinstance(given, str) else given:
            name, colon, numbers = entry.rpartition(":") if isinstance(entry, str) else ("", "", "")
            label, name = split(name)
            groups.setdefault(label, []).append(f"{name}:{numbers}" if colon else entry)
    elif given is not None:
        groups[None] = given
    return ((label, keyword, value) for label, value in groups.items())
