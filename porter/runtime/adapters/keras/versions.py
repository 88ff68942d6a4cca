"""Where the versions of Keras keep their classes, and which version an object belongs to."""

from __future__ import annotations

import functools
import sys
from contextlib import nullcontext
from typing import Any, Callable, ContextManager, Sequence, Tuple

from ...imports import when_imported
from ...patching import is_first_change, patch
from ...releases import Release

PACKAGES = ("tf_keras", "keras", "tensorflow.python.keras")
_PREFIXES = tuple(f"{package}." for package in PACKAGES)

#: The modules that may hold a class or a function, its name there, and what is done to it.
Patch = Tuple[Sequence[str], str, Callable[[Any], object]]


def modules(*names: str) -> list[str]:
    """The full names that these modules have in one Keras or another."""
    return [f"{root}.{name}" for root in (*PACKAGES, "keras.src", "tf_keras.src") for name in names]


LAYER_MODULES = [*modules("engine.base_layer", "engine.base_layer_v1"), "keras.src.layers.layer"]
MODEL_MODULES = modules("engine.training", "engine.training_v1")


def method(name: str, around: Callable[..., Any]) -> Callable[[Any], None]:
    """The change that wraps one method of a class."""
    return functools.partial(patch, name=name, around=around)


def patch_when_imported(
    *patches: Patch, guard: Callable[[str], ContextManager[Any]] = nullcontext
) -> None:
    """Make each change once, though modules export each other's names. `guard` gets the package."""

    def apply(name: str, change: Callable[[Any], object], module: Any) -> None:
        target = vars(module).get(name)
        if target is not None and is_first_change(target, change):
            with guard(module.__name__.partition(".")[0]):
                change(target)

    for homes, name, change in patches:
        for home in homes:
            when_imported(home, functools.partial(apply, name, change))


def is_keras(definition: object) -> bool:
    """Whether a class or a function is Keras's own."""
    return str(getattr(definition, "__module__", None)).startswith(_PREFIXES)


def keras_base(item: object, name: str) -> Any:
    """Keras's own class of this name among an object's bases, or None."""
    bases = reversed(type(item).__mro__)
    return next((kind for kind in bases if kind.__name__ == name and is_keras(kind)), None)


def root_of(layer_class: type) -> str:
    """The package that holds the source of a Keras, such as `keras.src`."""
    return layer_class.__module__.partition(".engine.")[0].partition(".layers.")[0]


def is_keras_3(model: object) -> bool:
    return keras_base(model, "Operation") is not None


def trains_in_session(model: object) -> bool:
    return hasattr(model, "_make_train_function")


def release_of(package: str) -> Release:
    """Some releases of Keras 2 leave `__version__` out of their public module."""
    found = (getattr(sys.modules.get(package + tail), "__version__", "") for tail in ("", ".src"))
    return Release("Keras", str(next(filter(None, found), "of unknown version")))
