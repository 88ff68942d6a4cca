"""What a result was computed from: dumped tensors, weights, and the ops that were not dumped."""

from __future__ import annotations

import functools
import re
from typing import Any, Container, Hashable, Iterator, Mapping

from ...labels import Label, Op, Weight
from ..tensorflow.graph import ops
from ..tensorflow.graph.subgraph import in_order, reach
from . import api_calls, attributes

MAX_BETWEEN = 4
_HALF_TYPES = {"float16", "bfloat16"}
_PLUMBING = re.compile(
    r"(Ref)?(Identity|Switch|Merge|Enter|Exit|NextIteration)N?|LoopCond|Tensor(Array|List).*"
    r"|Stack(Push|Pop)?V2|Optional.*|StopGradient"
)


class OpLineage:
    def __init__(
        self, fed: Container[str], varying: Container[Any], weights: Mapping[Any, Weight]
    ) -> None:
        self._fed = fed
        self._varying = varying
        self._weights = weights
        self.keys: dict[str, Hashable] = {}
        """For the name of each tensor that is tapped so far, the key of its tap."""
        # Where backward ops are not dumped, each gradient leads through most of them.
        self._half = functools.lru_cache(maxsize=None)(_half)

    def describe(self, op: Any, label: Label) -> Label:
        dumped, hidden = self._trace(op)
        label = label._replace(
            inputs=dumped, half=next(filter(None, map(self._half, hidden)), None)
        )
        work = (each for each in hidden if each is not op and self._computes(each))
        if label.role == "gradient":
            return label if any(work) else label._replace(between=(), attributes=attributes.of(op))
        is_inside = {each: api_calls.is_inside(each, op) for each in work}
        inside = [each for each in is_inside if is_inside[each]]
        others = [each for each in is_inside if not is_inside[each]][-MAX_BETWEEN:]
        between = tuple(Op(ops.kind_of(o), ops.source_of(o), attributes.of(o)) for o in others)
        return label._replace(
            attributes={**attributes.of_call([*inside, op]), **api_calls.layer_settings(op)},
            weights=tuple(self._weights[each] for each in hidden if each in self._weights),
            between=None if any(map(ops.runs_function, [op, *inside])) else between,
        )

    def _trace(self, op: Any) -> tuple[tuple[Hashable, ...], list[Any]]:
        """The nearest dumped tensors behind an op, and the ops on the way from them."""
        keys = {}

        def beyond(current: Any) -> Iterator[Any]:
            for tensor in current.inputs if current.type not in ops.SHAPES else ():
                if tensor.name in self.keys:
                    keys[tensor.op._id, tensor.value_index] = self.keys[tensor.name]
                elif tensor.name not in self._fed:
                    yield tensor.op

        hidden = in_order(reach([op], beyond))
        return tuple(keys[place] for place in sorted(keys)), hidden

    def _computes(self, op: Any) -> bool:
        return (
            op in self._varying
            and op.type not in ops.SHAPES
            and not _PLUMBING.fullmatch(op.type)
            and not ops.variable_behind(op)
            and any(tensor.dtype.is_floating for tensor in op.outputs)
        )


def _half(op: Any) -> str | None:
    is_stored = op.type == "Const" or ops.is_input(op) or ops.variable_behind(op)
    if op.type in ops.SHAPES or is_stored or _PLUMBING.fullmatch(op.type):
        return None
    return min(ops.number_types(op) & _HALF_TYPES, default=None)
