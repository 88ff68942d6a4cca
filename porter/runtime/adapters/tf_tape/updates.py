"""Listens to optimizers and to the writes of variables, which end the steps of a tape loop."""

from __future__ import annotations

import inspect
import weakref
from typing import Any, Callable, Sequence

from ... import journal, targets
from ...lazy_modules import tf
from ...patching import patch_once
from ...sources import caller
from ...step import Step
from ..keras import models, optimizers
from ..keras.events import Event, Parts, Scope
from ..keras.listener import Listener, update_event, variable_gradients
from ..tensorflow import strategies
from . import roster, threads, variables
from .by_hand import HandUpdates
from .channel import Channel, is_in_step
from .functions import loss_scale
from .receiver import Receiver
from .weights import LoopWeights

# The name of each method's first argument, where it means what it means in Keras.
_FIRST_ARGUMENTS = {"apply_gradients": "grads_and_vars", "apply": "grads"}


class UpdateListener(Listener):
    _thread: threads.TapeState

    def __init__(self) -> None:
        self._channel = Channel()
        super().__init__(self._channel.receiver.weights, threads.state)
        self._by_hand = HandUpdates(self._channel)
        self.watches_all = False
        self._stepping: weakref.WeakSet[Any] = weakref.WeakSet()
        """The optimizers that the script itself has called."""
        self._first_updaters: dict[int, object] = {}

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
        is_heard = is_wanted or receiver.keeps_history
        result, settings = self._run_update(optimizer, update, is_heard)
        if is_wanted:
            settings.update(self._scaler.left_in(optimizer, [value for _, value in found]))
        event = update_event(optimizer, trained, receiver.roster.lines[optimizer])
        first = [settings, before, loss_scale(optimizer)]
        self._channel.send_values(event, first, around if is_heard else [])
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
    ) -> None:
        if kind == "backward":
            self._note_differentiated([variable for variable, _ in found])
        super()._tap_gradients(kind, step, found, scale)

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
