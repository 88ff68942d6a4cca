"""TensorFlow's ops, as functions of their inputs."""

from __future__ import annotations

import functools
import inspect
import operator
from typing import Any, Callable, Mapping, Sequence

from .... import arrays
from ....lazy_modules import np, tf
from ....replay.rounding import Rounding
from ....replay.trace import Node, Value
from ....sources import Source
from . import execution, functions, kinds
from .interpreter import Interpreter
from .scopes import Scope
from .variables import Variable

_TENSORS = execution.EagerTensors()


class LoggedNode(Node):
    """One with its place in a log."""

    position = 0
    scope: Scope | None = None
    replica = 0
    name = ""
    """That of the op, in a graph for a session."""
    attrs: Callable[[], Mapping[str, Any]] = staticmethod(dict)
    source: Callable[[], Source | None] = staticmethod(lambda: None)


class OpNode(LoggedNode):
    def __init__(
        self,
        kind: str,
        inputs: Sequence[Value],
        outputs: Sequence[Value],
        variables: Mapping[int, Variable],
        written: Sequence[int],
        definitions: dict[str, Any],
    ) -> None:
        """`variables` are the inputs that it takes as handles. The new values of those that are
        `written` are its last outputs. `definitions` are the functions that it calls.
        """
        super().__init__(kind, inputs, outputs)
        self._variables = variables
        self._written = written
        self.definitions = definitions
        within = [kind, *(node.op for it in definitions.values() for node in it.node_def)]
        self.products = kinds.products(within)
        self.is_exact = kinds.is_exact(kind)
        self._interpreter = Interpreter(definitions)
        self._is_interpreted = self._interpreter.takes(kind)
        self.is_drawn = not self._is_interpreted and any(map(kinds.is_drawn, within))

    def run(self, inputs: Sequence[Any], rounding: Rounding | None) -> Sequence[Any]:
        if self._is_interpreted:
            return self._with_variables(inputs, rounding)
        return super().run(inputs, rounding)

    def compute(self, inputs: Sequence[Any]) -> Sequence[Any]:
        if kinds.distribution(self.kind) == "uniform":
            return [self._evenly_spread(inputs)]
        return self._with_variables(inputs, None)

    def _with_variables(self, inputs: Sequence[Any], rounding: Rounding | None) -> list[Any]:
        given = list(inputs)
        for index, variable in self._variables.items():
            given[index] = variable.holding(inputs[index])
        count = len(self.outputs) - len(self._written)
        attrs = {key: value for key, value in self.attrs().items() if key[0] != "_"}
        if self._is_interpreted:
            results = self._interpreter.run(self.kind, given, attrs, rounding)[:count]
        else:
            functions.register(self.definitions)
            results = execution.execute(self.kind, given, attrs, count)
        changed = (execution.read(given[n], self._variables[n].dtype) for n in self._written)
        return [*results, *changed]

    def code(self, inputs: Sequence[str], outputs: Sequence[str]) -> list[str]:
        lines, given = [], list(inputs)
        for index in self._variables:
            lines.append(f"variable_{index} = tf.Variable({inputs[index]})")
            given[index] = f"variable_{index}.handle"
        count = len(outputs) - len(self._written)
        call = _raw_op(self.kind, given, self.attrs())
        lines.append(f"[{', '.join(outputs[:count])}] = tf.nest.flatten({call})" if count else call)
        changed = zip(outputs[count:], self._written)
        return [*lines, *(f"{name} = variable_{index}.read_value()" for name, index in changed)]

    def _evenly_spread(self, inputs: Sequence[Any]) -> Any:
        """In the place of random numbers, so that a mask of them has just the expected share."""
        shape = _TENSORS.array(inputs[2 if self.kind.startswith("Stateful") else 0])
        count = int(np.prod(shape))
        values = (np.arange(count) + 0.5) / max(count, 1)
        return _TENSORS.tensor(values.reshape(shape), self.outputs[0].dtype)


class HandingOn(LoggedNode):
    """Gives its first input. It stands for `tf.custom_gradient`, whose arguments are the others."""

    is_exact = True

    def compute(self, inputs: Sequence[Any]) -> Sequence[Any]:
        return inputs[:1]

    def code(self, inputs: Sequence[str], outputs: Sequence[str]) -> list[str]:
        return [f"{outputs[0]} = {inputs[0]}"]


class HostNode(LoggedNode):
    """A value that no op of the step holds. The side that records computes it with NumPy too."""

    def on_host(self, inputs: Sequence[Any]) -> Any:
        raise NotImplementedError

    def compute(self, inputs: Sequence[Any]) -> Sequence[Any]:
        result = self.on_host(list(map(_TENSORS.array, inputs)))
        return [_TENSORS.tensor(result, self.outputs[0].dtype)]


class Sum(HostNode):
    def __init__(self, parts: Sequence[Value], total: Value) -> None:
        super().__init__("AddN", parts, [total])

    def on_host(self, inputs: Sequence[Any]) -> Any:
        with np.errstate(all="ignore"):
            return functools.reduce(operator.add, inputs)

    def code(self, inputs: Sequence[str], outputs: Sequence[str]) -> list[str]:
        return [f"{outputs[0]} = tf.add_n([{', '.join(inputs)}])"]


class Densified(HostNode):
    """The sparse gradient of a weight, as a whole array."""

    def __init__(self, values: Value, indices: Value, whole: Value) -> None:
        super().__init__("UnsortedSegmentSum", [values, indices], [whole])
        self._shape: Any = whole.shape

    def on_host(self, inputs: Sequence[Any]) -> Any:
        return arrays.dense(inputs[0], inputs[1], self._shape)

    def code(self, inputs: Sequence[str], outputs: Sequence[str]) -> list[str]:
        return [
            f"{outputs[0]} = tf.math.unsorted_segment_sum({', '.join(inputs)}, {self._shape[0]})"
        ]


def _raw_op(kind: str, inputs: Sequence[str], attrs: Mapping[str, Any]) -> str:
    """The call of `tf.raw_ops`, which infers the attributes that describe its inputs."""
    definition, rest, arguments = kinds.definition_of(kind), list(inputs), {}
    inferred: set[str] = set()
    for argument in definition.input_arg:
        inferred.update((argument.number_attr, argument.type_attr, argument.type_list_attr))
        listed = argument.number_attr or argument.type_list_attr
        count = attrs[listed] if argument.number_attr else len(attrs[listed]) if listed else 1
        taken, rest = ", ".join(rest[:count]), rest[count:]
        arguments[argument.name] = f"[{taken}]" if listed else taken
    for setting in definition.attr:
        if setting.name not in inferred and attrs.get(setting.name) is not None:
            value = attrs[setting.name]
            text = f'"{tf.as_dtype(value).name}"' if setting.type == "type" else repr(value)
            arguments[setting.name] = text
    # Python renames a few arguments, as `reduction_indices` to `axis`, and keeps their order.
    parameters = inspect.signature(getattr(tf.raw_ops, kind)).parameters
    known = {*arguments, *(setting.name for setting in definition.attr)}
    new_names = (name for name in parameters if name not in known)
    names = [name if name in parameters else next(new_names, name) for name in arguments]
    return f"tf.raw_ops.{kind}({', '.join(map('='.join, zip(names, arguments.values())))})"
