"""Dumps from Keras's own training step. Importing this package imports no framework."""

from __future__ import annotations

import functools
import importlib
import sys
import weakref
from typing import Any, Callable, Hashable

from ... import settings, sources
from ...adapter import Adapter
from ...patching import patch, when_imported
from . import calls, epochs, functions, models, optimizers, sessions
from .versions import LAYER_MODULES, MODEL_MODULES, SessionKeras, keras_of, model_base, modules

_OPTIMIZER_MODULES = [
    *modules("optimizers", "optimizer_v1", "optimizers.optimizer_v1"),
    *modules("optimizers.optimizer", "optimizers.optimizer_experimental.optimizer"),
    "tensorflow.python.training.optimizer",
]
_OPTIMIZER_V2_MODULES = modules(
    "optimizer_v2.optimizer_v2",
    "optimizers.optimizer_v2.optimizer_v2",
    "optimizers.legacy.optimizer_v2",
)
_patched: weakref.WeakSet[type] = weakref.WeakSet()


@functools.lru_cache(maxsize=None)
def prepare() -> None:
    """From now on, note what a model does not keep about how it was built."""
    for homes, name, change in (
        (LAYER_MODULES, "Layer", _follow_layers),
        (MODEL_MODULES, "Model", _follow_models),
        (["keras.src.trainers.trainer"], "Trainer", _follow_models),
        (["keras.src.trainers.trainer"], "BaseTrainer", _follow_models),
        (["keras.src.ops.operation"], "Operation", _follow_operations),
        (_OPTIMIZER_MODULES, "Optimizer", optimizers.follow),
        (_OPTIMIZER_V2_MODULES, "OptimizerV2", optimizers.follow),
        (modules("losses", "losses.loss"), "Loss", _follow_creation),
        (modules("callbacks", "callbacks.callback_list"), "CallbackList", epochs.follow),
    ):
        for home in homes:
            when_imported(home, functools.partial(_patch, name, change))


def accepts(target: object) -> bool:
    return model_base(target, "Model") is not None


def watch(model: Any) -> bool:
    """Record the model's training steps from now on. Tells whether that is a change."""
    style = sessions if isinstance(keras_of(model), SessionKeras) else functions
    if model in models.watched:
        return False
    models.watched.add(model)
    models.announce(model)
    style.attach(model)
    return True


def _patch(name: str, change: Callable[[Any], None], module: Any) -> None:
    kind = getattr(module, name, None)
    if kind is not None and kind not in _patched:  # Keras 2.4 gives tf.keras a second name
        _patched.add(kind)
        change(kind)


def _follow_creation(base: Any) -> None:
    def create(initialize: Callable[..., None], created: Any, *args: Any, **kwargs: Any) -> None:
        initialize(created, *args, **kwargs)
        if isinstance(created, Hashable):
            sources.remember(created)

    patch(base, "__init__", create)


def _follow_operations(base: Any) -> None:
    """Keras 3 keeps a function that is applied to a symbolic tensor as an object, to replay it."""

    def note(call: Callable[..., Any], operation: Any, *args: Any, **kwargs: Any) -> Any:
        if not model_base(operation, "Layer"):
            sources.remember(operation)
        return call(operation, *args, **kwargs)

    patch(base, "symbolic_call", note)


def _follow_models(base: Any) -> None:
    if "compile" in vars(base):
        patch(base, "compile", models.on_compile)
    sessions.follow_models(base)


def _follow_layers(base: Any) -> None:
    _follow_creation(base)
    if base.__module__.endswith("_v1") or not hasattr(base, "_flatten_layers"):
        calls.follow(base)


class DumpCallback:
    """A Keras callback that dumps the chosen steps of each `fit` that it is passed to."""

    model: Any
    _attached = False

    def __new__(cls, *args: Any, **kwargs: Any) -> DumpCallback:
        # The base class is known only once the script has imported its Keras.
        loaded = [sys.modules.get(name) for name in ("tf_keras", "keras")]
        found = next((module for module in loaded if hasattr(module, "callbacks")), None)
        keras = found or importlib.import_module("tensorflow").keras
        base = keras.callbacks.Callback
        complete: Any = cls if issubclass(cls, base) else type(cls.__name__, (cls, base), {})
        callback: DumpCallback = object.__new__(complete)
        if settings.enabled():
            prepare()  # in a session, `fit` makes the gradients before it calls any callback
        return callback

    def on_train_begin(self, logs: Any = None) -> None:
        if settings.enabled():
            if watch(self.model):
                self._attached = True
            if not isinstance(keras_of(self.model), SessionKeras):
                self.model.make_train_function()

    def on_train_end(self, logs: Any = None) -> None:
        if self._attached:
            self._attached = False
            models.watched.discard(self.model)


class KerasAdapter(Adapter):
    packages = ("keras", "tf_keras")
    companions = ("keras_preprocessing",)
    install = staticmethod(prepare)
    accepts = staticmethod(accepts)
    watch = staticmethod(watch)

    def install_portable(self) -> None:
        from . import portable

        portable.switch_on()


ADAPTER = KerasAdapter()
