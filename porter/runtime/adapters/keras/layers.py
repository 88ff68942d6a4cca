"""The parts of layers, and the settings of Keras's own, spelled alike on every version."""

from __future__ import annotations

import functools
import inspect
import re
from typing import Any

from ...sources import is_library
from ..tensorflow import internals
from .versions import is_keras, keras_base

_NOISE = re.compile(
    r"self|name|dtype|seed|trainable|dynamic|autocast|implementation|unroll|fused|use_cudnn"
    r"|\w*(initializer|regularizer|constraint|shape)|renorm_\w+|lora_\w+"
)
_PARTS = ("cell", "layer", "activation")
_SPELLINGS = {("LeakyReLU", "alpha"): "negative_slope"}
# Standalone Keras 2.3 does not track what its wrappers and recurrent layers hold.
_WRAPPED = ("forward_layer", "backward_layer", "layer", "cell")


def is_building_block(layer: Any) -> bool:
    """Whether a layer is one of Keras's own, whose insides loop and vary with the version."""
    return is_keras(type(layer).call) and not keras_base(layer, "Model")


def runs_script_function(layer: Any) -> bool:
    """Whether the script has given it a function, as to a `Lambda` or as an activation."""
    given = map(vars(layer).get, ("activation", "function", "_function"))
    return any(callable(it) and not is_library(getattr(it, "__module__", None)) for it in given)


def sublayers(layer: Any) -> list[Any]:
    if internals.is_eager_mode() and hasattr(layer, "_flatten_layers"):
        return list(layer._flatten_layers(include_self=False, recursive=False))
    found = []
    for item in getattr(layer, "_self_tracked_trackables", getattr(layer, "_layers", ())):
        # Lists and dicts of layers are tracked in wrappers.
        found += [item] if hasattr(item, "call") else sublayers(item)
    held = [getattr(layer, name, None) for name in _WRAPPED]
    if keras_base(layer, "StackedRNNCells"):
        held += layer.cells
    return found + [item for item in held if keras_base(item, "Layer")]


def attributes_of(layer: Any) -> dict[str, Any]:
    """What it was made with. A port may give a layer of the script's own other arguments."""
    found = {}
    for holder in (*map(vars(layer).get, _PARTS), layer):
        own = getattr(holder, "__dict__", {})
        kind: type = type(holder)
        for parameter, key in _parameters(kind):
            value = _plain(own.get(parameter, own.get(f"_{parameter}")))
            if value is not None:
                found[key] = value
    return found


def compute_dtype(layer: Any) -> str | None:
    """The type in which one of Keras's own layers computes."""
    if not is_keras(type(layer).call):
        return None
    return getattr(layer, "compute_dtype", None) or getattr(layer, "_compute_dtype", None)


def data_given(args: Any, kwargs: dict[str, Any]) -> list[Any]:
    """A call's arguments, without those that Keras passes along in one version and not another."""
    return [args, [value for key, value in kwargs.items() if key not in ("training", "mask")]]


@functools.lru_cache(maxsize=None)
def _parameters(kind: type) -> list[tuple[str, str]]:
    bases = [base for base in kind.__mro__ if is_keras(base) and "__init__" in vars(base)]
    return [
        (name, _SPELLINGS.get((base.__name__, name), name))
        for base in bases
        for name in inspect.signature(vars(base)["__init__"]).parameters
        if not _NOISE.fullmatch(name)
    ]


def _plain(value: Any) -> Any:
    if inspect.isfunction(value):
        return value.__name__
    if type(value).__module__ == "numpy" and hasattr(value, "size"):
        is_exact = value.size == 1 and value.dtype.name != "float16"  # as with `set_floatx`
        return value.item() if is_exact else None
    if isinstance(value, (list, tuple)):
        return tuple(value) if all(isinstance(item, int) for item in value) else None
    return value if isinstance(value, (int, float, str)) else None
