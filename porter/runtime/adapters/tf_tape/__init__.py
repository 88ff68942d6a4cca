"""Dumps from a GradientTape loop, in which a step ends with each update by a hooked optimizer.

`listener` turns what the script does into events. `channel` carries those out of any graph to the
host, with the help of `twins`, and `receiver` makes steps of them.

The training goes on with what `Step.tap` returns for the outputs and for a tape's gradients, within
the limits that `keras.listener` gives. The result is not used for the batch, which is read from the
script's own variables, or for gradients that no tape gave. Eager layers are tapped only in the
steps that may be dumped.
"""

from __future__ import annotations

from typing import Any

from ... import recording
from ...adapter import Adapter
from ...lazy_modules import tf
from ...patching import when_imported
from ..tensorflow import internals
from . import private_names
from .listener import TapeListener
from .weights import trace_variable_creation


class TapeAdapter(Adapter):
    _listener: TapeListener | None = None

    def install(self) -> None:
        when_imported("tensorflow", _install)

    def accepts(self, target: object) -> bool:
        return hasattr(type(target), "apply_gradients")

    def watch(self, optimizer: Any) -> None:
        if not (tf.executing_eagerly() or tf.compat.v1.get_default_graph().building_function):
            recording.current().fail(
                "cannot dump an optimizer in a v1 graph: give the hook its train op instead"
            )
        if self._listener is None:
            release = internals.release()
            release.require(private_names.when_watching(release.number))
            self._listener = TapeListener()
        self._listener.watch(optimizer)


def _install(module: Any) -> None:
    internals.release().require(private_names.WHEN_IMPORTED)
    trace_variable_creation()


ADAPTER = TapeAdapter()
