"""Turns off dropout, noise and random augmentation. A layer's config still holds its rate."""

from __future__ import annotations

from typing import Any, Callable

from ....adapter import is_framework
from ....lazy_modules import tf
from ....patching import bind, is_first_change, patch
from . import dropouts

_NOISE = ("Dropout", "BaseSpatialDropout", "AlphaDropout", "GaussianDropout", "GaussianNoise")
_AUGMENTATION = ("Rand", "AugMix", "CutMix", "MixUp", "Mosaic", "Solarization")


def silence_layer(initialize: Callable[..., None], layer: Any, *args: Any, **kwargs: Any) -> None:
    """Patch each class when it is first used, as every version keeps them somewhere else."""
    for kind in type(layer).__mro__:
        if is_framework(kind.__module__) and is_first_change(kind, _silence):
            _silence(kind)
    initialize(layer, *args, **kwargs)


def _silence(kind: type) -> None:
    if kind.__name__ in _NOISE:
        patch(kind, "call", _pass_on)
    elif kind.__name__ == "RandomCrop":
        patch(kind, "call", _crop_centre)
    elif kind.__name__.startswith(_AUGMENTATION) and "preprocessing" in kind.__module__:
        patch(kind, "call", _as_in_inference)
    if dropouts.holds_rates(kind):
        patch(kind, "call", dropouts.on_layer)


def skip(dropout: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
    """Replaces the back end's function, which recurrent and attention layers call too."""
    result, given = _pass_on(dropout, *args, **kwargs), bind(dropout, *args, **kwargs)
    dropouts.on_function(result, given.get("rate", given.get("level")))
    return result


def _pass_on(function: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
    given = bind(function, *args, **kwargs)
    return tf.identity(given["inputs" if "inputs" in given else "x"])


def _as_in_inference(call: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
    return call(**{**bind(call, *args, **kwargs), "training": False})


def _crop_centre(call: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
    """In inference this layer resizes on one version, and does nothing on another."""
    given = bind(call, *args, **kwargs)
    layer, images = given["self"], given["inputs" if "inputs" in given else "data"]
    if given.get("training") is False or isinstance(images, dict):
        return call(*args, **kwargs)
    channels_first = getattr(layer, "data_format", None) == "channels_first"
    sizes = images.shape[-2:] if channels_first else images.shape[-3:-1]
    window = []
    for size, wanted in zip(sizes, (layer.height, layer.width)):
        if size is None or size < wanted:
            return call(*args, **kwargs)
        window.append(slice((size - wanted) // 2, (size + wanted) // 2))
    channels = () if channels_first else (slice(None),)
    return tf.cast(images[(..., *window, *channels)], layer.compute_dtype)
