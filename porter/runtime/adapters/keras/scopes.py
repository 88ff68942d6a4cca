"""Tells the trace of a step which layer, loss or optimizer is making its ops."""

from __future__ import annotations

import functools
from typing import Any, Callable

from ...lazy_modules import np, tf
from ...patching import patch_once
from ...sources import caller, source_of
from ..tensorflow import internals
from ..tensorflow.tracing import hooks, scopes
from ..tensorflow.tracing.scopes import Scope
from . import layers, optimizers
from .naming import layer_path
from .versions import LAYER_MODULES, is_keras, keras_base, method, modules, patch_when_imported

_UPDATES = ("apply_gradients", "apply", "get_updates")


def install() -> None:
    if hooks.is_on():
        patch_when_imported(
            (LAYER_MODULES, "Layer", method("__call__", _on_layer)),
            (["keras.src.ops.operation"], "Operation", method("__call__", _on_operation)),
            (modules("losses", "losses.loss"), "Loss", method("__call__", _on_loss)),
            *(
                (homes, name, method("__init__", _on_optimizer))
                for name, homes in optimizers.BASES.items()
            ),
        )


def _on_layer(call: Callable[..., Any], layer: Any, *args: Any, **kwargs: Any) -> Any:
    run = functools.partial(call, layer, *args, **kwargs)
    if not _is_wanted() or keras_base(layer, "Metric"):
        return run()
    scope = Scope("layer", layer_path(_path(), layer), type(layer).__name__, source_of(layer))
    scope.is_opaque, scope.attributes = layers.is_building_block(layer), layers.attributes_of(layer)
    return _run(scope, run, layers.data_given(args, kwargs))


def _on_operation(call: Callable[..., Any], operation: Any, *args: Any, **kwargs: Any) -> Any:
    """A function that Keras 3 has applied to a symbolic tensor, and now runs again."""
    run = functools.partial(call, operation, *args, **kwargs)
    if keras_base(operation, "Layer") or not (_is_wanted() and source_of(operation)):
        return run()
    name = layer_path(_path(), operation)
    return _run(Scope("layer", name, type(operation).__name__, source_of(operation)), run, args)


def _on_loss(call: Callable[..., Any], loss: Any, *args: Any, **kwargs: Any) -> Any:
    run = functools.partial(call, loss, *args, **kwargs)
    if not _is_wanted():
        return run()
    scope = Scope("layer", "loss", type(loss).__name__, source_of(loss))
    scope.is_opaque = is_keras(getattr(loss, "fn", type(loss).call))
    return _run(scope, run, args[:2])


def _on_optimizer(initialize: Callable[..., None], optimizer: Any, *args: Any, **kw: Any) -> None:
    initialize(optimizer, *args, **kw)
    for kind in type(optimizer).__mro__:
        for name in vars(kind).keys() & _UPDATES:
            if optimizers.is_library(kind) or not internals.is_eager_mode():
                patch_once(kind, name, _on_update)


def _on_update(apply: Callable[..., Any], optimizer: Any, *args: Any, **kwargs: Any) -> Any:
    run = functools.partial(apply, optimizer, *args, **kwargs)
    if not _is_wanted():
        return run()
    kind = type(optimizers.chain(optimizer)[-1]).__name__
    scope = Scope("update", kind, kind, optimizers.line_of(optimizer) or caller())
    return hooks.run_in(scope, run, lambda _: [])


def _is_wanted() -> bool:
    """The framework's own layers and optimizers count as a whole."""
    return hooks.is_following() and not scopes.owner(scopes.thread.scope)


def _path() -> str:
    return scopes.thread.scope.name if scopes.thread.scope else ""


def _run(scope: Scope, run: Callable[[], Any], arguments: Any) -> Any:
    scope.arguments = _tensors(arguments)
    return hooks.run_in(scope, run, _tensors)


def _tensors(structure: Any) -> list[Any]:
    found = tf.nest.flatten(structure)
    return [it for it in found if isinstance(it, (tf.Tensor, np.ndarray))]
