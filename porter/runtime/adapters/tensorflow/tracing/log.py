"""The ops of a step in the order in which they ran. Each write gives a variable a new value."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any, Callable, Mapping, NamedTuple, Sequence, Union

from ....replay.trace import Value
from . import execution, kinds
from .inner_masks import Mask
from .nodes import Densified, LoggedNode, OpNode
from .scopes import Scope
from .variables import Variable

#: What a tensor stands for.
Operand = Union[Value, Variable]


class Site(NamedTuple):
    """Where an op was made."""

    scope: Scope | None
    replica: int
    source: Callable[[], Any]
    name: str = ""


@dataclass(eq=False)
class Pass:
    """A backward pass to some variables."""

    losses: list[Value]
    gradients: dict[Value, Value] = field(default_factory=dict)
    of_weights: dict[Variable, Value] = field(default_factory=dict)


class Log:
    def __init__(self) -> None:
        self.size = 0
        self.last: LoggedNode | None = None
        self.passes: list[Pass] = []
        self.inner_gradients: dict[Scope | None, dict[Value, Value]] = {}
        """Those within functions, for each backward pass that is under way."""
        self.runs: dict[int, list[Any]] = {}
        """The reader of each call of a function, by the id of its graph."""
        self.before: dict[Variable, Value] = {}
        self.latest: dict[Variable, Value] = {}
        self.writers: dict[Variable, list[LoggedNode]] = {}
        self.variables: dict[Value, Variable] = {}
        """For each value that a variable has had."""
        self.overwritten: set[Variable] = set()
        """Those that have got another rank's value since. That is no part of the step."""
        self.held: dict[Value, Any] = {}
        """For each value that is within reach: a tensor, an array, or a function that gives one."""
        self.masks: dict[Value, tuple[Mask, Value]] = {}
        """Those that were drawn inside functions, each with the result that holds it."""

    def read(self, operand: Operand) -> Value:
        if isinstance(operand, Value):
            return operand
        if operand not in self.latest:
            self.restart(operand)
        return self.latest[operand]

    def restart(self, variable: Variable) -> None:
        """What has written it so far was only its initializer."""
        value = Value("state", variable.dtype, variable.shape, variable.name)
        self.before[variable] = self.latest[variable] = value
        self.variables[value] = variable
        self.writers.pop(variable, None)

    def add(
        self,
        kind: str,
        operands: Sequence[Operand],
        results: Sequence[Value],
        attrs: Callable[[], Mapping[str, Any]],
        site: Site,
        definitions: dict[str, Any] | None = None,
    ) -> list[Operand]:
        """Add an op that takes variables as handles. Gives what its results stand for."""
        variables = {n: it for n, it in enumerate(operands) if isinstance(it, Variable)}
        if variables and kind in ("ReadVariableOp", "Identity"):
            return [operands[0] if kind == "Identity" else self.read(operands[0])]
        inputs = list(map(self.read, operands))
        written = _written(kind, variables, attrs, definitions or {})
        changed = [variables[index] for index in written]
        new = [Value("result", it.dtype, it.shape, it.name) for it in changed]
        if kind == "AssignVariableOp" and changed and _is_broadcast(*inputs):
            self.overwritten.update(changed)
            return []
        if kind == "AssignVariableOp" and changed:  # The old value does not matter.
            types = {"T": execution.enum(changed[0].dtype)}
            kind, inputs, attrs, variables, written = "Identity", inputs[1:], types.copy, {}, []
        node = OpNode(kind, inputs, [*results, *new], variables, written, definitions or {})
        node.attrs = attrs
        for draw, mask, holder in node.take_masks():
            self.place(draw, site)
            self.masks[draw.outputs[0]] = mask, holder
        self.place(node, site)
        self.write(node, dict(zip(changed, new)))
        return list(results)

    def write(self, node: LoggedNode, values: Mapping[Variable, Value]) -> None:
        for variable, value in values.items():
            self.latest[variable], self.variables[value] = value, variable
            self.writers.setdefault(variable, []).append(node)

    def place(self, node: LoggedNode, site: Site) -> None:
        self.size += 1
        node.position, self.last = self.size, node
        node.scope, node.replica, node.source, node.name = site

    def densified(self, variable: Variable, values: Value, indices: Value, scope: Scope) -> Value:
        whole = Value("result", values.dtype, variable.shape)
        self.place(Densified(values, indices, whole), Site(scope, 0, lambda: None))
        return whole


def _is_broadcast(old: Value, new: Value) -> bool:
    return new.node is not None and kinds.is_broadcast(new.node.kind) and old in new.node.inputs


def _written(
    kind: str,
    variables: Mapping[int, Variable],
    attrs: Callable[[], Mapping[str, Any]],
    definitions: Mapping[str, Any],
) -> list[int]:
    if not variables:
        return []
    within = (node.op for definition in definitions.values() for node in definition.node_def)
    if not (kinds.writes(kind) or any(map(kinds.writes, within))):
        return []
    unchanged = attrs().get("_read_only_resource_inputs", ())
    return [index for index in variables if index not in unchanged]
