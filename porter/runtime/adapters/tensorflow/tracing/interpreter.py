"""Runs a loop, a branch or a function op by op, so that each op in it can be rounded."""

from __future__ import annotations

import functools
from typing import Any, Iterator, Mapping, NamedTuple, Sequence

from ....lazy_modules import tf
from ....replay.dataflow import Cone
from ....replay.rounding import Rounding
from ....replay.trace import Node, Value
from ....replay.trial import UnpinnedError
from . import execution, functions, kinds

_TENSORS = execution.EagerTensors()
_SILENCED = ("NoOp", "Assert", "PrintV2")
_HANDING_ON = ("Identity", "IdentityN", "StopGradient")


class _Body(NamedTuple):
    arguments: list[Value]
    constants: dict[Value, Any]
    cone: Cone


class Interpreter:
    def __init__(self, definitions: dict[str, Any]) -> None:
        self.definitions = definitions
        self._bodies: dict[str, _Body] = {}

    def takes(self, kind: str) -> bool:
        """Other ops that call functions, such as those of datasets, run as a whole."""
        return kind in self.definitions or (bool(self.definitions) and kinds.is_control_flow(kind))

    def run(
        self, kind: str, inputs: Sequence[Any], attrs: Mapping[str, Any], rounding: Rounding | None
    ) -> Sequence[Any]:
        call = functools.partial(self._call, rounding=rounding)
        if kind in self.definitions:
            return call(kind, inputs)
        if kind.endswith("While"):
            while _is_true(call(attrs["cond"], inputs)[0]):
                inputs = call(attrs["body"], inputs)
            return inputs
        if kind.endswith("If"):
            return call(attrs["then_branch" if _is_true(inputs[0]) else "else_branch"], inputs[1:])
        if kind.endswith("Case"):
            index, branches = int(_TENSORS.array(inputs[0])), attrs["branches"]
            return call(branches[index if 0 <= index < len(branches) else -1], inputs[1:])
        return call(attrs["f"], inputs)

    def _call(self, name: str, inputs: Sequence[Any], rounding: Rounding | None) -> list[Any]:
        if name not in self._bodies:
            self._bodies[name] = self._parse(self.definitions[name])
        arguments, constants, cone = self._bodies[name]
        return cone.run({**constants, **dict(zip(arguments, inputs))}.__getitem__, rounding)

    def _parse(self, definition: Any) -> _Body:
        signature = definition.signature
        values = {it.name: _value(it.type) for it in signature.input_arg}
        arguments, constants = list(values.values()), {}
        nodes: list[Node] = []
        for node in functions.nodes_of(definition):
            inputs = [values[name] for name in node.input if name[0] != "^"]
            attrs = functions.attributes(node)
            found = dict(self._outputs(node, attrs))
            if node.op == "Const":
                [constant] = found.values()
                constants[constant] = _TENSORS.tensor(
                    tf.make_ndarray(attrs["value"]), constant.dtype
                )
            elif node.op in _HANDING_ON:
                found = dict(zip(found, inputs))
            elif node.op not in _SILENCED:
                nodes.append(_InnerOp(node.op, inputs, list(found.values()), attrs, self))
            values.update(found)
        results = [values[definition.ret[it.name]] for it in signature.output_arg]
        return _Body(arguments, constants, Cone(results, nodes, [*arguments, *constants]))

    def _outputs(self, node: Any, attrs: Mapping[str, Any]) -> Iterator[tuple[str, Value]]:
        """With the names by which other nodes read them."""
        callee = self.definitions.get(node.op)
        for it in (callee.signature if callee else kinds.definition_of(node.op)).output_arg:
            if it.type_list_attr:
                types = attrs[it.type_list_attr]
            else:
                types = [attrs.get(it.type_attr, it.type)] * attrs.get(it.number_attr, 1)
            for index, dtype in enumerate(types):
                yield f"{node.name}:{it.name}:{index}", _value(dtype)


class _InnerOp(Node):
    def __init__(
        self,
        kind: str,
        inputs: Sequence[Value],
        outputs: Sequence[Value],
        attrs: Mapping[str, Any],
        interpreter: Interpreter,
    ) -> None:
        super().__init__(kind, inputs, outputs)
        self._attrs = attrs
        self._interpreter = interpreter
        self._is_call = interpreter.takes(kind)
        self.products = kinds.products([kind])
        self.is_exact = kinds.is_exact(kind) or not any(it.is_float for it in (*inputs, *outputs))
        self.is_drawn = kinds.is_drawn(kind)

    def run(self, inputs: Sequence[Any], rounding: Rounding | None) -> Sequence[Any]:
        if self._is_call:
            return self._interpreter.run(self.kind, inputs, self._attrs, rounding)
        if self.is_drawn:
            raise UnpinnedError(
                f"{self.kind} runs inside a loop, a branch or a tf.function, from which the "
                "recording could not take its result"
            )
        return super().run(inputs, rounding)

    def compute(self, inputs: Sequence[Any]) -> Sequence[Any]:
        if kinds.takes_function(self.kind):
            functions.register(self._interpreter.definitions)
        results: Sequence[Any] = execution.execute(
            self.kind, inputs, self._attrs, len(self.outputs)
        )
        return results


def _value(dtype: int) -> Value:
    return Value("result", tf.as_dtype(dtype).name)


def _is_true(tensor: Any) -> bool:
    array = _TENSORS.array(tensor)
    return bool(array.size if array.ndim else array)
