"""Whose step is whose. A page undoes its own steps, and those of pages that have been closed."""

from coseg.workspace.journal import Journal, Step


class History:
    def __init__(self, journal: Journal) -> None:
        self._journal = journal
        self._is_open: dict[str, bool] = {}

    def greet(self, tab: str) -> None:
        self._is_open.setdefault(tab, bool(tab))

    def leave(self, tab: str) -> None:
        self._is_open[tab] = False

    def to_undo(self, tab: str) -> Step | None:
        return next(reversed(self._own(self._journal.steps, tab)), None)

    def to_redo(self, tab: str) -> Step | None:
        last = max((step.taken for step in self._own(self._journal.steps, tab)), default=0)
        undone = self._own(self._journal.undone, tab)
        return undone[-1] if undone and undone[-1].revision > last else None

    def _own(self, steps: dict[str, Step], tab: str) -> list[Step]:
        return [s for s in list(steps.values()) if s.tab == tab or not self._is_open.get(s.tab)]
