"""Attaches to a model when a hook names it, or when it begins to train and no hook is needed."""

from __future__ import annotations

from typing import Any, Callable

from ... import targets
from ...patching import patch_once
from . import models, requirements, sessions, train_function, waiting
from .versions import is_keras, keras_base, release_of, trains_in_session

#: Those of the packages whose models are watched.
versions: dict[str, str] = {}


def watch(model: Any) -> None:
    package = keras_base(model, "Model").__module__.partition(".")[0]
    versions[package] = release_of(package).version
    requirements.check_model(model)
    if model not in models.watched:
        models.watched.add(model)
        if not targets.all_training():
            models.announce(model)
        follow(type(model))
        (sessions if trains_in_session(model) else train_function).attach(model)


def follow(kind: type) -> None:
    """Hook a class of models. That leaves nothing on a model for a save or a clone to carry."""
    for base in kind.__mro__:
        # A script's own `fit` may be a tape loop. If it is not, it comes to one of these.
        hooks = {**_OF_ANY_CLASS, **_OF_KERAS} if is_keras(base) else _OF_ANY_CLASS
        for name in hooks.keys() & vars(base).keys():
            patch_once(base, name, hooks[name])


def _on_compile(original: Callable[..., Any], model: Any, *args: Any, **kwargs: Any) -> Any:
    result = models.on_compile(original, model, *args, **kwargs)
    waiting.note_compiled(model)
    return result


def _on_train(train: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
    _adopt(args[0] if args else kwargs["self"])
    return train(*args, **kwargs)


def _on_make(make: Callable[..., Any], model: Any, *args: Any, **kwargs: Any) -> Any:
    _adopt(model)
    return train_function.on_make(make, model, *args, **kwargs)


def _adopt(model: Any) -> None:
    if targets.all_training() and model not in models.watched:
        watch(model)


_OF_ANY_CLASS: dict[str, Callable[..., Any]] = {
    "make_train_function": _on_make,
    "_make_train_function": sessions.on_make_train_function,
}
_OF_KERAS: dict[str, Callable[..., Any]] = {
    "compile": _on_compile,
    "fit": _on_train,
    "fit_generator": _on_train,
    "train_on_batch": _on_train,
}
