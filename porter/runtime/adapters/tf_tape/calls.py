"""Chooses between a `tf.function` and its wide function, and sends on the events of each call."""

from __future__ import annotations

import functools
from typing import Any, Iterator

from ...lazy_modules import tf
from ...patching import replaced
from ..keras import layers
from ..tensorflow import strategies
from ..tensorflow.tracing import hooks, widening
from . import call_stack, threads, variables
from .by_hand import HandUpdates
from .channel import Channel, Trace, is_in_step, known_trace
from .functions import Call, TracedFunction
from .variables import Write


class FunctionCalls:
    def __init__(self, channel: Channel, by_hand: HandUpdates) -> None:
        self._channel = channel
        self._by_hand = by_hand

    def on_call(self, flat: Any, own: Any, inputs: Any, *args: Any, **kw: Any) -> Any:
        """Goes around the call of a concrete function."""
        trace = known_trace(own.graph)
        has_work = trace and trace.has_results and (trace.events or trace.writes or _is_part(own))
        if not (trace and has_work and is_in_step() and not threads.is_updating()):
            if self._channel.receiver.written and not call_stack.is_in_tape_loop():
                self._channel.receiver.end_writes()
            return flat(own, inputs, *args, **kw)
        given = list(inputs)

        def call(function: Any) -> Any:
            return flat(function, given, *args, **kw)

        run = functools.partial(self._run, trace, call, own)
        writes = list(_last_writes(trace, own.graph.inputs, given))
        return self._by_hand.run(writes, run) if writes else run()

    def _run(self, trace: Trace, call: Call, own: Any) -> Any:
        receiver, thread = self._channel.receiver, threads.state
        if not (trace.events or hooks.is_on()):
            return call(own)
        function = TracedFunction.of(own.graph, trace, bool(thread.tapes or receiver.roster.count))
        if function.plan and function.plan[0].kind != "write":
            self._by_hand.end()
            if function.has_pass and not thread.tapes:
                self._by_hand.repeat_step()
        is_traced = False
        if tf.executing_eagerly():
            is_wanted = self._may_be_dumped(function)
            receiver.initial.read_untrained(function.written if is_wanted else ())
            is_traced = self._follow(function, own, is_wanted)
            is_wanted = is_wanted or (self._is_part_of_step(function) and receiver.keeps_history)
        else:
            is_wanted = function.is_training or bool(thread.tapes or receiver.roster.count)
        is_training = function.is_training or function.has_tape or bool(trace.writes)
        with function.vendor_dumps(), replaced(thread, "is_in_training_function", is_training):
            if function.runs_wide(is_wanted, thread.is_taped):
                result, events = function.run_wide(call, own, is_traced)
            else:
                result, events = function.run_own(call, own)
        for event, tensors in events:
            replica = strategies.local_id() if threads.is_replica() else event.replica
            event = event._replace(taped=event.taped or thread.is_taped, replica=replica)
            self._channel.send(event, tensors)
        return result

    def _follow(self, function: TracedFunction, own: Any, is_wanted: bool) -> bool:
        """Have an eager call traced. Tells whether the function has to do that itself."""
        receiver = self._channel.receiver
        if function.has_pass and not threads.state.tapes:
            receiver.follower.begin_pass(receiver.recording.next_step, is_wanted)
        if not (is_wanted and hooks.is_on() and (function.has_tape or function.is_training)):
            return False
        if not hooks.is_logging() and function.holds_whole_steps(own):
            return True
        receiver.follower.log_ops()
        return False

    def _is_part_of_step(self, function: TracedFunction) -> bool:
        has_tape = function.has_tape and self._channel.receiver.roster.count
        return bool(function.plan and (function.is_training or threads.state.is_taped or has_tape))

    def _may_be_dumped(self, function: TracedFunction) -> bool:
        receiver = self._channel.receiver
        if not function.plan:
            return hooks.is_logging()
        if not self._is_part_of_step(function):
            return False
        later = 0 if function.is_closed else max(1, receiver.roster.count)
        return receiver.wants(function.steps + later, strategies.local_id())


def _is_part(function: Any) -> bool:
    """Whether a replay needs the tensors within a function that has no layers, such as a loss."""
    thread = threads.state
    if thread.is_in_backward_pass or any(map(layers.is_building_block, thread.layers[-1:])):
        return False
    return hooks.is_on() and not widening.runs_as_a_whole(function)


def _last_writes(trace: Trace, placeholders: list[Any], inputs: list[Any]) -> Iterator[Write]:
    """Variables that are passed as the same argument may share one trace."""
    actual = {
        id(trace.handles.get(id(placeholder))): variables.trainable_with(handle)
        for placeholder, handle in zip(placeholders, inputs if trace.writes else ())
        if isinstance(handle, tf.Tensor) and handle.dtype == tf.resource
    }
    for key, write in trace.writes.items():
        variable = actual.get(key, write.variable)
        if variable is not None:
            yield write._replace(variable=variable)
