"""Runs a twin in the place of each `tf.function`, which also returns the tensors of its events.

The script's own function stays as it was, for whoever exports it or takes its concrete functions.
Every call runs the twin, dumped or not: a change of graph would restart the random ops.
"""

from __future__ import annotations

import functools
import weakref
from contextlib import ExitStack, nullcontext
from typing import Any, Callable

from ...lazy_modules import tf
from ...patching import patch, replaced, when_imported
from ...sources import is_library
from ..keras.events import Event
from ..keras.listener import ThreadState
from ..tensorflow import internals, tfdbg
from . import call_stack
from .channel import Channel


class TapeState(ThreadState):
    def __init__(self) -> None:
        super().__init__()
        self.tapes = 0
        """How many are recording."""
        self.outer_tapes = 0
        """Those among them that are outside the function being traced, and may be gone later."""
        self.eager_ops = ExitStack()
        """Open while eager ops are noted."""

    @property
    def is_taped(self) -> bool:
        return self.tapes > self.outer_tapes


class Twins:
    def __init__(self, channel: Channel, thread: TapeState) -> None:
        self._channel = channel
        self._thread = thread
        self._twins: weakref.WeakKeyDictionary[Any, Any] = weakref.WeakKeyDictionary()
        self._plans: list[list[Event]] = [[]]
        self._incomplete: weakref.WeakSet[Any] = weakref.WeakSet()
        """The bodies of the twins with gradients that no hooked optimizer took."""
        kind = internals.module("eager.def_function").Function
        patch(kind, "__call__", self._on_call)
        when_imported("npu_device.npu_device", functools.partial(self._outlast_adapter, kind))
        patch(kind, "_list_all_concrete_functions_for_serialization", self._on_export)

    def retrace_incomplete(self) -> None:
        """Drop the twins that may hold the updates of an optimizer that is hooked only now."""
        for function, twin in list(self._twins.items()):
            if twin.python_function in self._incomplete:
                del self._twins[function]

    def _outlast_adapter(self, kind: Any, adapter: Any) -> None:
        """`as_default` replaces `Function.__call__`, and falls back on the one from its import."""
        if getattr(adapter, "_hacked_def_function_function_call", None) is kind.__call__:
            return  # It was imported just now, and so falls back on ours.

        def as_default(original: Callable[..., Any], device: Any) -> Any:
            result = original(device)
            patch(kind, "__call__", self._on_call)
            return result

        patch(adapter.NpuDeviceHandle, "as_default", as_default)

    def _on_call(self, call: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
        function, *arguments = args
        if self._thread.is_updating or not (
            _is_the_scripts(function) and call_stack.is_in_tape_loop()
        ):
            return call(*args, **kwargs)
        if function not in self._twins:
            self._twins[function] = self._make_twin(function)
        twin = self._twins[function]
        vendor: Any = nullcontext()
        has_run = function._created_variables is not None
        if has_run or tfdbg.is_chosen():
            (number,) = twin.get_concrete_function(*arguments, **kwargs).structured_outputs[1]
            if has_run and not number:  # nothing to dump, so its random ops can go on undisturbed
                return call(*args, **kwargs)
            kinds = [event.kind for event in self._plans[number]]
            if "update" in kinds or "loop" in kinds:
                vendor = tfdbg.dumping(max(1, kinds.count("update")))
            elif "backward" in kinds:
                tfdbg.switch_on()
        with vendor:
            result, tapped = call(twin, *arguments, **kwargs)
        ((number, tensors),) = tapped.items()
        for event, parts in zip(self._plans[number], tensors):
            self._channel.send(event._replace(taped=event.taped or self._thread.is_taped), parts)
        return result

    def _on_export(self, listing: Callable[..., Any], function: Any) -> Any:
        """A SavedModel holds the traces of a function, so make those that its twin has made."""
        if function in self._twins and function.input_signature is None:
            for concrete in listing(self._twins[function]):
                args, kwargs = concrete.structured_input_signature
                function.get_concrete_function(*args, **kwargs)
        return listing(function)

    def _make_twin(self, function: Any) -> Any:
        numbers: dict[object, int] = {}

        def tapped(*args: Any, **kwargs: Any) -> Any:
            body = decorated.__wrapped__  # AutoGraph puts its conversion here
            if tf.executing_eagerly():
                return body(*args, **kwargs), {0: []}
            tracing = replaced(self._thread, "outer_tapes", self._thread.tapes)
            with self._channel.function() as scope, tracing:
                result = body(*args, **kwargs)
            if not scope.events:
                return result, {0: []}
            plan = [event for event, _ in scope.events]
            # Where TensorFlow puts two traces in the branches of a `cond`, their keys must agree.
            number = numbers.setdefault(_outline(plan), len(self._plans))
            if number == len(self._plans):
                self._plans.append(plan)
            if _variables(plan, "backward") - _variables(plan, "update"):
                self._incomplete.add(decorated)
            tensors = tf.nest.map_structure(tf.stop_gradient, [parts for _, parts in scope.events])
            # As a key, the plan's number is known without running the graph.
            return result, {number: tensors}

        decorated = internals.module("util.tf_decorator").make_decorator(
            function.python_function, tapped
        )
        if hasattr(function, "_clone"):
            return function._clone(decorated)
        return tf.function(decorated, function.input_signature, function._autograph)


def _outline(plan: list[Event]) -> object:
    """What two plans share if one can stand for the other."""
    taps = [tap for event in plan for tap in event.taps]
    places = {tap.key: place for place, tap in enumerate(taps)}
    return (
        tuple((e.kind, e.taped, id(e.owner), *map(id, e.variables)) for e in plan),
        tuple((tap.label.name, *map(places.get, tap.label.inputs)) for tap in taps),
    )


def _variables(plan: list[Event], kind: str) -> set[int]:
    return {id(variable) for event in plan if event.kind == kind for variable in event.variables}


def _is_the_scripts(function: Any) -> bool:
    """Whether it is the script that made this `tf.function`, if only of a Keras model's `call`."""
    body = function.python_function
    is_model = hasattr(getattr(body, "__self__", body), "train_on_batch")
    if is_model and getattr(body, "__name__", "call") in ("call", "__call__", "train_step"):
        return True
    return not is_library(getattr(body, "__module__", None))
