"""TensorFlow's ops, as functions of their inputs."""

from __future__ import annotations

import functools
import operator
from typing import Any, Callable, Mapping, Sequence

from .... import arrays
from ....lazy_modules import np
from ....replay.rounding import Rounding
from ....replay.trace import Node, Value
from ....replay.trial import UnpinnedError
from ....sources import Source
from ..graph import ops
from . import execution, functions, inner_masks, kinds, raw_ops
from .inner_masks import Mask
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
        self.reads_shapes = kind in ops.SHAPES
        self._interpreter = Interpreter(definitions)
        self._is_interpreted = self._interpreter.takes(kind)
        self._draws = any(map(kinds.is_drawn, within))
        self.is_drawn = self._draws and not self._is_interpreted
        self.operand_count = len(inputs)
        """Its other inputs are the masks that its functions draw."""

    def take_masks(self) -> list[tuple[InnerMask, Mask, Value]]:
        """Make inputs of those masks. Gives each one's node, and the result that holds it."""
        if not (self._draws and self._is_interpreted):
            return []
        found = inner_masks.find(self.kind, self.attrs(), self.definitions)
        self._interpreter.masks = list(found.values())
        nodes = [InnerMask(self, n, Value("result", "bool", (None,))) for n in range(len(found))]
        self.inputs += (node.outputs[0] for node in nodes)
        return [(node, mask, self.outputs[n]) for node, (n, mask) in zip(nodes, found.items())]

    def run(self, inputs: Sequence[Any], rounding: Rounding | None) -> Sequence[Any]:
        if not self._is_interpreted:
            return super().run(inputs, rounding)
        rows = list(map(_TENSORS.array, inputs[self.operand_count :]))

        def recorded(number: int, mask: Any) -> Any:
            taken, rows[number] = np.split(rows[number], [int(np.prod(tuple(mask.shape)))])
            return _TENSORS.tensor(taken.reshape(tuple(mask.shape)), "bool")

        self._interpreter.on_mask = recorded
        results = self._with_variables(inputs, rounding)
        if any(row.size for row in rows):
            raise UnpinnedError("its dropout masks do not have the size of the recorded ones")
        return results

    def expected_mask(self, inputs: Sequence[Any], wanted: int) -> Any:
        rows = [np.zeros(0, bool)]

        def note(number: int, mask: Any) -> Any:
            rows.extend([_TENSORS.array(mask).ravel()] if number == wanted else [])
            return mask

        self._interpreter.on_mask = note
        self._with_variables(inputs, None)
        return np.concatenate(rows)

    def compute(self, inputs: Sequence[Any]) -> Sequence[Any]:
        if kinds.distribution(self.kind) == "uniform":
            return [execution.evenly_spread(self.kind, inputs, self.outputs[0].dtype)]
        return (
            self.run(inputs, None) if self._is_interpreted else self._with_variables(inputs, None)
        )

    def code(self, inputs: Sequence[str], outputs: Sequence[str]) -> list[str]:
        given, masks = list(inputs[: self.operand_count]), inputs[self.operand_count :]
        lines = [f"mask{number} = iter(array({name}))" for number, name in enumerate(masks)]
        for index in self._variables:
            lines.append(f"variable{index} = tf.Variable({inputs[index]})")
            given[index] = f"variable{index}.handle"
        count = len(outputs) - len(self._written)
        write = self._interpreter.code if self._is_interpreted else raw_ops.code
        lines += write(self.kind, given, outputs[:count], self.attrs())
        changed = zip(outputs[count:], self._written)
        return [*lines, *(f"{name} = variable{index}.read_value()" for name, index in changed)]

    def _with_variables(self, inputs: Sequence[Any], rounding: Rounding | None) -> list[Any]:
        given = list(inputs[: self.operand_count])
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


class InnerMask(LoggedNode):
    """All that one dropout inside an op's functions draws."""

    is_drawn = True

    def __init__(self, op: OpNode, number: int, row: Value) -> None:
        super().__init__(kinds.MASK, op.inputs[: op.operand_count], [row])
        self._op = op
        self._number = number

    def compute(self, inputs: Sequence[Any]) -> Sequence[Any]:
        return [_TENSORS.tensor(self._op.expected_mask(inputs, self._number), "bool")]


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
