"""Updates with no optimizer: a tape gives a gradient for a variable, which is then written.

All such writes up to the next forward pass are one step. An accumulator, a moving average or a
target network gets no gradient, and a weight that is clipped after an optimizer's step has lost it.
"""

from __future__ import annotations

import threading
from typing import Any, Callable, Iterable

from ... import targets
from ...labels import Op
from ...lazy_modules import tf
from ...sources import caller
from ..keras.events import Event
from . import call_stack, threads
from .channel import Channel, current_trace, is_in_step
from .variables import Write, trainable_with


class HandUpdates:
    def __init__(self, channel: Channel) -> None:
        self._channel = channel
        self.differentiated: set[int] = set()
        """The variables, by id, whose last gradient no optimizer took, eager or in a trace."""
        self._writer: int | None = None
        """The thread that began the last eager update."""

    def on_write(self, variable: Any, kind: str, write: Callable[[], Any]) -> Any:
        """Goes around an op that changes a trainable variable."""
        if threads.is_updating() or not targets.all_training():
            return write()
        receiver, is_eager = self._channel.receiver, tf.executing_eagerly()
        if is_eager and not receiver.is_update(variable):
            return write()
        is_first = not (is_eager and receiver.written)
        if is_first and (not is_in_step() or call_stack.is_restoring()):
            return write()
        earlier = receiver.last_update(variable) if is_eager and not receiver.wants() else None
        return self.run([Write(variable, earlier or Op(kind, caller()))], write)

    def run(self, writes: list[Write], code: Callable[[], Any]) -> Any:
        """Run or trace code that ends with these writes."""
        receiver, trace = self._channel.receiver, current_trace()
        if trace:
            result = code()
            if not trace.writes:
                captures = tf.compat.v1.get_default_graph().captures
                trace.handles = {id(inner): trainable_with(outer) for outer, inner in captures}
            for write in writes:
                trace.writes.setdefault(id(write.variable), write)
            return result
        new = (write.variable for write in writes if id(write.variable) not in receiver.written)
        receiver.initial.read_untrained([item for item in new if id(item) in self.differentiated])
        result = code()
        writes = [write for write in writes if receiver.is_update(write.variable)]
        if writes:
            if not receiver.written:
                self._channel.send_undoings([write.variable for write in writes])
                threads.state.eager_ops.close()
                self._writer = threading.get_ident()
            self._send(writes, receiver.wants(), with_models=not receiver.written)
        return result

    def end(self) -> None:
        """A forward pass begins, or a loop's body ends, so the writes before it are complete."""
        trace = current_trace()
        if trace is None or not trace.writes:
            self._channel.receiver.end_writes()
            return
        writes, trace.writes = list(trace.writes.values()), {}
        if not trace.has_results:  # Only what may be a step is worth a call to the host.
            writes = [write for write in writes if id(write.variable) in self.differentiated]
            self._channel.receiver.initial.read([write.variable for write in writes])
        if writes:
            self._channel.send_undoings([write.variable for write in writes])
            self._send(writes, is_wanted=True, with_models=True)

    def repeat_step(self) -> None:
        """Between two steps of a replay, take the last one again with the recorded batches."""
        receiver = self._channel.receiver
        if receiver.recording.settings.replay and tf.executing_eagerly() and is_in_step():
            self.end()
            receiver.follower.feeder.repeat_step()
            self.end()

    def end_own(self) -> None:
        """The same for an evaluation. Another thread may run one at any time, as for its data."""
        if self._writer == threading.get_ident() or not tf.executing_eagerly():
            self.end()

    def before_optimizer(self, trained: Iterable[Any]) -> None:
        """Writes to its own variables, as for weight decay, are a part of an optimizer's step."""
        keys, trace = set(map(id, trained)), current_trace()
        if trace and not keys.isdisjoint(trace.writes):
            trace.writes.clear()
        if trace or keys.isdisjoint(self._channel.receiver.written):
            self.end()
        self.differentiated -= keys

    def _send(self, writes: list[Write], is_wanted: bool, with_models: bool) -> None:
        read = [write.variable for write in writes] if is_wanted else []
        if read and with_models:
            read = self._channel.receiver.weights.with_siblings(read)
        self._channel.send_values(Event("write", (), writes, tuple(read)), [], read)
