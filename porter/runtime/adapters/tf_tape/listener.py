"""Listens to tapes, layers and losses wherever the script runs them."""

from __future__ import annotations

import functools
import weakref
from contextlib import nullcontext
from typing import Any, Callable

from ...labels import Label
from ...lazy_modules import tf
from ...names import leaves
from ...patching import patch, replaced
from ...step import Step
from ..keras import requirements, scaling
from ..keras.events import Event
from ..keras.layers import data_given
from ..keras.listener import variable_gradients
from ..keras.naming import layer_path
from ..keras.op_history import is_array
from ..keras.versions import keras_base, method, modules, patch_when_imported
from ..tensorflow import internals, strategies, tfdbg
from . import call_stack, threads
from .calls import FunctionCalls
from .channel import current_trace, is_loop_or_branch
from .updates import UpdateListener

_LAYER_MODULES = modules("engine.base_layer", "layers.layer")


class TapeListener(UpdateListener):
    def __init__(self) -> None:
        super().__init__()
        self._tapes: weakref.WeakSet[Any] = weakref.WeakSet()
        patch(tf.GradientTape, "_pop_tape", self.on_tape_stop)
        patch(tf.GradientTape, "gradient", self.on_gradient)
        calls = FunctionCalls(self._channel, self._by_hand)
        patch(internals.function_class(), "_call_flat", calls.on_call)
        patch_when_imported(
            (_LAYER_MODULES, "Layer", method("__call__", self.on_layer)),
            (modules("losses", "losses.loss"), "Loss", method("__call__", self.on_loss)),
        )

    def before_tape(self) -> None:
        if not (self._thread.tapes or self._thread.is_in_backward_pass):
            self._by_hand.repeat_step()

    def on_tape_start(self, tape: Any) -> None:
        if self._thread.is_in_backward_pass or not self._is_in_step():
            return
        self._by_hand.end()
        self._tapes.add(tape)
        self._thread.tapes += 1
        if tf.executing_eagerly():
            tfdbg.switch_on()
            if self._thread.tapes == 1:
                self._channel.begin_eager_pass()
                follower, is_wanted = self._receiver.follower, self._is_pass_wanted()
                follower.begin_pass(self._receiver.recording.next_step, is_wanted)
                if is_wanted:
                    follower.log_ops()
                self._follow_eager_ops()
        if self._thread.tapes == 1 and self._is_listening():
            self._tap_batch(call_stack.step_data())

    def on_tape_stop(self, stop: Callable[..., None], tape: Any) -> None:
        stop(tape)
        if tape in self._tapes:
            self._tapes.remove(tape)
            self._thread.tapes -= 1
            if not self._thread.tapes and tf.executing_eagerly():
                self._thread.eager_ops.close()

    def on_gradient(
        self,
        gradient: Callable[..., Any],
        tape: Any,
        target: Any,
        sources: Any,
        *args: Any,
        **kwargs: Any,
    ) -> Any:
        def backward(*args: Any, **kwargs: Any) -> Any:
            with replaced(self._thread, "is_in_backward_pass", True):
                return gradient(*args, **kwargs)

        if self._thread.is_in_backward_pass:
            return gradient(tape, target, sources, *args, **kwargs)
        if not tf.executing_eagerly() or self._receiver.keeps_history or self._is_pass_wanted():
            return super().on_gradient(backward, tape, target, sources, *args, **kwargs)
        result = backward(tape, target, sources, *args, **kwargs)
        found = variable_gradients(zip(tf.nest.flatten(result), tf.nest.flatten(sources)))
        if found and self._is_in_step():
            differentiated = tuple(variable for variable, _ in found)
            self._note_differentiated(differentiated)
            self._send(Event("differentiated", variables=differentiated), [])
        return result

    def on_trace(self) -> int:
        """A graph is about to be traced. Gives what `on_trace_end` needs."""
        outer_tapes, trace = self._thread.outer_tapes, current_trace()
        if trace and self._is_in_step():
            is_part = is_loop_or_branch(tf.compat.v1.get_default_graph())
            trace.has_results = not (is_part or call_stack.is_in_dataset())
            if trace.has_results:
                self._thread.outer_tapes = self._thread.tapes
        return outer_tapes

    def on_trace_end(self, outer_tapes: int, is_complete: bool) -> None:
        self._thread.outer_tapes, trace = outer_tapes, current_trace()
        if trace and is_complete and self._is_in_step():
            if not trace.has_results:
                self._by_hand.end()
            self._channel.end_trace(trace)

    def on_loss(self, call: Callable[..., Any], loss: Any, *args: Any, **kwargs: Any) -> Any:
        if self._is_listening():
            self._tap_data("stand_in", "y", args[0] if args else kwargs.get("y_true"))
        return call(loss, *args, **kwargs)

    def on_layer(self, call: Callable[..., Any], layer: Any, *args: Any, **kwargs: Any) -> Any:
        run = functools.partial(call, layer, *args, **kwargs)
        enclosing = self._thread.layers
        if not (enclosing or self._thread.is_taped):
            self._by_hand.end_own()
        is_listening = self._is_listening()
        if not (self._thread.is_taped or is_listening) or self._is_in_building_block():
            return run()
        self._weights.note_call(layer)
        if not enclosing and id(layer) not in self._weights.models:
            requirements.check_names(keras_base(layer, "Layer"), "tape")
            self._weights.add_model(layer)
        if not is_listening:
            return self._call_layer(layer, run, None, None)
        if not enclosing:
            self._tap_data("stand_in", "x", args[0] if args else kwargs.get("inputs"))
        path = functools.reduce(layer_path, [*enclosing, layer], "")
        is_wanted = not tf.executing_eagerly() or self._receiver.wants(1, strategies.local_id())
        starts = is_wanted and self._thread.tapes and not enclosing
        with self._receiver.initial.catching(layer) if starts else nullcontext():
            return self._call_layer(layer, run, data_given(args, kwargs), path)

    def _keep_factor(self, factor: scaling.LossFactor, undoing: Event) -> None:
        super()._keep_factor(factor, undoing)
        if tf.executing_eagerly():
            self._follow_eager_ops()

    def _is_listening(self) -> bool:
        """Whether the forward pass matters here. A traced one may be run under a tape later."""
        if self._thread.is_in_backward_pass:
            return False
        trace = current_trace()
        if trace is None:
            return self._thread.is_taped and self._receiver.hears(strategies.local_id())
        return self._thread.is_taped or (trace.has_results and not threads.is_updating())

    def _is_pass_wanted(self) -> bool:
        """Each optimizer may take a step from this eager pass, and a later one may be dumped."""
        receiver = self._receiver
        return receiver.wants(max(1, receiver.roster.count), strategies.local_id())

    def _follow_eager_ops(self) -> None:
        self._thread.eager_ops.close()
        if self._is_pass_wanted() or self._receiver.may_scale_by_hand:
            history = self._scope().lineage.history
            self._thread.eager_ops.enter_context(history.listening(self._is_in_building_block))

    def _tap_batch(self, data: dict[str, Any]) -> None:
        found = [(name, value) for name, value in data.items() if self._data_in("", value)]
        if len(found) == 1 and isinstance(found[0][1], (tuple, list)):
            found = [(str(index), item) for index, item in enumerate(found[0][1])]
            found = [(name, value) for name, value in found if self._data_in("", value)]
        for index, (name, value) in enumerate(found):
            self._tap_data("batch", "xy"[index : index + 1] or name, value)

    def _tap_data(self, kind: str, part: str, structure: Any) -> None:
        lineage = self._scope().lineage
        for name, tensors in self._data_in(part, structure):
            if not all(tensor in lineage for tensor in tensors):
                step, key = Step(), object()
                step.tap_results(Label(name, "batch"), tensors, key)
                if kind == "batch" or not lineage:
                    lineage.add(key, tensors)
                self._send_taps(kind, step)

    def _data_in(self, path: str, structure: Any) -> list[tuple[str, list[Any]]]:
        """The arrays and tensors in a structure, but for scalars, such as a step's number."""
        found = []
        for name, value in leaves(path, structure):
            if is_array(value):
                tensors = [value] if value.ndim and tf.executing_eagerly() else []
            else:
                tensors = [item for item in self._tensors_in(value) if item.shape.ndims != 0]
            if tensors:
                found.append((name, tensors))
        return found
