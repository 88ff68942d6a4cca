"""The structure of one training step, in the same terms for every framework."""

from __future__ import annotations

from dataclasses import dataclass, field
from types import MappingProxyType
from typing import Any, Callable, Iterable, Iterator, Mapping, NamedTuple, Sequence, Tuple

from ..sources import Source
from .rounding import Rounding, Tensors

PHASES = ("forward", "gradient", "update")
#: The shape that an input is to have, by its type and its present shape.
Shapes = Mapping[Tuple[str, Any], Sequence[int]]


@dataclass(eq=False)
class Value:
    """A tensor. Its role says where it comes from, and so where a replay takes it from.

    - `result`: an op has computed it.
    - `input`: data from outside the step. It is always taken from the recording.
    - `state`: a variable as it was before the step. It is taken from the recording too.
    - `constant`: a part of the program. Each side keeps its own.
    - `number`: a small value from Python, which may be a constant or may change between steps.
    """

    role: str
    dtype: str
    shape: tuple[int | None, ...] | None = None
    """As far as the program has fixed it."""
    name: str = ""
    node: Node | None = field(default=None, repr=False)
    """What computes a result. Only the side that replays needs it."""
    is_read_only: bool = False
    """Whether it is state that the step leaves as it is. Only the side that replays knows."""

    @property
    def is_float(self) -> bool:
        return "float" in self.dtype or "complex" in self.dtype


class Node:
    """An op, or a group of ops, as a pure function that can be run any number of times.

    A variable that it changes is one of its inputs, and the new value is one of its outputs.
    """

    products: frozenset[str] = frozenset()
    """The matrix products and convolutions in it, by the type of their forward op."""
    is_exact = False
    """Whether it only moves, selects or compares numbers, so that no device rounds in it."""
    reads_shapes = False
    """Whether its results depend only on the shapes of its inputs."""
    is_drawn = False
    """Whether it gives random numbers, or those of other ranks. Its results must be recorded."""
    racing: Mapping[Value, Value] = MappingProxyType({})
    """For each input that a write may change as the op runs, the other value that it may have."""

    def __init__(self, kind: str, inputs: Sequence[Value], outputs: Sequence[Value]) -> None:
        self.kind = kind
        self.inputs = list(inputs)
        self.outputs = list(outputs)
        self.call: Call | None = None
        """The innermost call of which it is a part. A backward op needs none."""
        for output in outputs:
            output.node = self

    def compute(self, inputs: Sequence[Any]) -> Sequence[Any]:
        """Its results for these inputs, as the framework's tensors.

        The node of a mask gives one with the expected share of true values.
        """
        raise NotImplementedError

    def run(self, inputs: Sequence[Any], rounding: Rounding | None) -> Sequence[Any]:
        """The same, as a device that rounds in this way would compute them."""
        if rounding is None or self.is_exact:
            return self.compute(inputs)
        return rounding.around(self.compute, inputs, is_product=bool(self.products))

    def code(self, inputs: Sequence[str], outputs: Sequence[str]) -> list[str]:
        """Lines of Python that do what `compute` does, with variables of these names."""
        raise NotImplementedError


@dataclass(eq=False)
class Call:
    """A part of the step that a user would name. Its kind is one of these.

    - `layer`: a call of a layer, a cell or a loss.
    - `op`: a single op.
    - `draw`: random numbers, its one output. `op` is "mask", "uniform", "normal" or another name.
    - `collective`: an exchange with other ranks.
    - `host`: Python code that a graph calls.
    - `update`: a call of an optimizer.
    """

    kind: str
    name: str
    op: str
    source: Source | None = None
    inputs: list[Value] = field(default_factory=list)
    outputs: list[Value] = field(default_factory=list)
    weights: list[Value] = field(default_factory=list)
    """The state that a layer or an optimizer reads, in an order that is the same on both sides."""
    children: list[Call] = field(default_factory=list)
    """A call that has no children but given ones is checked as a whole."""
    attributes: Mapping[str, Any] = field(default_factory=dict)
    half: str | None = None
    """A half type that occurs inside it."""
    is_product: bool = False
    """Whether this op is a matrix product or a convolution."""
    replica: int = 0

    @property
    def is_given(self) -> bool:
        """Whether a replay takes its outputs from the recording, and cannot compute them."""
        return self.kind in ("draw", "collective", "host")

    @property
    def is_leaf(self) -> bool:
        return all(child.is_given for child in self.children)


@dataclass(eq=False)
class Backward:
    """One backward pass. Its gradients are as they were computed, with any loss scale in them."""

    losses: list[Value]
    gradients: dict[Value, Value] = field(default_factory=dict)
    """For the inputs, outputs and weights of calls."""
    shares: dict[tuple[Call, Value], Value] = field(default_factory=dict)
    """What one leaf call adds to the gradient of a value that several of them use."""


class Change(NamedTuple):
    """What the step does to a weight, trained or not."""

    before: Value
    after: Value
    call: Call
    """The leaf call that writes it last."""


@dataclass(eq=False)
class Trace:
    """The same object may serve each step that runs the same graph."""

    calls: list[Call]
    """In execution order."""
    backward: list[Backward] = field(default_factory=list)
    changes: list[Change] = field(default_factory=list)
    flags: dict[str, bool] = field(default_factory=dict)
    """The settings that have chosen its branches, such as a fed `training`."""
    has_gaps: bool = False
    """Whether it lacks the ops between its layers. Each call then has values of its own."""

    def has_outside_update(self) -> bool:
        """Whether no call reads a weight's gradient, and one takes data of a weight's shape."""
        pairs = (it for backward in self.backward for it in backward.gradients.items())
        gradients = {gradient: value.shape for value, gradient in pairs if value.role == "state"}
        if any(value in gradients for call in walk(self.calls) for value in call.inputs):
            return False
        given = (value for change in self.changes for value in change.call.inputs)
        return any(it.role == "input" and it.shape in gradients.values() for it in given)

    def values(self) -> list[Value]:
        """Those that a recording holds, in execution order."""
        found: list[Value] = []
        for call in walk(self.calls):
            found += [*call.inputs, *call.weights, *call.outputs]
        for backward in self.backward:
            found += [*backward.losses, *backward.gradients.values(), *backward.shares.values()]
        found += [value for change in self.changes for value in change[:2]]
        return list(dict.fromkeys(found))


class Capture(NamedTuple):
    """One run of a trace."""

    trace: Trace
    array: Callable[[Value], Any]
    """Gives what `arrays.storable` takes, or None for a value that is out of reach.

    The side that replays needs only its state, constants and numbers.
    """
    tensors: Tensors = Tensors()
    resized: Callable[[Shapes], Capture | str | None] | None = None
    """Builds the same step for a batch with other shapes, if the adapter can."""
    batches: Sequence[Sequence[Any]] = ()
    """The arrays of the step's data, at each place where a replay could hand them to the script."""


def walk(calls: Iterable[Call]) -> Iterator[Call]:
    """Each call, before its children."""
    for call in calls:
        yield call
        yield from walk(call.children)


def leaves(calls: Iterable[Call]) -> list[Call]:
    return [call for call in walk(calls) if call.is_leaf]
