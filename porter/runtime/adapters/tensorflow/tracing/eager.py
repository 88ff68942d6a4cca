"""Puts eager ops into a log as they run. It keeps only the tensors that a trace may need."""

from __future__ import annotations

import functools
from contextlib import contextmanager
from typing import Any, Callable, Iterable, Iterator, Sequence

from .... import sources
from ....lazy_modules import np, tf
from ....replay.dataflow import cone
from ....replay.trace import Value
from .. import strategies
from . import evaluation, externals, functions, kinds, scopes, variables
from .backward import MarkedPass
from .evaluation import Evaluation
from .exchanges import Exchange
from .execution import EagerTensors
from .graphs import GraphReader, is_inlined
from .log import Log, Operand, Site
from .nodes import HandingOn, LoggedNode
from .scopes import Scope
from .variables import Snapshot, Variable

MAX_OPS = 200_000
_DATA_SOURCES = ("IteratorGetNext", "OptionalGetValue", "LookupTable")


class EagerLog:
    def __init__(self, is_training: Callable[[], bool]) -> None:
        """`is_training` says whether the running code is surely a part of the step."""
        self.log = Log()
        self.snapshot = Snapshot()
        self.snapshot.take_all()
        self.failure: str | None = None
        """Why it holds only a part of the step."""
        self._is_training = is_training
        self._layer_results: list[Value] = []
        self._operands: dict[int, Operand] = {}
        """By the ids of the tensors, which count up."""
        self._first_id = EagerTensors().tensor(np.zeros(()), "float32")._id
        self._from_weights: set[Value] = set()
        self._unread: dict[Variable, Any] = {}
        """The values that an evaluation has written, and that no logged op has read since."""
        self._evaluation = Evaluation(self.log, is_training)

    @contextmanager
    def guarded(self) -> Iterator[None]:
        """The training goes on, whatever goes wrong in here."""
        try:
            yield
        except Exception as error:
            self.failure = self.failure or f"porter could not trace it: {error!r}"

    def read_new(self, inputs: Iterable[Any]) -> None:
        """Read the variables that are new. A function may change any that it is given."""
        for variable in self.snapshot.take(inputs):
            self.log.restart(variable)

    def leave(self, scope: Scope) -> None:
        """Put values in the place of the tensors that a layer has taken and given."""
        arguments = [self._argument(it) for it in scope.arguments]
        scope.arguments = [it for it in arguments if it]
        results = (self._hold(it) for it in scope.results if self._argument(it))
        scope.results = [it for it in results if isinstance(it, Value)]
        if self._is_training() and not scopes.owner(scope.parent):
            self._layer_results += (it for it in scope.results if it.node)

    def apart_from_losses(self) -> list[Value]:
        """What layers have given under a tape, and may have reached a loss by way of NumPy."""
        losses = (loss for found in self.log.passes for loss in found.losses)
        before = set(cone(losses).nodes)
        return [value for value in self._layer_results if value.node not in before]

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
        found = (held[it] for it in held if it in self._from_weights and it.is_float)
        return list(filter(variables.is_eager, found))

    def add_pass(self, marked: MarkedPass) -> None:
        self.log.passes.append(marked.logged(self.log, marked.scope, self._hold))

    def add_exchange(self, exchange: Exchange) -> None:
        """Its ops may have run on other threads."""
        sent = [it for it in map(self._hold, exchange.sent) if isinstance(it, Value)]
        received = [_value("result", tensor) for tensor in exchange.received]
        for tensor, value in zip(exchange.received, received):
            self._operands[tensor._id], self.log.held[value] = value, tensor
        if not self._from_weights.isdisjoint(sent):
            self._from_weights.update(received)
        self._evaluation.hand_on(sent, received)
        source = sources.caller()
        site = Site(scopes.thread.scope, strategies.local_id(), lambda: source)
        self.log.place(exchange.node(sent, received), site)

    def on_op(self, kind: Any, inputs: Any, attrs: Any, outputs: Any) -> None:
        kind = kind.decode() if isinstance(kind, bytes) else kind
        if self.failure or kind == "VarHandleOp" or kind.startswith(_DATA_SOURCES):
            return
        with self.guarded():
            callee = scopes.thread.callee if kind.startswith("__") else None
            known = list(map(self._known, inputs))
            if self._evaluation.has(kind, known):
                self._read_again(evaluation.written_by(kind, known, callee))
            else:
                self._evaluation.note_results(self._add(kind, inputs, attrs, outputs or (), callee))
        if self.log.size >= MAX_OPS:
            self.failure = f"it has more than {MAX_OPS:,} ops"

    def _read_again(self, written: Iterable[Variable]) -> None:
        """What an op outside the step has left in a variable is data."""
        for variable in filter(self.snapshot.values.__contains__, written):
            if variable in self.log.latest:
                self.log.held.pop(self._unread.pop(variable, None), None)
                value = Value("input", variable.dtype, variable.shape, variable.name)
                self.log.latest[variable] = self._unread[variable] = value
                self.log.held[value] = self.snapshot.now(variable)
            else:
                self.snapshot.values[variable] = self.snapshot.now(variable)

    def _add(
        self, kind: str, inputs: Any, attrs: Any, outputs: Any, callee: Any
    ) -> Sequence[Operand]:
        scope = scopes.thread.scope
        owner = scopes.owner(scope)
        operands = [self._input(it, kind, n, owner) for n, it in enumerate(inputs)]
        if kind == "AssignVariableOp" and operands[0] not in self.snapshot.values:
            self.read_new(inputs[:1])
            return []
        source = None if owner else sources.caller()
        site = Site(scope, strategies.local_id(), lambda: source)
        if is_inlined(callee, site):
            return self._inline(callee, operands, outputs, site)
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
        return found

    def _inline(
        self, callee: Any, operands: list[Operand], outputs: Any, site: Site
    ) -> list[Operand]:
        found = GraphReader(self.log, callee, site).call(operands, len(outputs))
        for tensor, (operand, shown) in zip(outputs, found):
            self._operands[tensor._id] = operand
            self.log.held.update((value, tensor) for value in shown if value.node)
            self._from_weights.update(() if scopes.owner(site.scope) else shown[:1])
        return [operand for operand, _ in found]

    def _input(self, tensor: Any, kind: str, index: int, owner: Scope | None) -> Operand:
        operand = self._known(tensor)
        if operand is None:
            role = externals.role_of(tensor, kind, index, owner, tensor._id < self._first_id)
            operand = self._operands[tensor._id] = _value(role, tensor)
            self.log.held[operand] = tensor
        elif isinstance(operand, Variable):
            self._unread.pop(operand, None)
            if not kinds.writes(kind):
                self.read_new([tensor])
        elif isinstance(operand.node, LoggedNode):
            is_backward = owner is not None and owner.kind == "backward"
            if kind == "AddN" if is_backward else scopes.owner(operand.node.scope) is not owner:
                self.log.held[operand] = tensor
        return operand

    def _known(self, tensor: Any) -> Operand | None:
        """TensorFlow 1 uses a handle before anything shows that it is a variable's."""
        operand = self._operands.get(tensor._id)
        is_unsure = operand is None or (isinstance(operand, Value) and operand.dtype == "resource")
        return (is_unsure and variables.of_handle(tensor)) or operand

    def _argument(self, given: Any) -> Value | None:
        found = self._operands.get(given._id) if variables.is_eager(given) else None
        return found if isinstance(found, Value) else None

    def _hold(self, tensor: Any) -> Operand | None:
        if not variables.is_eager(tensor):
            return None
        operand = self._known(tensor)
        if operand is None:  # as the first gradient is
            operand = self._operands[tensor._id] = _value("constant", tensor)
        if isinstance(operand, Value) and operand.role != "state":
            self.log.held[operand] = tensor
        return operand


def _value(role: str, tensor: Any) -> Value:
    return Value(role, tensor.dtype.name, tensor._shape_tuple())


def _attributes(flat: Sequence[Any]) -> dict[str, Any]:
    return {key: value for key, value in zip(flat[::2], flat[1::2]) if value is not None}
