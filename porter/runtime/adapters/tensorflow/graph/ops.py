"""What single ops of a graph are."""

from __future__ import annotations

import re
from typing import Any, Iterable, Iterator

from .... import sources
from ....lazy_modules import np, tf
from ....sources import Source

VARIABLES = frozenset({"Variable", "VariableV2", "VarHandleOp"})
READS = frozenset({"ReadVariableOp", "ResourceGather", "ResourceGatherNd", "VariableShape"})
SWITCHES = ("Switch", "RefSwitch")
MERGES = ("Merge", "RefMerge")
# Their results do not depend on the values of their inputs.
SHAPES = frozenset({"Shape", "ShapeN", "Size", "Rank", "VariableShape", "ZerosLike", "OnesLike"})
_ALIASES = re.compile(r"ReadVariableOp|(Ref)?(Identity|Enter|Switch)")
_INPUTS = re.compile(r"(Iterator)?GetNext(Sync)?|QueueDequeue.*|(Map)?Unstage|OptionalGetValue")
_RANDOM = re.compile(r".*(Random|TruncatedNormal|Multinomial|DropOutGenMask).*")
_APPLIES = re.compile(r"(Resource)?(Sparse)?Apply[A-Z].*|.*Apply\w*Assign")
_ASSIGNS = re.compile(r"Assign.*|(Resource)?(Scatter(Nd)?[A-Z][a-z]{2,}|StridedSliceAssign)")
_CALLS = frozenset({"If", "Case", "While", "StatefulPartitionedCall"})
_DROPOUT = re.compile(r"drop_?out", re.IGNORECASE)


def last_id(graph: Any) -> int:
    """Ops that are created from now on get higher ones."""
    return int(max((op._id for op in graph.get_operations()), default=0))


def kept_on(graph: Any, name: str) -> list[Any]:
    """A list that the graph itself holds, for what refers to its ops and would keep it alive."""
    found: list[Any] = getattr(graph, name, [])
    setattr(graph, name, found)
    return found


def variable_behind(op: Any) -> Any:
    """The variable's op, if this one is it or only hands on its value."""
    while _ALIASES.fullmatch(op.type):
        op = op.inputs[0].op
    return op if op.type in VARIABLES else None


def is_input(op: Any) -> bool:
    return bool(_INPUTS.fullmatch(op.type))


def is_random(op: Any) -> bool:
    return is_random_type(op.type)


def is_random_type(kind: str) -> bool:
    return bool(_RANDOM.fullmatch(kind)) and "Queue" not in kind


def is_pure(op: Any) -> bool:
    """Whether running an op that the script did not ask for leaves no trace and cannot block."""
    if op.type in VARIABLES or op.type in READS:
        return True
    return not (op.op_def.is_stateful or op.type in ("Placeholder", "PlaceholderV2") or written(op))


def is_repeatable(op: Any) -> bool:
    """Whether an op of a step may run once more. A check that held in the step holds again."""
    return is_pure(op) or op.type == "Assert"


def applies(op: Any) -> bool:
    """Whether an op is an optimizer's kernel, or calls a function that holds one."""
    return any(_APPLIES.fullmatch(kind) for kind in types_within(op))


def written(op: Any) -> list[Any]:
    """The variables that an op may change, without an optimizer kernel's slots."""
    if op.type in _CALLS:
        writes = any(_APPLIES.fullmatch(k) or _ASSIGNS.fullmatch(k) for k in types_within(op))
        handles = [item for item in op.inputs if writes and item.dtype.name == "resource"]
    else:
        writes = bool(_APPLIES.fullmatch(op.type) or _ASSIGNS.fullmatch(op.type))
        handles = list(op.inputs)[:1] if writes else []
    return list(filter(None, (variable_behind(handle.op) for handle in handles)))


def argument(op: Any, *names: str) -> Any:
    """The input that the op's definition calls by one of these names, or None."""
    return next((t for arg, t in zip(op.op_def.input_arg, op.inputs) if arg.name in names), None)


def constant(tensor: Any) -> Any:
    """A constant's array. TensorFlow's own `constant_value` would forbid feeding the tensor."""
    if tensor is None or tensor.op.type != "Const" or (tensor.shape.num_elements() or 0) > 8:
        return None
    return tf.make_ndarray(tensor.op.get_attr("value"))


def holds_data(tensor: Any) -> bool:
    """Whether a result is made of numbers that mean something, unlike a kernel's work space."""
    op, dtype = tensor.op, tensor.dtype
    if dtype._is_ref_dtype or not (
        dtype.is_floating or dtype.is_integer or dtype.is_bool or dtype.is_complex
    ):
        return False
    if op.type.startswith(("FusedBatchNorm", "CudnnRNN")):
        return bool(
            tensor.value_index < (1 if re.fullmatch(r"FusedBatchNorm(V.)?", op.type) else 3)
        )
    return len(op.outputs) == 1 or bool(tensor.consumers())


def kind_of(op: Any) -> str:
    """An op's type. Dropout is several plain ops, and known only by their scope."""
    return "Dropout" if _DROPOUT.search(f"{op.name} {op.type}") else str(op.type)


def source_of(op: Any) -> Source | None:
    """The line that created an op, or for a backward op the one that it differentiates."""
    while op._original_op is not None:
        op = op._original_op
    return sources.choose(Source(frame[0], frame[1]) for frame in reversed(op.traceback or ()))


def fed_tensors(feeds: Any) -> list[Any]:
    """The keys of a session's feeds, which TensorFlow 2 wraps."""
    return [key.deref() if hasattr(key, "deref") else key for key in feeds]


def feeds_by_name(feeds: Any) -> dict[str, Any]:
    return {tensor.name: value for tensor, value in zip(fed_tensors(feeds), feeds.values())}


def with_feeds(feeds: Any, more: Iterable[tuple[Any, Any]]) -> dict[Any, Any]:
    merged = dict(feeds)
    for tensor, value in more:
        key = tensor.ref() if hasattr(tensor, "ref") else tensor
        merged[key] = np.asarray(value, tensor.dtype.as_numpy_dtype)
    return merged


def called(graph: Any, node: Any) -> Iterator[Any]:
    """The definitions of the functions that a node names."""
    for value in node.attr.values():
        for named in (value.func, *value.list.func):
            function = graph._get_function(named.name) if named.name else None
            if function is not None:
                yield definition_of(function)


def definition_of(function: Any) -> Any:
    return getattr(function, "cached_definition", None) or function.definition


def runs_function(op: Any) -> bool:
    return bool(op.type.endswith(("If", "Case", "While", "PartitionedCall")))


def types_within(op: Any) -> Iterator[str]:
    yield op.type
    if op.type in _CALLS or "Dataset" in op.type:
        yield from (node.op for node in _called_nodes(op.graph, op.node_def))


def number_types(op: Any) -> set[str]:
    """The types of an op's results, and those in which the functions that it calls compute."""
    found = {tensor.dtype.base_dtype.name for tensor in op.outputs}
    if runs_function(op):
        nodes = _called_nodes(op.graph, op.node_def)
        codes = {node.attr[key].type for node in nodes for key in ("T", "DstT") if key in node.attr}
        found.update(tf.as_dtype(code).name for code in codes if code)
    return found


def _called_nodes(graph: Any, node: Any) -> Iterator[Any]:
    for definition in called(graph, node):
        for inner in definition.node_def:
            yield inner
            yield from _called_nodes(graph, inner)
