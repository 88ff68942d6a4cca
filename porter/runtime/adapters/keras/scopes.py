"""Tells the trace of a step which layer, loss or optimizer is making its ops."""

from __future__ import annotations

import functools
from typing import Any, Callable

from ...lazy_modules import np, tf
from ...names import join
from ...patching import patch, patch_once
from ...replay.trace import Trace, walk
from ...sources import Source, caller, remember, source_of
from ..tensorflow import internals
from ..tensorflow.tracing import hooks, scopes
from ..tensorflow.tracing.scopes import Scope
from . import layers, losses, moving_variance, optimizers
from .naming import layer_path
from .versions import LAYER_MODULES, is_keras, keras_base, method, modules, patch_when_imported

_UPDATES = ("apply_gradients", "apply", "get_updates")
_REGULARIZERS = modules("regularizers", "regularizers.regularizers")
_FACTORS = ("l1", "l2")


def install() -> None:
    if hooks.is_on():
        patch_when_imported(
            (LAYER_MODULES, "Layer", method("__call__", _on_layer)),
            (["keras.src.ops.operation"], "Operation", method("__call__", _on_operation)),
            (modules("losses", "losses.loss"), "Loss", method("__call__", _on_loss)),
            *((_REGULARIZERS, name, _follow_regularizer) for name in ("L1", "L2", "L1L2")),
            *((optimizers.SCALER_MODULES, name, _follow_optimizer) for name in optimizers.SCALERS),
            *(
                (moving_variance.MODULES, it, moving_variance.follow)
                for it in moving_variance.CLASSES
            ),
            *(
                (homes, name, method("__init__", _on_optimizer))
                for name, homes in optimizers.BASES.items()
            ),
        )


def relocate(trace: Trace, entry: Source | None, compiled: Source | None) -> None:
    """What Keras adds to a step is located where the script compiled it, not where it ran `fit`."""
    for call in walk(trace.calls):
        if call.source is None or (entry and call.source[:2] == entry[:2]):
            call.source = compiled or call.source


def _on_layer(call: Callable[..., Any], layer: Any, *args: Any, **kwargs: Any) -> Any:
    run = functools.partial(call, layer, *args, **kwargs)
    if not _is_wanted() or keras_base(layer, "Metric"):
        return run()
    scope = Scope("layer", layer_path(_path(), layer), type(layer).__name__, source_of(layer))
    scope.is_opaque = layers.is_building_block(layer) and not layers.runs_script_function(layer)
    scope.attributes = layers.attributes_of(layer)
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
    function = getattr(loss, "fn", type(loss).call)
    source = losses.line_of(getattr(loss, "fn", None)) or source_of(loss)
    scope = Scope("layer", "loss", type(loss).__name__, source, is_opaque=is_keras(function))
    return _run(scope, run, [args, list(kwargs.values())])


def _follow_regularizer(kind: type) -> None:
    patch(kind, "__init__", _on_create)
    patch(kind, "__call__", _on_regularizer)


def _on_create(initialize: Callable[..., None], created: Any, *args: Any, **kwargs: Any) -> None:
    initialize(created, *args, **kwargs)
    remember(created)


def _on_regularizer(call: Callable[..., Any], regularizer: Any, *args: Any, **kwargs: Any) -> Any:
    run = functools.partial(call, regularizer, *args, **kwargs)
    if not _is_wanted():
        return run()
    name, kind = join(_path(), "regularizer"), type(regularizer).__name__
    scope = Scope("layer", name, kind, source_of(regularizer))
    scope.attributes = {key: float(it) for key, it in vars(regularizer).items() if key in _FACTORS}
    return _run(scope, run, args)


def _on_optimizer(initialize: Callable[..., None], optimizer: Any, *args: Any, **kw: Any) -> None:
    initialize(optimizer, *args, **kw)
    _follow_optimizer(type(optimizer))


def _follow_optimizer(made: type) -> None:
    for kind in made.__mro__:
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
    scope.entry = None if scope.is_opaque else caller()
    scope.arguments = _tensors(arguments)
    return hooks.run_in(scope, run, _tensors)


def _tensors(structure: Any) -> list[Any]:
    found = tf.nest.flatten(structure)
    return [it for it in found if isinstance(it, (tf.Tensor, np.ndarray))]
