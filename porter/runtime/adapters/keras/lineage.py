"""Which dumped tensors a tensor was computed from, and what ran in between."""

from __future__ import annotations

from typing import Any, Hashable, Iterable, NamedTuple

from ...labels import Label, Op
from ...lazy_modules import tf
from ...sources import Source, source_of
from ..tensorflow.graph.ops import SHAPES, runs_function
from ..tensorflow.graph.subgraph import in_order
from . import layers, op_history

MAX_BETWEEN = 8
HALVES = ("float16", "bfloat16")
_PLUMBING = ("Identity", "IdentityN", "Switch", "Merge", "Enter", "Exit", "EnsureShape")
# These round nothing, whatever their type.
_MOVES = (
    *_PLUMBING,
    *("Reshape", "ExpandDims", "Squeeze", "Transpose", "StridedSlice", "Slice", "ConcatV2", "Pack"),
    *("Placeholder", "PlaceholderWithDefault", "IteratorGetNext", "OptionalGetValue", "Const"),
)


class Ancestry(NamedTuple):
    inputs: tuple[Any, ...]
    """The keys of the nearest dumped tensors: all of them, or none."""
    ops: list[Any]
    """All that ran after them, in order."""
    on_data: list[Any]
    """Those among the ops that computed from the inputs."""


class LayerLineage:
    def __init__(self, is_whole: bool = False, entry: Source | None = None) -> None:
        self.history = op_history.OpHistory()
        self._is_whole = is_whole
        """Whether all of the step is seen, so that nothing else can stem from a dumped tensor."""
        self._entry = entry and entry[:2]
        """The line that had Keras build the step, which says nothing about any one op."""
        self._producers: dict[int, tuple[Hashable, Any]] = {}
        self._sources: dict[Any, Source | None] = {}

    def __len__(self) -> int:
        return len(self._producers)

    def __contains__(self, tensor: object) -> bool:
        return id(self.history.value_of(tensor)) in self._producers

    def add(self, key: Hashable, tensors: Iterable[Any]) -> None:
        for value in map(self.history.keep, tensors):
            self._producers[id(value)] = key, value

    def locate(self, result: Any, source: Source | None) -> None:
        """Give their line to the ops of a function that a functional model has just replayed."""
        for op in self._origin(result).ops:
            self._sources.setdefault(op, source)

    def of_layer(self, layer: Any, arguments: Any, outputs: Any, has_children: bool) -> Label:
        """The facts about a layer's result. Its `inputs` are the keys that were given to `add`."""
        inside = self._origin(outputs)
        origin = inside if has_children else self._origin(arguments)
        half = _half(inside.ops) or _half(origin.ops)
        if not has_children and layers.compute_dtype(layer) in HALVES:
            half = layers.compute_dtype(layer)
        label = Label("", "output", source=source_of(layer), op=type(layer).__name__, half=half)
        label = label._replace(attributes=layers.attributes_of(layer))
        return self._linked(label, origin.inputs, origin.on_data)

    def of_loss(self, loss: Any, is_located: bool = True) -> Label:
        """The same for a loss. It is located at the last line of the script that computes it."""
        origin = self._origin(loss)
        lines = filter(None, map(self._source_of, reversed(origin.on_data or origin.ops)))
        source = next(lines, None) if is_located else None
        earlier = [op for op in origin.on_data if self._source_of(op) not in (None, source)]
        label = Label("", "loss", source=source, half=_half(origin.ops))
        return self._linked(label, origin.inputs, earlier)

    def _linked(self, label: Label, inputs: tuple[Any, ...], ops: list[Any]) -> Label:
        shown = [op for op in ops if op.type not in _PLUMBING and not op_history.is_conversion(op)]
        between = (
            Op(op.type, self._source_of(op), op_history.attributes_of(op))
            for op in shown[:MAX_BETWEEN]
        )
        return label._replace(inputs=inputs, between=tuple(between)) if inputs else label

    def _source_of(self, op: Any) -> Source | None:
        source = op_history.source_of(op)
        return source if source and source[:2] != self._entry else self._sources.get(op)

    def _origin(self, structure: Any) -> Ancestry:
        arrays = filter(op_history.is_array, tf.nest.flatten(structure))
        tensors = [*tensors_in(structure), *arrays]
        pending = [self.history.value_of(tensor) for tensor in tensors][::-1]
        keys, ops, is_known = [], set(), True
        while pending:
            value = pending.pop()
            op = value.op
            if id(value) in self._producers:
                keys.append(self._producers[id(value)][0])
            elif op is None or op.type == "Placeholder":
                is_data = value.dtype.is_floating and value.shape.ndims != 0
                is_known &= self._is_whole or not is_data
            elif op not in ops and op.type not in SHAPES:
                ops.add(op)
                is_known &= not (runs_function(op) or op.type.startswith("__"))
                pending += list(op.inputs)[::-1]
        inputs, ordered = tuple(dict.fromkeys(keys)) if is_known else (), in_order(ops)
        return Ancestry(inputs, ordered, self._on_data(ordered))

    def _on_data(self, ops: list[Any]) -> list[Any]:
        found: dict[Any, None] = {}
        for op in ops:
            if any(id(value) in self._producers or value.op in found for value in op.inputs):
                found[op] = None
        return list(found)


def tensors_in(structure: Any) -> list[Any]:
    """The tensors that hold data. A sparse or ragged one gives its components."""
    tensors = []
    for item in tf.nest.flatten(structure):
        if isinstance(item, (tf.SparseTensor, tf.RaggedTensor)):
            tensors += tf.nest.flatten(item, expand_composites=True)
        elif isinstance(item, tf.Tensor) and item.dtype.is_numpy_compatible:
            tensors.append(item)
    return tensors


def _half(ops: list[Any]) -> str | None:
    names = (value.dtype.name for op in ops if op.type not in _MOVES for value in op.outputs)
    return next((name for name in names if name in HALVES), None)
