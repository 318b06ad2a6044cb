"""A session's classes: which there are, and what they are learned from."""

from collections.abc import Mapping, Sequence
from copy import copy
from dataclasses import replace
from typing import Any

from coseg.core.errors import UsageError
from coseg.core.labelling import Labelling
from coseg.core.segmentation import DEFAULT_LABEL, Instance, Segmentation, checked_class
from coseg.exports.options import ExportOptions
from coseg.reading.guidance import guidance_of
from coseg.reading.sources import Source
from coseg.tasks.choosing import Plan
from coseg.tasks.run import Run
from coseg.workspace.journal import Journal
from coseg.workspace.objects import relabel

_FEWEST_SEEDS, _MOST_SEEDS = 3, 12


class Classes:
    def __init__(self, run: Run, plan: Plan) -> None:
        assert run.workspace
        self._run, self._workspace, self._plan = run, run.workspace, plan
        self._seeds: dict[Source, tuple[str, Segmentation]] = {}
        self._names: tuple[int, tuple[str, ...]] = (-1, ())
        self._taught: set[str] = set()
        """The classes that guidance files or given instances point at."""

    def start(self) -> None:
        """Call once the journal is read. What an earlier call gave stays, and is learned from."""
        plain = [s for s in self._run.sources if not (s.is_guided or s.marks)]
        for source, found in self._workspace.given(plain if self._run.keeps_given else []).items():
            given = tuple(each for each in found.instances if each.given)
            is_all = given == found.instances
            labelling = Labelling(found.shape, given, finished=_labels(given), is_complete=is_all)
            source.guidance = replace(guidance_of(source), labelling=labelling)
        labellings = (guidance_of(source).labelling for source in self._run.pictures)
        self._taught = {label for each in labellings if each for label in each.labels}

    @property
    def names(self) -> tuple[str, ...]:
        """There are none while the folder holds one object, which has the folder's label."""
        if self._plan.method == "folders":
            return self._run.model.classes
        journal = self._workspace.journal
        if self._names[0] != (revision := journal.revision):
            self._names = revision, self._listed(journal)
        return self._names[1]

    def _listed(self, journal: Journal) -> tuple[str, ...]:
        steps = sorted([*journal.steps.values(), *journal.undone.values()], key=lambda s: s.taken)
        ever = [each for step in steps for each in step.actions if each.kind == "classes"]
        listed = journal.classes or (ever[0].before if ever else ())
        left = {name for each in ever for name in (*each.names, *each.before)} - self._taught
        return tuple(dict.fromkeys([*listed, *(n for n in self._plan.classes if n not in left)]))

    @property
    def labels(self) -> tuple[str, ...]:
        """Those that instances can have."""
        return self.names or (DEFAULT_LABEL,)

    @property
    def shown(self) -> list[str]:
        """As the user knows them."""
        labels = self.labels
        return [self._workspace.state.label] if labels == (DEFAULT_LABEL,) else list(labels)

    @property
    def is_fixed(self) -> bool:
        """Subfolders name their classes, and a track has one."""
        return self._plan.method in ("folders", "track")

    def label_of(self, name: str | None) -> str:
        """What the instances of a class are labelled with."""
        shown = self.shown
        if name not in (None, *shown):
            raise UsageError(f"There is no class {str(name)[:40]!r} any more.")
        return self.labels[shown.index(name) if name else 0]

    def fitted(self, found: Segmentation) -> Segmentation | None:
        """With today's labels. None if it has a class that has since been renamed or removed."""
        names = self.labels
        found = found if DEFAULT_LABEL in names else found.labelled(self._workspace.state.label)
        return found if all(each.label in names for each in found.instances) else None

    def change(self, old: str | None, new: str | None) -> dict[str, Any] | None:
        """The journal's action that adds, renames or removes a class, if that takes one."""
        before, shown = self.names, self.shown
        new = new if new is None else ExportOptions(label=checked_class(new, "The editor")).label
        label = None if old is None else self.label_of(old)
        if old == new:
            return None
        if new in shown:
            raise UsageError(f"There is already a class {new!r}.")
        if label == DEFAULT_LABEL and new and not shown[1:]:
            relabel(self._workspace, new)
            return None
        if self.is_fixed:
            raise UsageError("Subfolders name these classes, and a clip has only one.")
        if label in self._taught:
            raise UsageError(f"{old!r} comes from the guidance files. Change it there.")
        if new is None and not shown[1:]:
            raise UsageError("The last class cannot be removed.")
        renamed = {} if label is None else {label: new}
        if not shown[1:] and DEFAULT_LABEL not in self._taught:
            renamed = {DEFAULT_LABEL: shown[0]} | renamed
        names = [renamed.get(name, name) for name in before or (DEFAULT_LABEL,)]
        return {
            "kind": "classes",
            "names": [*filter(None, names), *([new] if old is None else [])],
            "before": before,
            "renamed": [(was, name) for was, name in renamed.items() if was != name],
        }

    def teachers(self, answers: Mapping[Source, object]) -> list[Source]:
        """Copies of the pictures to learn from.

        A class that was found without guidance, or whose guidance was not repeated, would be
        forgotten. Its surer pictures stand in, and teach nothing about the other classes.
        The very surest alone would not do, since they are often all close-ups.
        """
        if not self._seeds:
            found = [(s, a) for s, a in answers.items() if isinstance(a, Segmentation)]
            found = sorted(((s, a) for s, a in found if not s.is_guided), key=lambda p: -p[1].score)
            for name in {each.label for _, a in found for each in a.instances} - self._taught:
                holding = [(s, (s.digest, a)) for s, a in found if name in _labels(a.instances)]
                self._seeds |= holding[:_MOST_SEEDS][: max(2 * len(holding) // 3, _FEWEST_SEEDS)]
        sources = {source: copy(source) for source in self._run.sources}
        for source, (sha256, shown) in self._seeds.items():
            is_free = source.key and source.digest == sha256 and not source.is_guided
            if is_free and (kept := self._renamed(shown)):
                labelling = Labelling(shown.shape, kept, finished=_labels(kept))
                sources[source].guidance = replace(guidance_of(source), labelling=labelling)
        return list(sources.values())

    def _renamed(self, found: Segmentation) -> tuple[Instance, ...]:
        labels: dict[str, str | None] = {label: label for label in _labels(found.instances)}
        names = self.names
        for action in self._workspace.journal.done:
            renamed = dict(action.renamed) if action.kind == "classes" else {}
            labels = {k: v and renamed.get(v, v) for k, v in labels.items()}
        pairs = ((each, labels[each.label]) for each in found.instances)
        return tuple(
            replace(each, label=label) for each, label in pairs if label and label in names
        )


def _labels(instances: Sequence[Instance]) -> frozenset[str]:
    return frozenset(each.label for each in instances)
