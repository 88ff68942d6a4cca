"""The conditions of a graph that are settings, such as `training`, and are known before a run."""

from __future__ import annotations

import operator
from typing import Any, Callable, Container, Mapping

from ....lazy_modules import np
from . import ops
from .subgraph import Subgraph, in_order

_HANDING_ON = ("Identity", "PlaceholderWithDefault", "ReadVariableOp", "Squeeze", "Switch")
_LOGIC: dict[str, Callable[..., Any]] = {
    "LogicalAnd": operator.and_,
    "LogicalOr": operator.or_,
    "LogicalNot": operator.not_,
    "Equal": operator.eq,
    "NotEqual": operator.ne,
}
# Integers that are compared in this way count steps, so the result changes as training goes on.
_ON_FLOATS: dict[str, Callable[..., Any]] = {
    "Less": operator.lt,
    "LessEqual": operator.le,
    "Greater": operator.gt,
    "GreaterEqual": operator.ge,
}


class Predicates:
    def __init__(self, region: Subgraph, written: Container[Any]) -> None:
        self._fed = region.fed
        self._written = written
        self._known: dict[str, bool] = {}
        self.flags: list[Any] = []
        """The ops of the boolean variables that they read."""
        switches = (op for op in in_order(region.ops) if op.type in ops.SWITCHES)
        found = {op.inputs[1].name: op.inputs[1] for op in switches}
        self._tensors = list(filter(self._is_setting, found.values()))

    def sides(self, values: Mapping[str, Any]) -> dict[str, bool]:
        """The value of each by its name, given those of the feeds and the flags."""
        return {tensor.name: bool(self._value(tensor, values)) for tensor in self._tensors}

    def settings(self, sides: Mapping[str, bool]) -> dict[str, bool]:
        """Those that the script has made, unlike their copies in each branch, by their ops."""
        ops_made = (it.op for it in self._tensors if it.op.type not in ("Const", "Switch"))
        found = (op for op in ops_made if op.type != "Identity" or ops.variable_behind(op))
        return {op.name: sides[f"{op.name}:0"] for op in found if len(op.outputs) == 1}

    def _is_setting(self, tensor: Any) -> bool:
        if tensor.name not in self._known:
            self._known[tensor.name] = self._is_made_of_settings(tensor)
        return self._known[tensor.name]

    def _is_made_of_settings(self, tensor: Any) -> bool:
        op = tensor.op
        if tensor.shape.ndims and tensor.shape.num_elements() != 1:
            return False
        if tensor.name in self._fed or op.type == "Const":
            return True
        if op.type in ops.VARIABLES:
            is_flag = op.get_attr("dtype").is_bool and op not in self._written
            self.flags += [op] * is_flag
            return bool(is_flag)
        is_simple = op.type in (*_HANDING_ON, *_LOGIC, "Cast") or (
            op.type in _ON_FLOATS and op.inputs[0].dtype.is_floating
        )
        return is_simple and all(map(self._is_setting, op.inputs))

    def _value(self, tensor: Any, values: Mapping[str, Any]) -> Any:
        op = tensor.op
        if tensor.name in values or op.type == "Const":
            array = values[tensor.name] if tensor.name in values else ops.constant(tensor)
            value = np.asarray(array).item()
            return value.encode() if isinstance(value, str) else value
        operands = [self._value(it, values) for it in op.inputs]
        if op.type == "Cast":
            return tensor.dtype.as_numpy_dtype(operands[0])
        function = _LOGIC.get(op.type) or _ON_FLOATS.get(op.type)
        return function(*operands) if function else operands[0]
