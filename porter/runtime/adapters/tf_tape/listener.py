"""Listens to tapes, layers and optimizers wherever the script runs them."""

from __future__ import annotations

import functools
import weakref
from contextlib import nullcontext
from typing import Any, Callable

from ... import recording
from ...labels import Label
from ...lazy_modules import tf
from ...names import leaves
from ...patching import patch, patch_once, when_imported
from ...sources import Source, caller
from ...step import Step
from ..keras import models, optimizers, requirements, scaling
from ..keras.events import Event, Parts
from ..keras.layers import data_given
from ..keras.listener import Listener, update_event, variable_gradients
from ..keras.naming import layer_path
from ..keras.op_history import is_array
from ..tensorflow import internals, tfdbg
from . import call_stack
from .channel import Channel, NestedScope
from .receiver import Receiver
from .twins import TapeState, Twins


class TapeListener(Listener):
    _thread: TapeState

    def __init__(self) -> None:
        self._receiver = Receiver()
        super().__init__(self._receiver.weights, TapeState())
        self._initial = self._receiver.initial
        self._channel = Channel(self._receiver.receive)
        self._twins = Twins(self._channel, self._thread)
        self._optimizers: weakref.WeakKeyDictionary[Any, Source | None]
        self._optimizers = weakref.WeakKeyDictionary()
        """Each with the line that hooked it."""
        self._first_updaters: dict[int, object] = {}
        self._tapes: weakref.WeakSet[Any] = weakref.WeakSet()
        patch(tf.GradientTape, "_push_tape", self.on_tape_start)
        patch(tf.GradientTape, "_pop_tape", self.on_tape_stop)
        patch(tf.GradientTape, "gradient", self.on_gradient)
        for package in ("tf_keras", "keras"):
            when_imported(package, self._hook_keras)
        if internals.release().number < (2, 6):  # It has its Keras within.
            self._hook_keras(tf.keras)

    def watch(self, optimizer: Any) -> None:
        for name, hook in self.optimizer_hooks().items():
            if hasattr(type(optimizer), name):
                # Hooking the class leaves nothing on the optimizer for a checkpoint to carry.
                patch_once(type(optimizer), name, hook)
        if optimizer not in self._optimizers:
            line = self._optimizers[optimizer] = caller()
            source = optimizers.line_of(optimizer) or line
            recording.current().course.expect_optimizer(models.key_of(optimizer), source)
            self._initial.idle.add(optimizer)
            self._twins.retrace_incomplete()
        recording.current().on_finish(self._receiver.last_weights)

    def on_tape_start(self, start: Callable[..., None], tape: Any) -> None:
        start(tape)
        if call_stack.is_in_tape_loop():
            self._tapes.add(tape)
            self._thread.tapes += 1
            if tf.executing_eagerly():
                tfdbg.switch_on()
                if self._thread.tapes == 1:
                    self._channel.begin_eager_pass()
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

    def on_loss(self, call: Callable[..., Any], loss: Any, *args: Any, **kwargs: Any) -> Any:
        if self._is_listening():
            self._tap_data("stand_in", "y", args[0] if args else kwargs.get("y_true"))
        return call(loss, *args, **kwargs)

    def on_layer(self, call: Callable[..., Any], layer: Any, *args: Any, **kwargs: Any) -> Any:
        run = functools.partial(call, layer, *args, **kwargs)
        is_listening, enclosing = self._is_listening(), self._thread.layers
        if not (self._thread.is_taped or is_listening) or self._is_in_building_block():
            return run()
        self._weights.note_call(layer)
        if not enclosing:
            self._weights.models[id(layer)] = layer
        if not is_listening:
            return self._call_layer(layer, run, None, None)
        if not enclosing:
            self._tap_data("stand_in", "x", args[0] if args else kwargs.get("inputs"))
        path = functools.reduce(layer_path, [*enclosing, layer], "")
        starts = self._thread.tapes and not enclosing
        with self._initial.catching(layer) if starts else nullcontext():
            return self._call_layer(layer, run, data_given(args, kwargs), path)

    def on_update(self, optimizer: Any, pairs: list[Any], update: Callable[[], Any]) -> Any:
        if self._thread.is_updating or optimizer not in self._optimizers or not self._is_in_step():
            return update()
        record, is_eager = recording.current(), tf.executing_eagerly()
        strategy = tf.distribute.get_strategy()
        if strategy.num_replicas_in_sync > 1:
            record.fail(
                f"cannot dump a step that {type(strategy).__name__} spreads over several devices: "
                "record on one device, or with one process for each"
            )
        found = [
            (
                variable,
                value if isinstance(value, tf.IndexedSlices) else tf.convert_to_tensor(value),
            )
            for variable, value in variable_gradients(pairs)
        ]
        trained = [variable for variable, _ in found]
        self._channel.send_undoings(trained)
        if is_eager and not (self._thread.tapes or self._scope().factors):
            self._thread.eager_ops.close()
        variables = [weight.variable for weight in self._weights.around(trained)]
        is_wanted = not is_eager or record.wants_step(optimizers=[models.key_of(optimizer)])
        if is_wanted:
            self._initial.read(variables, optimizer in self._initial.idle)
        self._send_initial(optimizer, trained)
        if found:
            self._tap_gradients("applied", Step(), found)
        before = self._loss_scale(optimizer)
        result, settings = self._run_update(optimizer, update, is_wanted)
        settings.update(self._scaler.left_in(optimizer, [value for _, value in found]))
        values = [{"values": item if is_eager else item.read_value()} for item in variables]
        event = update_event(optimizer, trained, self._optimizers[optimizer])
        self._send(event, [settings, before, self._loss_scale(optimizer), *values])
        return result

    def _scope(self) -> NestedScope:
        return self._channel.scope()

    def _send(self, event: Event, tensors: list[Parts]) -> None:
        is_untaped = event.kind in ("output", "stand_in") and not self._thread.is_taped
        self._channel.send(event._replace(taped=not is_untaped), tensors)

    def _is_in_step(self) -> bool:
        return call_stack.is_in_tape_loop()

    def _keep_factor(self, factor: scaling.LossFactor, undoing: Event) -> None:
        super()._keep_factor(factor, undoing)
        if tf.executing_eagerly():
            self._follow_eager_ops()

    def _hook_keras(self, api: Any) -> None:
        requirements.check_names(api.layers.Layer, "tape")
        patch_once(api.layers.Layer, "__call__", self.on_layer)
        patch_once(api.losses.Loss, "__call__", self.on_loss)

    def _is_listening(self) -> bool:
        """Whether the forward pass matters here. A traced one may be run under a tape later."""
        if tf.executing_eagerly():
            return self._thread.is_taped and recording.current().wants_step()
        return self._thread.is_taped or self._scope().is_function

    def _follow_eager_ops(self) -> None:
        """Each optimizer may take a step from this pass, and a later one may be dumped."""
        self._thread.eager_ops.close()
        if any(map(recording.current().wants_step, range(len(self._optimizers)))):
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
                step, key = recording.current().new_step(), object()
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

    def _send_initial(self, optimizer: Any, trained: list[Any]) -> None:
        """Have a graph read the weights that cannot be read before it runs.

        Another optimizer may move those just before, or their initializer depends on the batch.
        """
        key = models.key_of(optimizer)
        shared = [v for v in trained if self._first_updaters.setdefault(id(v), key) is not key]
        unknown = (*shared, *(item for item in trained if not self._initial.has(item)))
        if unknown and optimizer in self._initial.idle and not tf.executing_eagerly():
            values = [{"values": variable.read_value()} for variable in unknown]
            self._send(Event("initial", (), optimizer, unknown), values)

    def _loss_scale(self, optimizer: Any) -> Parts:
        state = scaling.state_of(optimizer)
        return {key: optimizers.read(part) for key, part in state.items()}
