"""Dumps from Keras's own training step. Importing this package imports no framework.

`train_function` serves a Keras that has a `train_step`, and `sessions` one with a session.
Of eager steps, only the first and the dumped ones are tapped.
"""

from __future__ import annotations

import functools
import sys
from typing import Any, Callable, Hashable

from ... import journal, settings, sources
from ...adapter import Adapter
from ...lazy_modules import tf
from ...patching import patch_function
from . import attachment, layer_calls, models, optimizers, scopes, tapped_step
from .versions import (
    LAYER_MODULES,
    MODEL_MODULES,
    keras_base,
    method,
    modules,
    patch_when_imported,
    trains_in_session,
)

_REDUCER_MODULES = modules("engine.training", "backend.tensorflow.trainer")
_CALLBACK_MODULES = modules("callbacks", "callbacks.callback_list")


class KerasAdapter(Adapter):
    packages = ("keras", "tf_keras")
    companions = ("keras_preprocessing",)

    def install(self) -> None:
        _follow_building()

    def install_portable(self) -> None:
        from . import portable

        portable.install()

    def accepts(self, target: object) -> bool:
        return keras_base(target, "Model") is not None

    def watch(self, model: Any) -> None:
        attachment.watch(model)

    def versions(self) -> dict[str, str]:
        return attachment.versions


ADAPTER = KerasAdapter()


@functools.lru_cache(maxsize=None)
def _follow_building() -> None:
    """From now on, note what a model does not keep about how it was built."""
    scopes.install()
    creation = method("__init__", _on_create)
    reduction = functools.partial(patch_function, around=tapped_step.on_reduce)
    patch_when_imported(
        (LAYER_MODULES, "Layer", creation),
        (LAYER_MODULES, "Layer", layer_calls.follow),
        (MODEL_MODULES, "Model", attachment.follow),
        (["keras.src.trainers.trainer"], "Trainer", attachment.follow),
        (["keras.src.trainers.trainer"], "BaseTrainer", attachment.follow),
        (["keras.src.ops.operation"], "Operation", method("symbolic_call", _on_symbolic_call)),
        (_REDUCER_MODULES, "reduce_per_replica", reduction),
        *((homes, name, creation) for name, homes in optimizers.BASES.items()),
        *((optimizers.SCALER_MODULES, name, optimizers.kinds.add) for name in optimizers.SCALERS),
        (modules("losses", "losses.loss"), "Loss", creation),
        (_CALLBACK_MODULES, "CallbackList", method("on_epoch_begin", models.on_epoch_begin)),
    )


def _on_create(initialize: Callable[..., None], created: Any, *args: Any, **kwargs: Any) -> None:
    initialize(created, *args, **kwargs)
    if isinstance(created, Hashable):
        sources.remember(created)
    if keras_base(created, "Model"):
        attachment.follow(type(created))
        journal.saw("a Keras model", created)
    elif optimizers.is_optimizer(created):
        optimizers.kinds.add(type(created))


def _on_symbolic_call(call: Callable[..., Any], operation: Any, *args: Any, **kwargs: Any) -> Any:
    """Keras 3 keeps a function that is applied to a symbolic tensor as an object, to replay it."""
    if not keras_base(operation, "Layer"):
        sources.remember(operation)
    return call(operation, *args, **kwargs)


class DumpCallback:
    """A Keras callback that dumps the chosen steps of each `fit` that it is passed to."""

    model: Any
    _attached = False

    def __new__(cls, *args: Any, **kwargs: Any) -> DumpCallback:
        # The base class is known only once the script has imported its Keras.
        loaded = [sys.modules.get(name) for name in ("tf_keras", "keras")]
        found = next((module for module in loaded if hasattr(module, "callbacks")), None)
        keras = found or tf.keras
        base = keras.callbacks.Callback
        complete: Any = cls if issubclass(cls, base) else type(cls.__name__, (cls, base), {})
        callback: DumpCallback = object.__new__(complete)
        if settings.enabled():
            ADAPTER.install()  # In a session, `fit` makes the gradients before any callback runs.
        return callback

    def on_train_begin(self, logs: Any = None) -> None:
        if settings.enabled():
            self._attached |= self.model not in models.watched
            ADAPTER.watch(self.model)
            if not trains_in_session(self.model):
                self.model.make_train_function()

    def on_train_end(self, logs: Any = None) -> None:
        if self._attached:
            self._attached = False
            models.watched.discard(self.model)
