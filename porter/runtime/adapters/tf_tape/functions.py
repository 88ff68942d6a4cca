"""Gets the tensors of a `tf.function`'s events out of its graph.

The script's code is traced once, as it would be without porter. A second function, the wide one, is
made from the same graph, and also returns those tensors. It runs for the steps that may be dumped.
It has kernels of its own, so in a graph with seeded random ops it runs for every step.
"""

from __future__ import annotations

from contextlib import nullcontext
from typing import Any, Callable, ContextManager, Iterator, Sequence

from ...lazy_modules import tf
from ..keras import optimizers, scaling
from ..keras.events import Received
from ..tensorflow import internals, tfdbg
from ..tensorflow.graph import ops
from ..tensorflow.tracing import hooks
from ..tensorflow.tracing.capture import FunctionTrace
from .channel import UPDATES, Trace, unused_gradients

_ATTRIBUTE = "_porter_function"
_COUNTED = ("backward", "differentiated", *UPDATES)
#: Calls a concrete function with the script's arguments.
Call = Callable[[Any], Any]


class TracedFunction:
    def __init__(self, graph: Any, trace: Trace, expects_training: bool) -> None:
        self._graph = graph
        self._events = trace.events
        self.plan = plan = [event for event, _ in trace.events]
        self.is_training = any(event.variables for event in plan)
        self.has_tape = any(event.taped and event.taps for event in plan)
        self.steps = sum(event.kind in UPDATES and not event.replica for event in plan)
        self.is_closed = bool(plan) and plan[-1].kind == "update" and not unused_gradients(plan)
        """Whether none of its events belongs to a step that ends after the call."""
        writes = (write for event in plan if event.kind == "write" for write in event.owner)
        differentiated = unused_gradients(plan)
        self.written = [item.variable for item in writes if id(item.variable) in differentiated]
        """The variables that it updates by hand before a forward pass."""
        owners = [event.owner for event in plan if event.kind == "update" and not event.replica]
        # What a loss scaler did between two of its steps does not show after the call.
        hides_scale = any(owners.count(owner) > 1 and scaling.state_of(owner) for owner in owners)
        self._is_seeded = _has_seeded_op(graph)
        may_be_wide = self.is_training or expects_training
        self._is_always_wide = hides_scale or (may_be_wide and self._is_seeded)
        self._wide: Any = None
        self._places: dict[int, int] = {}
        """Where each tensor, by its id, is among the results of the wide function."""

    @staticmethod
    def of(graph: Any, trace: Trace, expects_training: bool) -> TracedFunction:
        if not hasattr(graph, _ATTRIBUTE):
            setattr(graph, _ATTRIBUTE, TracedFunction(graph, trace, expects_training))
        found: TracedFunction = getattr(graph, _ATTRIBUTE)
        return found

    def runs_wide(self, is_wanted: bool, is_taped: bool) -> bool:
        """Seeded ops stay with one function. Under a tape, TensorFlow has other kernels anyway."""
        is_bound = self._is_seeded and (tf.executing_eagerly() or not is_wanted)
        return self._is_always_wide or (is_taped if is_bound else is_wanted)

    def run_own(self, call: Call, own: Any) -> tuple[Any, list[Received]]:
        """Gives the result, and the events that are needed to count the steps."""
        counted = [event for event in self.plan if event.kind in _COUNTED]
        before = [loss_scale(event.owner) if event.kind == "update" else None for event in counted]
        result = call(own)
        return result, [
            (event, [] if scale is None else [{}, scale, scale and loss_scale(event.owner)])
            for event, scale in zip(counted, before)
        ]

    def run_wide(self, call: Call, own: Any) -> tuple[Any, list[Received]]:
        """Gives the result, and all events with their tensors."""
        if self._wide is None:
            self._wide = self._widened(own)
        results, places = call(self._wide), self._places
        events = [
            (event, [{k: _picked(v, places, results) for k, v in it.items()} for it in tensors])
            for event, tensors in self._events
        ]
        return _packed(own, list(results[: len(own._output_shapes)])), events

    def vendor_dumps(self) -> ContextManager[Any]:
        kinds = {event.kind for event in self.plan}
        if self.steps or "loop" in kinds:
            return tfdbg.dumping(max(1, self.steps))
        if "backward" in kinds:
            tfdbg.switch_on()
        return nullcontext()

    def _widened(self, own: Any) -> Any:
        """TensorFlow adds results to a graph in the same way, for the gradient of a function."""
        graph = self._graph
        values = (v for _, tensors in self._events for parts in tensors for v in parts.values())
        boundaries = FunctionTrace(graph, is_whole=False).tensors if hooks.is_on() else []
        with graph.as_default(), tf.device(None):
            for value in (*values, *boundaries):
                if id(value) not in self._places and _is_of(graph, value):
                    self._places[id(value)] = len(graph.outputs)
                    with tf.device(value.device):
                        graph.outputs.append(tf.stop_gradient(value))
        kind, attributes = internals.function_class(), own._delayed_rewrite_functions._attrs
        if hasattr(kind, "from_func_graph"):
            wide = kind.from_func_graph(graph, None, attributes)
        else:
            wide = kind(graph, attributes)
        if hasattr(wide, "_build_call_outputs"):
            wide._build_call_outputs = lambda results: results if graph.outputs else []
        return wide


def loss_scale(optimizer: Any) -> dict[str, Any]:
    return {key: optimizers.read(part) for key, part in scaling.state_of(optimizer).items()}


def _is_of(graph: Any, value: Any) -> bool:
    return isinstance(value, tf.Tensor) and getattr(value, "graph", None) is graph


def _picked(value: Any, places: dict[int, int], results: Sequence[Any]) -> Any:
    return results[places[id(value)]] if id(value) in places else value


def _packed(function: Any, results: list[Any]) -> Any:
    """Flat results, in the structure that the script's code has returned."""
    if hasattr(function, "_build_call_outputs"):
        return function._build_call_outputs(results or None)
    return function.function_type.pack_output(results)


def _has_seeded_op(graph: Any) -> bool:
    """Whether a kernel keeps a generator that a second kernel would start anew."""

    def nodes(node: Any) -> Iterator[Any]:
        yield node
        for definition in ops.called(graph, node):
            yield from (found for inner in definition.node_def for found in nodes(inner))

    own = (op.node_def for op in graph.get_operations() if op.type != "Const")
    return any(
        key in found.attr and found.attr[key].i
        for node in own
        for found in nodes(node)
        for key in ("seed", "seed2")
    )
