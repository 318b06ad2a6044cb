"""From a page's request to the journal's actions."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from coseg.core.edits import Edit
from coseg.core.errors import CosegError, UsageError
from coseg.core.guidance import OBJECT
from coseg.core.method import Learned
from coseg.core.segmentation import Segmentation
from coseg.editor import requests
from coseg.editor.classes import Classes
from coseg.editor.easel import Easel, Reading
from coseg.editor.gallery import Gallery
from coseg.editor.history import History
from coseg.outlines.edits import applied, drawn
from coseg.reading.sources import Source
from coseg.tasks.run import Run
from coseg.workspace import layout
from coseg.workspace.journal import read_shown
from coseg.workspace.objects import hold_pick, landmark
from coseg.workspace.retouch import identify


class Conflict(CosegError):
    """The action would overrule something that the user has not seen, or not agreed to."""


class Recorder:
    def __init__(
        self,
        run: Run,
        gallery: Gallery,
        classes: Classes,
        easel: Easel,
        found: Callable[[int], tuple[Segmentation | None, str]],
    ) -> None:
        """`found` gives a picture's segmentation under its latest marks."""
        assert run.workspace
        self._run, self._workspace, self._journal = run, run.workspace, run.workspace.journal
        self._gallery, self._classes, self._easel, self._found = gallery, classes, easel, found
        self._offers: dict[str | None, Learned] = {}
        self.history = History(self._journal)

    def record(self, request: requests.Request) -> Reading | None:
        """For a gesture, returns what it was taken to mean."""
        match request:
            case requests.Click() | requests.Brush() | requests.Frame():
                return self._point(request)
            case requests.Regroup():
                self._regroup(request)
            case requests.Erase():
                source = self._run.sources[self.index(request.id)]
                self._on(source, kind="erase", marks=request.marks)
            case requests.Verdict():
                self._judge(request)
            case requests.AcceptAll():
                self._accept_all(request)
            case requests.Rename():
                if action := self._classes.change(request.old, request.new):
                    self._journal.record(**action)
            case requests.Pick():
                self._pick(request)
            case requests.Turn():
                last = self.history.to_undo if request.kind == "undo" else self.history.to_redo
                if step := last(request.tab):
                    self._journal.record(kind=request.kind, of=step.id)
        return None

    def index(self, value: int) -> int:
        if not 0 <= value < len(self._run.sources):
            raise UsageError("There is no such picture.")
        return value

    def offer(self) -> tuple[str, Learned]:
        """The objects to choose from. A later learning may number them otherwise."""
        file = self._run.model.file
        self._offers[file.digest] = file.learned
        return file.digest, file.learned

    def shown(self, request: requests.OnPicture) -> tuple[Source, Segmentation]:
        """What an action starts from: what the page showed, even if the group has moved on."""
        source, found = self._run.sources[self.index(request.id)], self._found(request.id)[0]
        seen = None if source.marks.base else self._gallery.found(request.id, request.seen)[0]
        fitted = (self._classes.fitted(each) for each in (seen, found) if each)
        shape = self._easel.picture(source).shape
        return source, next(filter(None, fitted), Segmentation(shape, (), 0))

    def _point(self, gesture: requests.Gesture) -> Reading | None:
        source, shown = self.shown(gesture)
        fields = gesture.model_dump(include={"points", "radius", "box"})
        label, into, mark = self._classes.label_of(gesture.name), None, gesture.step
        if isinstance(gesture, requests.Frame):
            if gesture.box[2] > shown.shape[1] or gesture.box[3] > shown.shape[0]:
                raise UsageError("The box reaches beyond the picture.")
            fields["is_exclusive"] = not (self._classes.names or source.moment)
            if old := next((e for e in source.marks.edits if e.mark == gesture.replaces), None):
                label, into, mark = old.label or label, old.into, old.mark
        is_on = isinstance(gesture, requests.Frame) or gesture.label == OBJECT
        reading = self._easel.read(source, gesture, shown, label if is_on else None)
        if reading:
            into = into or reading.into or self._free_id(source, shown)
            fields |= {"label": label if is_on else None, "into": into, **reading.fields}
            self._edit(source, shown, tool=gesture.kind, mark=mark, **fields)
        return reading

    def _regroup(self, request: requests.Regroup) -> None:
        source, shown = self.shown(request)
        edit = Edit("relabel", request.step, instances=request.instances)
        if request.kind == "relabel":
            edit = replace(edit, label=self._classes.label_of(request.name))
        elif request.kind == "merge":
            edit = replace(edit, tool="merge")
        elif request.kind == "split" and request.points:
            crossed = shown.ids[drawn(request.points, 1, shown.shape)].tolist()
            most = max({*crossed} - {0}, key=crossed.count, default=0)
            edit = replace(edit, tool="split", instances=request.instances or (most,))
            edit = replace(edit, points=request.points, into=self._free_id(source, shown))
        elif request.kind == "split":
            raise UsageError("A split needs a line.")
        if set(applied(edit, shown.instances)) != set(shown.instances):
            self._edit(source, shown, **vars(edit))
        elif request.kind == "split":
            raise UsageError("To split an instance, draw a line right across it.")

    def _judge(self, verdict: requests.Verdict) -> None:
        source = self._run.sources[self.index(verdict.id)]
        marks = source.marks
        if verdict.kind == "clear" and marks:
            self._on(source, kind="clear")
        elif verdict.kind == "absent" and not marks.absent:
            nothing = Segmentation(self._easel.picture(source).shape, (), 1.0)
            self._on(source, **self._settled(nothing))
        elif verdict.kind == "accept" and not marks.is_settled:
            # A page has seen all of its own edits by the time that it sends a verdict.
            if marks.base and verdict.seen not in (None, self._found(verdict.id)[1]):
                raise Conflict("Another tab has just edited this picture. Look at it again.")
            if self._found(verdict.id)[0] is None:
                raise Conflict(f"{source.name} has no mask yet.")
            self._on(source, **self._settled(self.shown(verdict)[1]))

    def _accept_all(self, request: requests.AcceptAll) -> None:
        actions = []
        for index, seen in dict(request.pictures).items():
            source = self._run.sources[self.index(index)]
            found = self._gallery.found(index, seen)[0]
            found = self._found(index)[0] if source.marks.base else found
            if found and not source.marks.is_settled and (found := self._classes.fitted(found)):
                # The ledger knows the pixels' digest, which spares decoding every picture.
                entry = self._workspace.ledger.latest(layout.mask_name(source.name))
                teaches = bool(source.marks or source.moment)
                who = identify(source, entry.get("pixels"))
                actions.append({**self._settled(found), "teaches": teaches, **who})
        self._journal.record_all(actions)

    def _pick(self, request: requests.Pick) -> None:
        learned = self._offers.get(request.offer, self._run.model.file.learned)
        if request.number not in learned.ids:
            raise UsageError("There is no such object.")
        picked, pictures = landmark(learned, request.number), self._workspace.pictures
        if (marked := [source for source in pictures if source.marks]) and not request.clears:
            raise Conflict(f"The marks on {len(marked)} of the pictures are about another object.")
        self._journal.record_all([{"kind": "clear", **identify(source)} for source in marked])
        with self._gallery.lock:
            self._workspace.owners.attach(self._journal, marked)
            for index, source in enumerate(self._run.sources):
                if source in marked:
                    self._gallery.touch(index, changed=True)
        hold_pick(self._workspace, picked)

    def _free_id(self, source: Source, shown: Segmentation) -> int:
        """One that no instance gets when edits are erased."""
        marks = source.marks
        base = read_shown(self._journal.mask_path(marks.base)) if marks.base else shown
        taken = {each.id for each in (*base.instances, *shown.instances)}
        taken |= {each.into for each in marks.edits if each.label or each.tool == "split"}
        # In a clip, what is added to a frame is most likely an object that was lost there.
        frames = (self._gallery.found(n)[0] for n in range(len(self._run.sources)) if source.moment)
        tracked = {each.id for found in frames if found for each in found.instances}
        return min(tracked - taken, default=1 + max(taken, default=0))

    def _settled(self, found: Segmentation) -> dict[str, Any]:
        base = self._journal.keep_shown(found)
        return {"kind": "settle", "base": base, "absent": not found.present}

    def _edit(self, source: Source, shown: Segmentation, **fields: Any) -> None:
        base = source.marks.base or self._journal.keep_shown(shown)
        self._on(source, kind="edit", base=base, **fields)

    def _on(self, source: Source, **fields: Any) -> None:
        self._journal.record(**fields, **identify(source, self._easel.picture(source).pixel_digest))
