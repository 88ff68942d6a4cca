"""Sees where a pass over the data begins, if a script initializes its iterator for each."""

from __future__ import annotations

import re
import weakref
from typing import Any, Iterable

from ..tensorflow.graph import ops
from ..tensorflow.graph.subgraph import Subgraph, ancestors

_MAY_REPEAT = re.compile(r".*(Repeat|Generator).*Dataset.*")
_restarted: weakref.WeakKeyDictionary[Any, dict[Any, Any]] = weakref.WeakKeyDictionary()


def note_restarts(session: Any, targets: Iterable[Any]) -> None:
    for target in targets:
        if not hasattr(target, "_porter_restarts"):  # This is asked in every call.
            parts = target.control_inputs if target.type == "NoOp" else [target]
            target._porter_restarts = [op for op in parts if op.type == "MakeIterator"]
        for op in target._porter_restarts:
            dataset, iterator = op.inputs
            _restarted.setdefault(session, {})[iterator.op] = dataset.op


def begins(session: Any, step: Subgraph) -> bool:
    """Whether a step reads the start of a dataset that holds a single pass."""
    restarted = _restarted.get(session)
    if not restarted:
        return False
    datasets = [restarted.pop(op) for op in list(restarted) if op in step.ops]
    kinds = (kind for op in ancestors(datasets) for kind in ops.types_within(op))
    return bool(datasets) and not any(map(_MAY_REPEAT.fullmatch, kinds))
