"""The values that scalars of a graph, such as a learning rate, have in a step."""

from __future__ import annotations

import numbers
import operator
from contextlib import suppress
from typing import Any, Callable, Mapping

from . import ops
from .region import Region
from .subgraph import Subgraph

_MAX_DEPTH = 12
_ARITHMETIC: dict[str, Callable[..., float]] = {
    "Add": operator.add,
    "AddV2": operator.add,
    "Sub": operator.sub,
    "Mul": operator.mul,
    "RealDiv": operator.truediv,
    "Div": operator.truediv,
    "Reciprocal": lambda value: 1 / value,
    "OnesLike": lambda _: 1.0,
}
_PASSES = ("Identity", "Switch", "RefSwitch", "Enter", "RefEnter", "Squeeze", "ReadVariableOp")


class Scalars:
    """Finds the tensors to fetch. What cannot be fetched, as in a branch, is worked out here."""

    def __init__(self, graph: Any, run: Subgraph) -> None:
        self._graph = graph
        self._run = run
        self.before: dict[str, Any] = {}
        """To be fetched in a call of their own, before the step."""
        self.during: dict[str, Any] = {}

    def want(self, tensor: Any, depth: int = _MAX_DEPTH) -> None:
        tensor = _resolved(tensor)
        if depth and _is_scalar(tensor) and not self._takes(tensor):
            for operand in _operands(tensor.op):
                self.want(operand, depth - 1)

    def _takes(self, tensor: Any) -> bool:
        run, op = self._run, tensor.op
        if op.graph is not self._graph or op.type == "Const":
            return False
        if tensor.name in {*run.fed, *self.before, *self.during}:
            return True
        needed = Region([op], run)
        if not needed.fetchable(tensor):
            return False
        # The read of a variable may share its buffer, which the step may change.
        if op in run.ops and not ops.variable_behind(op):
            self.during[tensor.name] = tensor
        elif needed.is_repeatable():
            self.before[tensor.name] = tensor
        else:
            return False
        return True


def _is_scalar(tensor: Any) -> bool:
    if not hasattr(tensor, "graph"):
        return False
    is_number = tensor.dtype.is_floating or tensor.dtype.is_integer or tensor.dtype.is_bool
    return bool(is_number and (not tensor.shape.ndims or tensor.shape.num_elements() == 1))


def value_of(
    tensor: Any,
    values: Mapping[str, Any],
    otherwise: Callable[[Any], float | None] = lambda _: None,
    depth: int = _MAX_DEPTH,
) -> float | None:
    """A tensor's value, or a number's, given those of some tensors by their names."""
    tensor = _resolved(tensor)
    if not _is_scalar(tensor):
        return float(tensor) if isinstance(tensor, numbers.Real) else None
    value = None if tensor.graph.building_function else values.get(tensor.name)
    if value is None:
        value = ops.constant(tensor)
    if value is not None:
        return float(value.item()) if value.size == 1 else None
    operands = _operands(tensor.op) if depth else []
    parts = [value_of(operand, values, otherwise, depth - 1) for operand in operands]
    if parts and None not in parts:
        with suppress(ArithmeticError):
            return _ARITHMETIC.get(tensor.op.type, float)(*parts)
    return otherwise(tensor)


def _operands(op: Any) -> list[Any]:
    if op.type in _ARITHMETIC:
        return list(op.inputs)
    is_widened = op.type == "Cast" and op.outputs[0].dtype.is_floating
    return [op.inputs[0]] if op.type in _PASSES or is_widened else []


def _resolved(tensor: Any) -> Any:
    """The tensor behind a function's capture, a variable or a variable's handle."""
    if not hasattr(tensor, "graph"):
        return tensor
    graph = tensor.graph
    if not hasattr(type(tensor), "value_index"):  # Asking a mirrored variable would create an op.
        with suppress(AttributeError, KeyError, ValueError):
            return _resolved(graph.get_tensor_by_name(tensor.name))
        return None
    for inner, outer in zip(*(getattr(graph, f"{s}ternal_captures", ()) for s in ("in", "ex"))):
        if inner is tensor:
            return _resolved(outer)
    if tensor.dtype.name == "resource" and tensor.op.type in _PASSES:
        return _resolved(tensor.op.inputs[0])
    if tensor.op.type == "VarHandleOp":
        with suppress(KeyError):
            return graph.get_tensor_by_name(f"{tensor.op.name}/Read/ReadVariableOp:0")
    return tensor
