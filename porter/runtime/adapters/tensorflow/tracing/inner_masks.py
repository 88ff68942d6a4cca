"""Finds the dropout masks that a loop, a branch or a function keeps for its gradient.

TensorFlow adds each of them to the op's results: in a list if a loop has drawn it, and in an
optional if a branch has. A recording holds all elements of such a mask in one row.
"""

from __future__ import annotations

from collections import Counter
from typing import Any, Iterator, Mapping, NamedTuple, Tuple

from ....lazy_modules import tf
from ..graph import ops
from . import functions, kinds

#: The names of a function and of a node in it.
Position = Tuple[str, str]
_LIST, _OPTIONAL = "TensorListPushBack", "OptionalFromValue"


class Mask(NamedTuple):
    numbers: Position
    """The op that draws."""
    threshold: Position
    dtype: Any = "bool"
    containers: tuple[str, ...] = ()
    """The ops that have wrapped it, outermost first."""

    def flattened(self, kept: Any) -> Any:
        """Its elements, given the tensor that holds them."""
        if not self.containers:
            return tf.reshape(tf.cast(kept, tf.bool), [-1])
        inner = self._replace(containers=self.containers[1:])
        dtype = tf.variant if inner.containers else self.dtype
        if self.containers[0] == _OPTIONAL:
            settings = {"output_types": [dtype], "output_shapes": [tf.TensorShape(None)]}
            return tf.cond(
                tf.raw_ops.OptionalHasValue(optional=kept),
                lambda: inner.flattened(tf.raw_ops.OptionalGetValue(optional=kept, **settings)[0]),
                lambda: tf.zeros([0], tf.bool),
            )

        def add(index: Any, rows: Any) -> Any:
            settings = {"element_shape": -1, "element_dtype": dtype}
            item = tf.raw_ops.TensorListGetItem(input_handle=kept, index=index, **settings)
            return index + 1, rows.write(index + 1, inner.flattened(item))

        count = tf.raw_ops.TensorListLength(input_handle=kept)
        rows = tf.TensorArray(tf.bool, count + 1, infer_shape=False, element_shape=[None])
        start = 0, rows.write(0, tf.zeros([0], tf.bool))
        return tf.while_loop(lambda index, _: index < count, add, start)[1].concat()


def find(kind: str, attrs: Mapping[str, Any], definitions: Mapping[str, Any]) -> dict[int, Mask]:
    """By the number of the op's result. It is empty unless they are all that the op draws."""
    drawn: list[Position] = []
    kept = {mask.numbers: (n, mask) for n, mask in _of_call(kind, attrs, definitions, drawn)}
    return dict(kept.values()) if sorted(kept) == sorted(drawn) else {}


def _of_call(
    kind: str, attrs: Mapping[str, Any], definitions: Mapping[str, Any], drawn: list[Position]
) -> Iterator[tuple[int, Mask]]:
    container = (
        _LIST if kind.endswith("While") else _OPTIONAL if kind.endswith(("If", "Case")) else None
    )
    for name in functions.callees(kind, attrs):
        for number, mask in _of_function(name, definitions, drawn):
            if container is None or mask.containers[:1] == (container,):
                yield number, mask


def _of_function(
    name: str, definitions: Mapping[str, Any], drawn: list[Position]
) -> Iterator[tuple[int, Mask]]:
    definition = definitions[name]
    nodes = functions.nodes_of(definition)
    reading = (node for node in nodes if node.op not in (*ops.SHAPES, _OPTIONAL))
    readers = Counter(_result(tensor) for node in reading for tensor in node.input)
    numbers: dict[tuple[str, int], Position] = {}
    masks: dict[tuple[str, int], Mask] = {}
    fixed: dict[str, Any] = {}  # The nodes that only constants and shapes lead to
    for node in nodes:
        inputs, first = [_result(it) for it in node.input if it[0] != "^"], (node.name, 0)
        origin = next((numbers[it] for it in inputs if it in numbers and readers[it] == 1), None)
        mask = next((masks[it] for it in inputs if it in masks), None)
        if kinds.is_drawn(node.op):
            drawn.append((name, node.name))
            if kinds.distribution(node.op) == "uniform":
                numbers[first] = name, node.name
        elif node.op in definitions or kinds.is_control_flow(node.op):
            found = _of_call(node.op, functions.attributes(node), definitions, drawn)
            masks.update(((node.name, number), it) for number, it in found)
        elif origin and node.op in kinds.BEFORE_THRESHOLD:
            numbers[first] = origin
        elif origin and node.op in kinds.COMPARISONS:
            masks[first] = Mask(origin, (name, node.name))
        elif mask and node.op in (_LIST, _OPTIONAL):
            masks[first] = mask._replace(containers=(node.op, *mask.containers))
        elif mask and node.op in ("Identity", "Cast"):
            masks[first] = mask._replace(dtype=functions.attributes(node).get("DstT", mask.dtype))
        elif mask and _scales(node, [fixed.get(it) for it, _ in inputs]):
            masks[first] = mask._replace(dtype=node.attr["T"].type)
        elif node.op in ops.SHAPES or all(it in fixed for it, _ in inputs):
            fixed[node.name] = node
    for number, result in enumerate(definition.signature.output_arg):
        if _result(definition.ret[result.name]) in masks:
            yield number, masks[_result(definition.ret[result.name])]


def _scales(node: Any, fixed: list[Any]) -> bool:
    """Whether it puts constants where a mask is set. Keras 2's cells apply dropout to ones."""
    if node.op == "Mul":
        return any(fixed)
    if not (node.op.startswith("Select") and all(fixed[1:])):
        return False
    return fixed[2].op == "Const" and not tf.make_ndarray(fixed[2].attr["value"].tensor).any()


def _result(tensor: str) -> tuple[str, int]:
    """The node's name, and the number of its result. It is -1 for an argument."""
    node, *rest = tensor.split(":")
    return node, int(rest[-1]) if rest else -1
