"""Puts the ops of a graph into a log."""

from __future__ import annotations

import dataclasses
import functools
import numbers
from typing import Any, Iterable, Sequence

from ....lazy_modules import tf
from ....replay.trace import Value
from ..graph import ops
from . import exchanges, function_gradients, functions, kinds, scopes, variables
from .backward import MarkedPass, passes_of
from .log import Log, Operand, Pass, Site
from .nodes import OpNode
from .scopes import Scope
from .variables import Variable

#: A constant with more elements than this is taken for data.
MAX_CONSTANT = 8
_PLACEHOLDERS = ("Placeholder", "PlaceholderV2")
_PACKED = ("variant", "resource")  # A strategy takes each batch out of these in a branch.
_HANDING_ON = ("Identity", "StopGradient")


class GraphReader:
    """Reads one run of a graph."""

    def __init__(self, log: Log, graph: Any, site: Site | None = None) -> None:
        """`site` is that of the call, if the graph is a function's."""
        self._log = log
        self._graph = graph
        self._site = site
        self._operands: dict[str, Operand] = {}
        self._scopes: dict[Scope, Scope] = {}
        self.tensors: dict[Value, Any] = {}
        """The graph's tensor for each value that it computes or takes."""
        self.handles: dict[Variable, Any] = {}
        """The eager ones of the variables that it has captured."""

    def bind(self, tensor: Any, operand: Operand) -> None:
        self._operands[tensor.name] = operand

    def feed(self, tensor: Any) -> None:
        self.bind(tensor, self._value("input", tensor))

    def bind_captures(self, around: Sequence[GraphReader] = ()) -> None:
        """`around` have read the graphs of which this one is a branch."""
        for outer, inner in self._graph.captures:
            variable = variables.of_handle(_captured(outer))
            operand = variable or next(filter(None, (it.operand(outer) for it in around)), None)
            if operand:
                self.bind(inner, operand)
            if variable:
                self.handles[variable] = _captured(outer)

    def read(self, in_order: Iterable[Any]) -> None:
        for op in in_order:
            self._add(op)
        for marked, scope in self._scopes.items():
            scope.arguments, scope.results = map(self.known, (marked.arguments, marked.results))
        for exchange in exchanges.kept_on(self._graph):
            exchange.add_to(self._log, self.operand)
        self._log.passes += filter(None, map(self._pass, passes_of(self._graph)))

    def call(self, operands: Sequence[Operand], count: int) -> list[tuple[Operand, list[Value]]]:
        """Read a function. For each of its first results, also gives the values that it shows."""
        for tensor, operand in zip(self._graph.inputs, operands):
            self.bind(tensor, operand)
        self.read(functions.ops_of(self._graph))
        self._log.runs.setdefault(id(self._graph), []).append(self)
        self._note_gradients(operands)
        found = []
        for tensor in self._graph.outputs[:count]:
            chain = [self._operands[tensor.name]]
            while _hands_on(chain[-1]):
                chain.append(chain[-1].node.inputs[0])  # type: ignore[union-attr]
            found.append((chain[0], [it for it in chain if isinstance(it, Value)]))
        return found

    def _note_gradients(self, given: Sequence[Operand]) -> None:
        """A backward function is given tensors of the forward call that it belongs to."""
        pairs = function_gradients.of(self._graph)
        runs = self._log.runs.get(id(pairs[0][0].graph)) if pairs else None
        if runs and self._site:
            forward = max(reversed(runs), key=lambda run: len(run.tensors.keys() & given))
            found = self._log.inner_gradients.setdefault(scopes.owner(self._site.scope), {})
            for tensor, gradient in pairs:
                for value, total in zip(forward.known([tensor]), self.known([gradient])):
                    found[value] = total

    def _add(self, op: Any) -> None:
        for tensor, operand in zip(op.outputs, self._read(op)):
            if operand:
                self._operands.setdefault(tensor.name, operand)

    def _read(self, op: Any) -> Sequence[Operand | None]:
        if op.outputs and all(tensor.name in self._operands for tensor in op.outputs):
            return []
        if op.type in ops.VARIABLES:
            return [variables.of_op(op)]
        if op.type == "Const":
            return [self._constant(op)]
        operands = [self._operands.get(it.name) or self._value("input", it) for it in op.inputs]
        if op.type in _PLACEHOLDERS or ops.is_input(op) or _reads_other_state(op, operands):
            return [self._value("input", tensor) for tensor in op.outputs]
        if kinds.is_broadcast(op.type):  # It may replace a weight that the step has just updated.
            sent = zip(operands, op.inputs)
            self.tensors.update(it for it in sent if isinstance(it[0], Value) and it[0].node)  # type: ignore[misc]
        marked, replica, callee = scopes.of_op(op)
        name = "" if self._graph.building_function else op.name
        source = functools.partial(ops.source_of, op)
        site = Site(
            self._scope(marked), replica or (self._site.replica if self._site else 0), source, name
        )
        if is_inlined(callee, site):
            return self._inline(op, callee, operands, site)
        return self._logged(op, operands, site)

    def _logged(self, op: Any, operands: list[Operand], site: Site) -> Sequence[Operand]:
        results = [self._value("result", tensor) for tensor in op.outputs]
        definitions = functions.called_by(self._graph, op.node_def) if _calls(op) else None
        attrs = functools.partial(attributes_of, op)
        return self._log.add(op.type, operands, results, attrs, site, definitions)

    def _inline(self, op: Any, callee: Any, operands: list[Operand], site: Site) -> list[Operand]:
        found = GraphReader(self._log, callee, site).call(operands, len(op.outputs))
        for tensor, (_, shown) in zip(op.outputs, found):
            for value in shown:
                self.tensors.setdefault(value, tensor)
        return [operand for operand, _ in found]

    def _constant(self, op: Any) -> Value:
        [tensor] = op.outputs
        owner = scopes.owner(self._scope(scopes.of_op(op)[0]))
        is_data = not owner and (tensor.shape.num_elements() or 0) > MAX_CONSTANT
        is_number = not owner and tensor.shape.ndims == 0 and _takes_numbers(self._graph)
        value = self._value("input" if is_data else "number" if is_number else "constant", tensor)
        del self.tensors[value]
        self._log.held[value] = functools.lru_cache(1)(
            lambda: tf.make_ndarray(op.get_attr("value"))
        )
        return value

    def _value(self, role: str, tensor: Any) -> Value:
        name = tensor.op.name if role == "input" else ""
        value = Value(
            role, tensor.dtype.base_dtype.name, variables.static_shape(tensor.shape), name
        )
        self.tensors[value] = tensor
        return value

    def _scope(self, marked: Scope | None) -> Scope | None:
        """A function is traced once, and may be called in many scopes."""
        if marked is None or marked.graph is not self._graph:
            return self._site.scope if self._site else None
        if marked not in self._scopes:
            self._scopes[marked] = dataclasses.replace(marked, parent=self._scope(marked.parent))
        return self._scopes[marked]

    def known(self, tensors: Iterable[Any]) -> list[Value]:
        found = (self.operand(tensor) for tensor in tensors)
        return [operand for operand in found if isinstance(operand, Value)]

    def operand(self, tensor: Any) -> Operand | None:
        if variables.is_eager(tensor):
            return variables.of_handle(tensor)
        is_own = getattr(tensor, "graph", None) is self._graph and hasattr(tensor, "value_index")
        return self._operands.get(tensor.name) if is_own else None

    def _pass(self, marked: MarkedPass) -> Pass | None:
        scope = self._scopes.get(marked.scope)
        return marked.logged(self._log, scope, self.operand) if scope else None


