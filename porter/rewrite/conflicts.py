"""Choosing the fixes that can be made together."""

import ast
from collections.abc import Iterable, Sequence

from porter.rewrite.changes import Change, NewArgument, OldArgument, Replacement, changed_node
from porter.rewrite.edits import Edit
from porter.rewrite.resolver import EditResolver, ResolvedEdit
from porter.rewrite.text import TOO_DEEP, CannotRewrite
from porter.rewrite.tree_index import TreeIndex
from porter.source.document import Script


class FixSelection:
    """Takes the fixes that have not failed in turn, each unless it conflicts with one it has."""

    def __init__(
        self, script: Script, fixes: Sequence[Sequence[Edit]], failed: dict[int, str]
    ) -> None:
        self.index = TreeIndex(script)
        self.chosen: dict[int, list[Change]] = {}
        self.failed = dict(failed)
        self._resolver = EditResolver(self.index, (edit for edits in fixes for edit in edits))
        self._claims = _Claims(self.index)
        self._resolved: dict[Edit, ResolvedEdit] = {}
        for number, edits in enumerate(fixes):
            try:
                if number not in failed:
                    self._take(number, edits)
            except CannotRewrite as error:
                self.failed[number] = str(error)
            except RecursionError:
                self.failed[number] = TOO_DEEP

    def changes(self, numbers: Iterable[int]) -> list[Change]:
        """The changes of some chosen fixes, each once, and with no import made twice."""
        changes = dict.fromkeys(change for number in numbers for change in self.chosen[number])
        return self._resolver.speller.imports.without_repeats(list(changes))

    def _take(self, number: int, edits: Sequence[Edit]) -> None:
        fresh: dict[str, str] = {}
        for edit in filter(self._resolved.__contains__, edits):
            for hole, name in self._resolved[edit].fresh.items():
                if fresh.setdefault(hole, name) != name:
                    return
        resolved = {e: self._resolved.get(e) or self._resolver.resolve(e, fresh) for e in edits}
        changes = [change for each in resolved.values() for change in each.changes]
        own = _Claims(self.index)
        for change in changes:
            if own.conflicts(change):
                raise CannotRewrite("the fix's own edits overlap")
            own.add(change)
        if any(map(self._claims.conflicts, changes)):
            return
        for change in changes:
            self._claims.add(change)
        self._resolved.update(resolved)
        self._resolver.taken.update(fresh.values())
        self.chosen[number] = changes


class _Claims:
    """The parts of a tree that changes have claimed."""

    def __init__(self, index: TreeIndex) -> None:
        self._holders = index.holders
        self._slots: dict[object, Change] = {}
        self._closed: set[ast.AST] = set()
        self._holding_changes: set[ast.AST] = set()

    def conflicts(self, change: Change) -> bool:
        if _slot(change) in self._slots:
            return self._slots[_slot(change)] != change
        node = changed_node(change)
        is_in_closed = not self._closed.isdisjoint(self._holders(node))
        return is_in_closed or (_closes(change) and node in self._holding_changes)

    def add(self, change: Change) -> None:
        self._slots[_slot(change)] = change
        self._holding_changes.update(self._holders(changed_node(change)))
        if _closes(change):
            self._closed.add(changed_node(change))


def _slot(change: Change) -> object:
    """What only one change can fill: a node's place, or an argument of a call."""
    return change[:-1] if isinstance(change, Replacement | NewArgument) else change


def _closes(change: Change) -> bool:
    """Whether no other change can be made in the node."""
    is_replaced = isinstance(change, Replacement) and not change.code.wraps
    return is_replaced or isinstance(change, OldArgument)
