"""Listens to tapes, layers and optimizers wherever the script runs them."""

from __future__ import annotations

import functools
import inspect
import weakref
from contextlib import nullcontext
from typing import Any, Callable, Sequence

from ... import journal, recording, targets
from ...labels import Label
from ...lazy_modules import tf
from ...names import leaves
from ...patching import patch, patch_once, replaced
from ...sources import caller
from ...step import Step
from ..keras import models, optimizers, requirements, scaling
from ..keras.events import Event, Parts, Scope
from ..keras.layers import data_given
from ..keras.listener import Listener, update_event, variable_gradients
from ..keras.naming import layer_path
from ..keras.op_history import is_array
from ..keras.versions import keras_base, method, modules, patch_when_imported
from ..tensorflow import internals, strategies, tfdbg
from . import call_stack, roster, threads, variables
from .by_hand import HandUpdates
from .calls import FunctionCalls
from .channel import Channel, current_trace, is_in_step, is_loop_or_branch
from .functions import loss_scale
from .receiver import Receiver
from .weights import LoopWeights

# The name of each method's first argument, where it means what it means in Keras.
_FIRST_ARGUMENTS = {"apply_gradients": "grads_and_vars", "apply": "grads"}
_LAYER_MODULES = modules("engine.base_layer", "layers.layer")


