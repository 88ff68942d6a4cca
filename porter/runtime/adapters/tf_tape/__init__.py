"""Dumps from a GradientTape loop, in which a step ends with each update of the weights.

`listener` turns what the script does into events. `channel` carries those out of any graph to the
host, with the help of `functions`, and `receiver` makes steps of them. An update is a call of an
optimizer, or else a write to variables for which a tape has given gradients.

Eager layers are tapped only in the steps that may be dumped.
"""

from __future__ import annotations

import functools
from typing import Any, Callable

from ... import recording, targets
from ...adapter import Adapter
from ...imports import when_imported
from ...lazy_modules import tf
from ...patching import patch
from ..keras import optimizers
from ..keras.versions import method, patch_when_imported
from ..tensorflow import internals
from . import call_stack, feeding, private_names, roster, threads, variables
from .channel import current_trace
from .listener import TapeListener
from .retracing import Retracer


class TapeAdapter(Adapter):
    _listener: TapeListener | None = None
    _retracer: Retracer | None = None

    def install(self) -> None:
        when_imported("tensorflow", self._install)
        bases = optimizers.BASES.items()
        for change in (roster.bases.add, method("__init__", self._on_create)):
            patch_when_imported(*((homes, name, change) for name, homes in bases))

    def accepts(self, target: object) -> bool:
        return hasattr(type(target), "apply_gradients")

    def watch(self, optimizer: Any) -> None:
        if not (tf.executing_eagerly() or tf.compat.v1.get_default_graph().building_function):
            recording.current().fail(
                "cannot dump an optimizer in a v1 graph: give the hook its train op instead"
            )
        self._retracer = self._retracer or Retracer()
        if self._started().watch(optimizer):
            self._retracer.check_again()

    def _install(self, module: Any) -> None:
        internals.release().require(private_names.WHEN_IMPORTED)
        variables.follow_creation()
        threads.follow_replicas()
        if recording.current().settings.traces:
            feeding.follow_datasets()
        patch(tf.GradientTape, "_push_tape", self._on_tape_start)
        # TensorFlow has one of these around the trace of each function, loop body and branch.
        tracing = internals.module("framework.auto_control_deps").AutomaticControlDependencies
        patch(tracing, "__enter__", self._on_trace_start)
        patch(tracing, "__exit__", self._on_trace_end)

    def _started(self) -> TapeListener:
        if self._listener is None:
            release = internals.release()
            release.require(private_names.when_watching(release.number))
            self._listener = TapeListener()
        return self._listener

    def _awake(self) -> TapeListener | None:
        """The listener. With no hook, it starts at the first code that may be part of a loop."""
        is_needed = not (self._listener and self._listener.watches_all) and targets.all_training()
        if is_needed and call_stack.is_in_tape_loop() and not call_stack.is_in_dataset():
            self._started().watch_all()
        return self._listener

    def _on_create(self, initialize: Callable[..., None], *args: Any, **kwargs: Any) -> None:
        initialize(*args, **kwargs)
        if targets.all_training():
            roster.note_made(args[0])
            if self._listener:
                self._listener.watch_all()

    def _on_tape_start(self, start: Callable[..., None], tape: Any) -> None:
        listener = self._awake()
        if listener:
            listener.before_tape()
        start(tape)
        if listener:
            listener.on_tape_start(tape)

    def _on_trace_start(self, enter: Callable[..., Any], manager: Any) -> Any:
        result = enter(manager)
        listener = call_stack.is_called_to_trace() and self._awake()
        if listener:
            manager._porter_end = functools.partial(listener.on_trace_end, listener.on_trace())
        return result

    def _on_trace_end(self, leave: Callable[..., Any], manager: Any, *error: Any) -> Any:
        end = vars(manager).pop("_porter_end", None)
        if not end:
            return leave(manager, *error)
        end(is_complete=error[0] is None)
        result, trace = leave(manager, *error), current_trace()
        for finish in trace.when_ordered if trace and error[0] is None else ():
            finish()
        return result


ADAPTER = TapeAdapter()
