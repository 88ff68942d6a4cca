"""Runs a loop, a branch or a function op by op, so that each op in it can be rounded."""

from __future__ import annotations

from typing import Any, Callable, Iterator, Mapping, NamedTuple, Sequence

from ....lazy_modules import tf
from ....replay.dataflow import Cone
from ....replay.listing import Listing
from ....replay.rounding import Rounding
from ....replay.trace import Node, Value
from ....replay.trial import UnpinnedError
from . import execution, functions, kinds, raw_ops
from .inner_masks import Mask, Position

_TENSORS = execution.EagerTensors()
_SILENCED = ("NoOp", "Assert", "PrintV2")


class _Body(NamedTuple):
    arguments: list[Value]
    constants: dict[Value, Any]
    cone: Cone


class Interpreter:
    def __init__(self, definitions: dict[str, Any]) -> None:
        self.definitions = definitions
        self.masks: Sequence[Mask] = ()
        self.on_mask: Callable[[int, Any], Any] = lambda _, mask: mask
        """Takes the number of a mask, and a mask of evenly spread numbers. Gives the one to use."""
        self._bodies: dict[str, _Body] = {}

    def takes(self, kind: str) -> bool:
        """Other ops that call functions, such as those of datasets, run as a whole."""
        return kind in self.definitions or (bool(self.definitions) and kinds.is_control_flow(kind))

    def run(
        self, kind: str, inputs: Sequence[Any], attrs: Mapping[str, Any], rounding: Rounding | None
    ) -> Sequence[Any]:
        names = functions.callees(kind, attrs)
        if kind.endswith("While"):
            while _is_true(self._call(names[0], inputs, rounding)[0]):
                inputs = self._call(names[1], inputs, rounding)
            return inputs
        if kind.endswith(("If", "Case")):
            index = int(_is_true(inputs[0]) if kind.endswith("If") else _TENSORS.array(inputs[0]))
            return self._call(names[index if 0 <= index < len(names) else -1], inputs[1:], rounding)
        return self._call(names[0], inputs, rounding)

    def code(
        self, kind: str, inputs: Sequence[str], outputs: Sequence[str], attrs: Mapping[str, Any]
    ) -> list[str]:
        """What `run` does, as lines of Python."""
        names = functions.callees(kind, attrs)
        if kind.endswith("While"):
            return [
                *self._function("goes_on", names[0]),
                *self._function("iterate", names[1]),
                *raw_ops.wrapped("results = [", inputs, "]"),
                "while goes_on(*results)[0]:",
                "    results = iterate(*results)",
                *raw_ops.unpacked(outputs),
            ]
        if not kind.endswith(("If", "Case")):
            lines = self._function("function", names[0])
            return [*lines, *raw_ops.assigned(outputs, "function(", inputs)]
        titles = [f"branch{number}" for number in range(len(names))]
        lines = [line for it in zip(titles, names) for line in self._function(*it)]
        choice = f"{'bool' if kind.endswith('If') else 'int'}({inputs[0]})"
        lines.append(f"branch = dict(enumerate([{', '.join(titles)}])).get({choice}, {titles[-1]})")
        return [*lines, *raw_ops.assigned(outputs, "branch(", inputs[1:])]

    def _function(self, title: str, name: str) -> list[str]:
        arguments, constants, cone = self._body(name)
        listing = Listing(_TENSORS)
        names = [listing.name(value, "x") for value in arguments]
        arrays = ((value, _TENSORS.array(tensor)) for value, tensor in constants.items())
        lines = [line for it in arrays for line in listing.constant(*it)]
        lines += listing.statements(cone)
        lines += raw_ops.wrapped("return [", [listing.names[it] for it in cone.wanted], "]")
        indented = (f"    {line}".rstrip() for line in lines)
        return ["", *raw_ops.wrapped(f"def {title}(", names, "):"), *indented, ""]

    def _call(self, name: str, inputs: Sequence[Any], rounding: Rounding | None) -> list[Any]:
        arguments, constants, cone = self._body(name)
        return cone.run({**constants, **dict(zip(arguments, inputs))}.__getitem__, rounding)

    def _body(self, name: str) -> _Body:
        if name not in self._bodies:
            self._bodies[name] = self._parse(self.definitions[name])
        return self._bodies[name]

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
            elif node.op in kinds.HANDING_ON:
                found = dict(zip(found, inputs))
            elif node.op not in _SILENCED:
                position = signature.name, node.name
                nodes.append(_InnerOp(node.op, inputs, list(found.values()), attrs, self, position))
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
        position: Position,
    ) -> None:
        super().__init__(kind, inputs, outputs)
        self._attrs = attrs
        self._interpreter = interpreter
        self._is_call = interpreter.takes(kind)
        self.products = kinds.products([kind])
        self.is_exact = kinds.is_exact(kind) or not any(it.is_float for it in (*inputs, *outputs))
        masks = interpreter.masks
        self.is_drawn = kinds.is_drawn(kind) and all(it.numbers != position for it in masks)
        self._mask = next((n for n, it in enumerate(masks) if it.threshold == position), None)

    def run(self, inputs: Sequence[Any], rounding: Rounding | None) -> Sequence[Any]:
        if self._is_call:
            return self._interpreter.run(self.kind, inputs, self._attrs, rounding)
        if self.is_drawn:
            raise UnpinnedError(
                f"{self.kind} runs inside a loop, a branch or a tf.function. Of the results of "
                "such ops, a recording holds only the dropout masks that the gradient needs"
            )
        if self._mask is not None:
            return [self._interpreter.on_mask(self._mask, *self.compute(inputs))]
        return super().run(inputs, rounding)

    def compute(self, inputs: Sequence[Any]) -> Sequence[Any]:
        if kinds.is_random(self.kind):
            return [execution.evenly_spread(self.kind, inputs, self.outputs[0].dtype)]
        if kinds.takes_function(self.kind):
            functions.register(self._interpreter.definitions)
        results: Sequence[Any] = execution.execute(
            self.kind, inputs, self._attrs, len(self.outputs)
        )
        return results

    def code(self, inputs: Sequence[str], outputs: Sequence[str]) -> list[str]:
        if self._mask is not None:
            return [
                f"grid = np.broadcast({', '.join(inputs)})",
                f"row = np.fromiter(mask{self._mask}, bool, grid.size)",
                f"{outputs[0]} = tf.constant(row.reshape(grid.shape))",
            ]
        write = self._interpreter.code if self._is_call else raw_ops.code
        return write(self.kind, inputs, outputs, self._attrs)


def _value(dtype: int) -> Value:
    return Value("result", tf.as_dtype(dtype).name)


def _is_true(tensor: Any) -> bool:
    array = _TENSORS.array(tensor)
    return bool(array.size if array.ndim else array)