class TapeListener(Listener):
    _thread: threads.TapeState

    def __init__(self) -> None:
        self._channel = Channel()
        super().__init__(self._channel.receiver.weights, threads.state)
        self._by_hand = HandUpdates(self._channel)
        self.watches_all = False
        self._stepping: weakref.WeakSet[Any] = weakref.WeakSet()
        """The optimizers that the script itself has called."""
        self._first_updaters: dict[int, object] = {}
        self._tapes: weakref.WeakSet[Any] = weakref.WeakSet()
        patch(tf.GradientTape, "_pop_tape", self.on_tape_stop)
        patch(tf.GradientTape, "gradient", self.on_gradient)
        calls = FunctionCalls(self._channel, self._by_hand)
        patch(internals.function_class(), "_call_flat", calls.on_call)
        patch_when_imported(
            (_LAYER_MODULES, "Layer", method("__call__", self.on_layer)),
            (modules("losses", "losses.loss"), "Loss", method("__call__", self.on_loss)),
        )

    def watch(self, optimizer: Any) -> bool:
        """Dump a hooked optimizer's steps. Tells whether it is a new one."""
        for name, hook in self.optimizer_hooks().items():
            if hasattr(type(optimizer), name):
                # Hooking the class leaves nothing on the optimizer for a checkpoint to carry.
                patch_once(type(optimizer), name, hook)
        is_new = optimizer not in self._receiver.roster.lines
        self._receiver.roster.add(optimizer, caller())
        return is_new

    def watch_all(self) -> None:
        """Dump every update. This is called again for each new optimizer."""
        hooks = self.optimizer_hooks()
        for kind in set(roster.classes()):
            for name in hooks.keys() & vars(kind).keys():
                if _is_as_in_keras(name, vars(kind)[name]):
                    patch_once(kind, name, hooks[name])
        if not self.watches_all:
            self.watches_all = True
            variables.follow_writes(self._by_hand.on_write)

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
                self._receiver.follow_ops(self._is_pass_wanted())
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
        if not tf.executing_eagerly() or self._is_pass_wanted():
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
        starts = self._thread.tapes and not enclosing
        with self._receiver.initial.catching(layer) if starts else nullcontext():
            return self._call_layer(layer, run, data_given(args, kwargs), path)

    def on_update(self, optimizer: Any, pairs: list[Any], update: Callable[[], Any]) -> Any:
        if not self._is_dumped(optimizer):
            return update()
        found = variable_gradients(pairs)
        receiver, is_eager = self._receiver, tf.executing_eagerly()
        trained = [variable for variable, _ in found]
        receiver.begin_training()
        self._by_hand.before_optimizer(trained)
        self._channel.send_undoings(trained)
        if is_eager and not (self._thread.tapes or self._scope().factors):
            self._thread.eager_ops.close()
        around = [weight.variable for weight in self._weights.around(trained)]
        keys = [models.key_of(optimizer)]
        is_wanted = not is_eager or receiver.wants(1, strategies.local_id(), keys)
        if is_wanted:
            receiver.initial.read(around, optimizer in receiver.roster.idle)
        self._send_initial(optimizer, trained)
        if found and is_wanted:
            self._tap_gradients("applied", Step(), [(it, _as_tensor(value)) for it, value in found])
        before = loss_scale(optimizer)
        result, settings = self._run_update(optimizer, update, is_wanted)
        if is_wanted:
            settings.update(self._scaler.left_in(optimizer, [value for _, value in found]))
        event = update_event(optimizer, trained, receiver.roster.lines[optimizer])
        first = [settings, before, loss_scale(optimizer)]
        self._channel.send_values(event, first, around if is_wanted else [])
        return result

    def _is_dumped(self, optimizer: Any) -> bool:
        """Whether this call of an optimizer is a step."""
        if not self._is_in_step():
            return False
        known = self._receiver.roster
        if not targets.all_training():
            return not threads.is_updating() and optimizer in known.lines
        if threads.is_updating():
            if optimizer not in self._stepping:
                known.dismiss(optimizer)
            return False
        self._stepping.add(optimizer)
        if optimizer not in known.lines:
            known.add(optimizer, roster.made.get(optimizer) or caller())
        for inner in optimizers.chain(optimizer)[1:]:
            known.dismiss(inner)
        return True

    def _run_update(
        self, optimizer: Any, update: Callable[[], Any], is_wanted: bool
    ) -> tuple[Any, Parts]:
        replicas = {strategies.local_id()} if threads.is_replica() else set()
        threads.updating_replicas.update(replicas)
        try:
            return super()._run_update(optimizer, update, is_wanted)
        finally:
            threads.updating_replicas.difference_update(replicas)

    def _tap_gradients(
        self, kind: str, step: Step, found: Sequence[tuple[Any, Any]], scale: Any = None
    ) -> list[Any]:
        if kind == "backward":
            self._note_differentiated([variable for variable, _ in found])
        return super()._tap_gradients(kind, step, found, scale)

    def _note_differentiated(self, found: Sequence[Any]) -> None:
        self._receiver.begin_training()
        self._by_hand.differentiated.update(map(id, found))
        if not self._receiver.recording.next_step:
            journal.saw("gradients that no update used")
            for variable in found:  # It may be older than this adapter.
                variables.note_handles(variable)

    @property
    def _receiver(self) -> Receiver:
        return self._channel.receiver

    @property
    def _weights(self) -> LoopWeights:
        return self._receiver.weights

    def _scope(self) -> Scope:
        return self._channel.scope()

    def _send(self, event: Event, tensors: list[Parts]) -> None:
        is_untaped = event.kind in ("output", "stand_in") and not self._thread.is_taped
        event = event._replace(taped=not is_untaped, replica=strategies.local_id())
        self._channel.send(event, tensors)

    def _is_in_step(self) -> bool:
        return is_in_step()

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
            return self._thread.is_taped and self._receiver.wants(1, strategies.local_id())
        return self._thread.is_taped or (trace.has_results and not threads.is_updating())

    def _is_pass_wanted(self) -> bool:
        """Each optimizer may take a step from this eager pass, and a later one may be dumped."""
        receiver = self._receiver
        return receiver.wants(max(1, receiver.roster.count), strategies.local_id())

    def _follow_eager_ops(self) -> None:
        self._thread.eager_ops.close()
        if self._is_pass_wanted():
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
        receiver, key = self._receiver, models.key_of(optimizer)
        if optimizer in receiver.roster.idle:
            first = self._first_updaters
            shared = [item for item in trained if first.setdefault(id(item), key) is not key]
            unknown = [*shared, *(item for item in trained if not receiver.initial.has(item))]
            if unknown and not tf.executing_eagerly():
                event = Event("initial", (), optimizer, tuple(unknown))
                self._channel.send_values(event, [], unknown)


def _as_tensor(gradient: Any) -> Any:
    return gradient if isinstance(gradient, tf.IndexedSlices) else tf.convert_to_tensor(gradient)


def _is_as_in_keras(name: str, function: Any) -> bool:
    """A subclass may give a method other arguments. Its base class is hooked as well."""
    if not inspect.isfunction(function):
        return False
    names = list(inspect.signature(function).parameters)
    return name not in _FIRST_ARGUMENTS or names[1:2] == [_FIRST_ARGUMENTS[name]]
