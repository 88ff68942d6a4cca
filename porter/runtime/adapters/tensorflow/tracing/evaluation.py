"""Tells a step's eager ops from those of an evaluation or a rollout, of which there is no end."""

from __future__ import annotations

from typing import Any, Callable, Sequence

from ....replay.trace import Value
from . import kinds, scopes
from .graphs import GraphReader
from .log import Log, Operand
from .variables import Variable

_ATTRIBUTE = "_porter_written"


class Evaluation:
    """It begins with a layer, a product or a function that no tape and no gradient leads to."""

    def __init__(self, log: Log, is_training: Callable[[], bool]) -> None:
        """`is_training` says whether the running code is surely a part of a step."""
        self._log = log
        self._is_training = is_training
        self._of_training: set[Operand | None] = set()
        self._is_under_way = False
        self._is_last_of_training = False

    def has(self, kind: str, operands: Sequence[Operand | None]) -> bool:
        """Whether the op that has just run is a part of one."""
        scope = scopes.thread.scope
        owner = scopes.owner(scope)
        self._is_last_of_training = (
            self._is_training()
            or (owner is not None and owner.kind != "layer")
            or not self._of_training.isdisjoint(operands)
        )
        if self._is_last_of_training or (not scope and self._is_update(kind, operands)):
            self._is_under_way = False
        elif scope or kind.startswith("__") or kinds.products([kind]):
            self._is_under_way = True
        return self._is_under_way

    def note_results(self, results: Sequence[Operand]) -> None:
        """Those of the last op, if it was logged. Any code may read an updated weight."""
        if self._is_last_of_training:
            values = (it for it in results if isinstance(it, Value))
            self._of_training.update(it for it in values if it not in self._log.variables)

    def hand_on(self, operands: Sequence[Value], results: Sequence[Value]) -> None:
        """Those of ops that were out of sight."""
        if not self._of_training.isdisjoint(operands):
            self._of_training.update(results)

    def _is_update(self, kind: str, operands: Sequence[Operand | None]) -> bool:
        return kinds.writes(kind) and any(operands[0] in it.of_weights for it in self._log.passes)


def written_by(kind: str, operands: Sequence[Operand | None], callee: Any) -> list[Variable]:
    """The variables that an op changes, or the function with this graph."""
    given = tuple(it if isinstance(it, Variable) else None for it in operands)
    if callee is None:
        return list(filter(None, given)) if kinds.writes(kind) else []
    known: dict[Any, list[Variable]] = getattr(callee, _ATTRIBUTE, {})
    setattr(callee, _ATTRIBUTE, known)
    if given not in known:
        log = Log()
        inputs = [it or Value("input", of.dtype.name) for it, of in zip(given, callee.inputs)]
        GraphReader(log, callee).call(inputs, 0)
        known[given] = list(log.writers)
    return known[given]