def is_inlined(callee: Any, site: Site) -> bool:
    """Whether the ops of a function's graph go into the log in the place of its call."""
    owner = scopes.owner(site.scope)
    is_backward = owner and owner.kind == "backward" and function_gradients.of(callee)
    return callee is not None and bool(not owner or is_backward)


def _takes_numbers(graph: Any) -> bool:
    """Whether a function was traced for some Python numbers, such as those of one epoch."""
    arguments = tf.nest.flatten(getattr(graph, "structured_input_signature", None))
    return any(isinstance(it, numbers.Real) and not isinstance(it, bool) for it in arguments)


def _hands_on(operand: Operand) -> bool:
    node = operand.node if isinstance(operand, Value) else None
    if not isinstance(node, OpNode):
        return False
    return node.kind in _HANDING_ON or (node.kind == "Cast" and node.inputs[0].dtype == "bool")


def _captured(tensor: Any) -> Any:
    """A function in a function captures what the outer one has captured."""
    while not variables.is_eager(tensor) and tensor.dtype == tf.resource:
        outer = [it for it, inner in getattr(tensor.graph, "captures", ()) if inner is tensor]
        if not outer:
            break
        tensor = outer[0]
    return tensor


def _calls(op: Any) -> bool:
    return ops.runs_function(op) or op.graph._is_function(op.type)


def _reads_other_state(op: Any, operands: Sequence[Operand]) -> bool:
    """That of a table, a queue, a file or a packed batch, which is data."""
    if all(isinstance(it, Value) and (op.type == "If" or not it.is_float) for it in operands):
        packed = (it for it in operands if isinstance(it, Value) and it.role == "input")
        if any(it.dtype in _PACKED or op.type == "DeserializeSparse" for it in packed):
            return True
    is_own = kinds.is_random(op.type) or kinds.is_collective(op.type) or op.type in kinds.HOST
    if is_own or not op.op_def.is_stateful or _calls(op) or op.type == "CheckNumerics":
        return False
    return not any(
        isinstance(it, Variable) or (it.node and it.dtype == "resource") for it in operands
    )


def attributes_of(op: Any) -> dict[str, Any]:
    """As eager execution takes them."""
    if not hasattr(op, "_porter_attributes"):
        keys = (key for key in op.node_def.attr if key[0] != "_" or key.startswith("_read_only"))
        op._porter_attributes = {key: _plain(op.get_attr(key)) for key in keys}
    found: dict[str, Any] = op._porter_attributes
    return found


def _plain(value: Any) -> Any:
    if isinstance(value, list):
        return list(map(_plain, value))
    if hasattr(value, "unknown_rank"):
        return None if value.unknown_rank else [dim.size for dim in value.dim]
    if isinstance(value, tf.DType):
        return value.base_dtype.as_datatype_enum
    return value.name if hasattr(value, "attr") else value
