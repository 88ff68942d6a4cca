"""Puts eager ops into a log as they run. It keeps only the tensors that a trace may need."""

from __future__ import annotations

import functools
from contextlib import ExitStack
from typing import Any, Callable, Iterable, Sequence

from .... import sources
from ....lazy_modules import np, tf
from ....patching import replaced
from ....replay.trace import Value
from .. import internals, strategies
from . import functions, kinds, scopes, variables
from .backward import MarkedPass
from .graphs import MAX_CONSTANT, GraphReader
from .log import Log, Operand, Site
from .nodes import HandingOn, LoggedNode
from .scopes import Scope
from .variables import Snapshot, Variable

MAX_OPS = 200_000
# The arguments of ops that say how to compute, and are no data.
_SETTINGS = {"axis", "dim", "dimension", "reduction_indices", "perm", "paddings", "shift"}
_DATA_SOURCES = ("IteratorGetNext", "OptionalGetValue", "LookupTable")


class EagerLog:
    def __init__(self) -> None:
        self.log = Log()
        self.snapshot = Snapshot()
        self.snapshot.take_all()
        self._operands: dict[int, Operand] = {}
        """By the ids of the tensors."""
        self._from_weights: set[Value] = set()
        self._callback = ExitStack()

    @property
    def is_full(self) -> bool:
        return self.log.size >= MAX_OPS

    def listen(self) -> None:
        self._callback.enter_context(internals.op_callback(self._on_op))
        native = internals.module("pywrap_tfe", "pywrap_tensorflow")
        run = functools.partial(_reading_variables, native.TFE_Py_FastPathExecute)
        self._callback.enter_context(replaced(native, "TFE_Py_FastPathExecute", run))

    def close(self) -> None:
        self._callback.close()

    def before_call(self, inputs: Iterable[Any]) -> None:
        """A function may change any variable that it is given."""
        for variable in self.snapshot.take(inputs):
            self.log.restart(variable)

    def leave(self, scope: Scope) -> None:
        """Put values in the place of the tensors that a layer has taken and given."""
        arguments = [self._argument(it) for it in scope.arguments]
        scope.arguments = [it for it in arguments if it]
        scope.results = [it for it in map(self._hold, scope.results) if isinstance(it, Value)]

    def join(self, results: Iterable[Any], arguments: Iterable[Any]) -> None:
        """The gradient of these results goes straight to those arguments."""
        given = list(filter(None, map(self._argument, arguments)))
        for value in filter(None, map(self._argument, results)):
            old = value.node
            if isinstance(old, LoggedNode) and old.kind == "Identity":
                node = HandingOn("IdentityN", [*old.inputs, *given], [value])
                self.log.place(node, Site(old.scope, old.replica, old.source))

    def between_calls(self) -> list[Any]:
        held = self.log.held
        return [held[it] for it in held if it in self._from_weights and it.is_float]

    def add_pass(self, marked: MarkedPass) -> None:
        self.log.passes.append(marked.logged(self.log, marked.scope, self._hold))

    def _on_op(self, kind: Any, inputs: Any, attrs: Any, outputs: Any, *_: Any, **__: Any) -> None:
        if self.is_full or not tf.executing_eagerly():
            return
        kind, outputs = kind.decode() if isinstance(kind, bytes) else kind, outputs or ()
        if kind == "VarHandleOp" or kind.startswith(_DATA_SOURCES):
            return
        scope = scopes.thread.scope
        owner = scopes.owner(scope)
        operands = [self._input(it, kind, n, owner) for n, it in enumerate(inputs)]
        if kind == "AssignVariableOp" and operands[0] not in self.snapshot.values:
            self.before_call(inputs[:1])
            return
        source = None if owner else sources.caller()
        site = Site(scope, strategies.local_id(), lambda: source)
        callee, scopes.thread.callee = scopes.thread.callee, None
        if callee is not None and kind.startswith("__") and not owner:
            self._inline(callee, operands, outputs, site)
            return
        scopes.thread.callee = callee
        results = [_value("result", tensor) for tensor in outputs]
        settings = functools.partial(_attributes, attrs or ())
        found = self.log.add(kind, operands, results, settings, site, functions.eager(kind))
        is_from_weight = any(
            isinstance(it, Variable) or it in self._from_weights for it in operands
        )
        may_be_drawn = kinds.is_random(kind) or kinds.is_collective(kind) or kind == "Floor"
        for tensor, operand in zip(outputs, found):
            self._operands[tensor._id] = operand
            is_wanted = not owner or may_be_drawn or tensor.dtype == tf.bool
            if is_wanted and isinstance(operand, Value) and operand.node:
                self.log.held[operand] = tensor
            if (
                isinstance(operand, Value)
                and is_from_weight
                and not (owner and owner.kind != "layer")
            ):
                self._from_weights.add(operand)

    def _inline(self, callee: Any, operands: list[Operand], outputs: Any, site: Site) -> None:
        found = GraphReader(self.log, callee, site).call(operands, len(outputs))
        for tensor, (operand, shown) in zip(outputs, found):
            self._operands[tensor._id] = operand
            self.log.held.update((value, tensor) for value in shown if value.node)
            self._from_weights.update(shown[:1])

    def _input(self, tensor: Any, kind: str, index: int, owner: Scope | None) -> Operand:
        operand = self._operands.get(tensor._id) or variables.of_handle(tensor)
        if operand is None:
            operand = self._operands[tensor._id] = self._external(tensor, kind, index, owner)
        elif isinstance(operand, Variable):
            if not kinds.writes(kind):
                self.before_call([tensor])
        elif isinstance(operand.node, LoggedNode):
            is_backward = owner is not None and owner.kind == "backward"
            if kind == "AddN" if is_backward else scopes.owner(operand.node.scope) is not owner:
                self.log.held[operand] = tensor
        return operand

    def _external(self, tensor: Any, kind: str, index: int, owner: Scope | None) -> Value:
        """A tensor that no op of the step has made."""
        shape = tensor.shape.as_list()
        if np.prod(shape) > MAX_CONSTANT or _is_argument(tensor, owner):
            role = "input"
        elif owner:
            role = "constant"
        elif tensor.dtype.is_floating:
            role = "input" if shape else "number"
        else:
            role = "number" if _argument_name(kind, index) in _SETTINGS else "input"
        value = _value(role, tensor)
        self.log.held[value] = tensor
        return value

    def _argument(self, given: Any) -> Value | None:
        found = self._operands.get(given._id) if variables.is_eager(given) else None
        return found if isinstance(found, Value) else None

    def _hold(self, tensor: Any) -> Operand | None:
        if not variables.is_eager(tensor):
            return None
        operand = self._operands.get(tensor._id) or variables.of_handle(tensor)
        if operand is None:  # as the first gradient is
            operand = self._operands[tensor._id] = _value("constant", tensor)
        if isinstance(operand, Value) and operand.role != "state":
            self.log.held[operand] = tensor
        return operand


def _reading_variables(execute: Callable[..., Any], *arguments: Any) -> Any:
    """Native code would read a variable that an op is given, and tell no callback of it."""

    def read(item: Any) -> Any:
        if isinstance(item, (list, tuple)) and any(isinstance(it, tf.Variable) for it in item):
            return list(map(read, item))
        return tf.convert_to_tensor(item) if isinstance(item, tf.Variable) else item

    return execute(*map(read, arguments))


def _value(role: str, tensor: Any) -> Value:
    return Value(role, tensor.dtype.name, tensor._shape_tuple())


def _is_argument(tensor: Any, owner: Scope | None) -> bool:
    """Whether a layer was given this tensor, or the array that it has made it of."""
    return owner is not None and any(
        it is tensor
        or (isinstance(it, np.ndarray) and it.ndim and it.shape == tensor._shape_tuple())
        for it in owner.arguments
    )


def _argument_name(kind: str, index: int) -> str:
    if kind.startswith("__"):
        return ""
    arguments = kinds.definition_of(kind).input_arg
    return str(arguments[min(index, len(arguments) - 1)].name)


def _attributes(flat: Sequence[Any]) -> dict[str, Any]:
    return {key: value for key, value in zip(flat[::2], flat[1::2]) if value is not None}
