"""Dumps from an Estimator: each graph that it builds for training is watched like any other."""

from __future__ import annotations

import copy
import functools
import math
import numbers
import sys
import weakref
from typing import Any, Callable, Iterator

from ... import journal, recording, sources, targets
from ...imports import when_imported
from ...lazy_modules import tf
from ...names import leaves
from ...patching import bind, changing, patch, patch_function
from ..tensorflow import ascend_options, internals
from . import graph_state
from .checkpoints import redirect, writable
from .private_names import ESTIMATOR, FOR_ESTIMATORS

_FROM_KERAS = ("model_to_estimator", "model_to_npu_estimator")

_watched: weakref.WeakKeyDictionary[Any, graph_state.ModelState] = weakref.WeakKeyDictionary()


def install() -> None:
    """From now on, give each Estimator that may train a scratch copy of its `model_dir`."""
    when_imported(ESTIMATOR, _patch_estimator)
    for package in ascend_options.PACKAGES:
        when_imported(f"{package}.npu_estimator", _patch_npu_estimator)


def is_estimator(target: object) -> bool:
    return isinstance(target, _classes(sys.modules.get(ESTIMATOR)))


def watch(estimator: Any) -> None:
    if estimator not in _watched:
        _watched[estimator] = graph_state.ModelState()
        estimator._config = _redirected(estimator._config)
        estimator._model_dir = estimator._config.model_dir


def _classes(module: Any) -> tuple[type, ...]:
    return tuple(filter(None, (getattr(module, n, None) for n in ("Estimator", "EstimatorV2"))))


def _patch_estimator(module: Any) -> None:
    def configure(original: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
        config = original(*args, **kwargs)
        return config if _waits_for_train() else _redirected(config)

    internals.release().require(FOR_ESTIMATORS)
    # model_to_estimator calls this too, and then writes a first checkpoint.
    patch_function(module.maybe_overwrite_model_dir_and_session_config, configure)
    for kind in _classes(module):
        if "_call_model_fn" in vars(kind):
            patch(kind, "_call_model_fn", _call_model_fn)
            patch(kind, "train", functools.partial(_train, module))
            patch(kind, "_export_all_saved_models", changing(export_dir_base=writable))


def _patch_npu_estimator(module: Any) -> None:
    def create(initialize: Callable[..., None], *args: Any, **kwargs: Any) -> None:
        changes: dict[str, Any] = (
            {} if _waits_for_train() else {"model_dir": redirect, "config": _redirected}
        )
        changing(**changes)(initialize, *args, **kwargs)

    # It hands the folder to its own checkpoint hook before Estimator's constructor sees it.
    patch(module.NPUEstimator, "__init__", create)


def _waits_for_train() -> bool:
    """One that only evaluates or exports keeps its folder. A Keras model's writes there at once."""
    callers = (frame.f_code.co_name for frame in sources.frames())
    return targets.all_training() and not any(map(_FROM_KERAS.__contains__, callers))


def _redirected(config: Any) -> Any:
    if getattr(config, "model_dir", None):
        config = copy.copy(config)
        config._model_dir = redirect(config.model_dir)
    return config


def _train(module: Any, train: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
    given = bind(train, *args, **kwargs)
    estimator, steps, last = given["self"], given.get("steps"), given.get("max_steps")
    if targets.all_training():
        watch(estimator)
    if estimator in _watched:
        if isinstance(last, numbers.Real):
            steps = last - module._load_global_step_from_checkpoint_dir(estimator.model_dir)
        if isinstance(steps, numbers.Real) and 0 < float(steps) < math.inf:
            recording.current().course.plan(math.ceil(float(steps)))
    return train(*args, **kwargs)


def _call_model_fn(
    call: Callable[..., Any], estimator: Any, features: Any, labels: Any, mode: str, config: Any
) -> Any:
    if targets.all_training() and estimator.config.train_distribute:
        _watched.setdefault(estimator, graph_state.ModelState())  # A cluster trains a copy of it.
    if estimator not in _watched or mode != "train":
        journal.saw("an Estimator", estimator)
        return call(estimator, features, labels, mode, config)
    # Listed first, since a model function may take entries out of its features. Under a strategy,
    # it is called for each replica in turn.
    state = graph_state.of(tf.compat.v1.get_default_graph())
    state.batches.append([*_tensors("x", features), *_tensors("y", labels)])
    spec = call(estimator, features, labels, mode, config)
    graph_state.watch(spec.train_op)
    state.trained, state.losses = _watched[estimator], [spec.loss]
    hooks = (*spec.training_hooks, *spec.training_chief_hooks)
    state.runs_one_op = targets.all_training() and not any(map(_may_train, hooks))
    return spec


def _may_train(hook: object) -> bool:
    """A hook that is made by the model function can run any of its ops."""
    module = type(hook).__module__
    return not (sources.is_library(module) or module.startswith("npu_"))


def _tensors(path: str, structure: Any) -> Iterator[tuple[str, Any]]:
    for name, value in leaves(path, structure):
        if isinstance(value, tf.Tensor):
            yield name, value
        elif isinstance(value, (tf.SparseTensor, tf.RaggedTensor)):
            yield from _tensors(name, tf.nest.flatten(value, expand_composites=True))
