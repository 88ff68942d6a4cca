"""Initial weights, drawn on the host.

A weight's generator is chosen when its layer asks for it, by its shape and the number of weights
of that shape before it. Keras may call the initializer later, twice, or not at all, as when the
weight is restored from a checkpoint.
"""

from __future__ import annotations

import functools
import importlib
import inspect
import math
import sys
from contextlib import ExitStack, nullcontext
from typing import Any, Callable

import numpy as np

from ....adapter import is_framework
from ....lazy_modules import tf
from ....patching import bind, patch, replaced
from ....portable import host_random
from ...tensorflow import internals
from ..versions import root_of

_CONSTANT = ("Zeros", "Ones", "Constant", "Identity")
# The standard deviation of a standard normal that is cut at -2 and 2.
_TRUNCATED_STDDEV = 0.87962566103423978
# TensorFlow's generated functions behind every uniform and normal draw, and their stand-ins.
_GENERATED = {
    "gen_random_ops": ("random_uniform", "random_standard_normal", "truncated_normal"),
    "gen_stateless_random_ops": (
        "stateless_random_uniform",
        "stateless_random_normal",
        "stateless_truncated_normal",
    ),
    "gen_stateless_random_ops_v2": (
        "stateless_random_uniform_v2",
        "stateless_random_normal_v2",
        "stateless_truncated_normal_v2",
    ),
}


def draw_on_host(base: Any) -> None:
    patch(base, "add_weight", functools.partial(_add_weight, f"{root_of(base)}.initializers"))


def _add_weight(home: str, add: Callable[..., Any], layer: Any, *args: Any, **kwargs: Any) -> Any:
    if "args" in inspect.signature(add).parameters:  # late Keras 3 sorts them out by itself
        given = {**dict(zip(("shape", "initializer", "dtype"), args)), **kwargs}
    else:
        given = bind(add, layer, *args, **kwargs)
        del given["self"]
    # A getter is `get_variable`, which v1 layers use, and which may reuse a variable.
    initializer = None if "getter" in given else _resolve(home, given)
    if initializer is None or _built_in(initializer) in _CONSTANT:
        return add(layer, *args, **kwargs)
    shape = () if given.get("shape") is None else given["shape"]
    draws = host_random.fresh("keras weight", _dimensions(shape))
    # A tf.function would put off initializing it until the step runs, too late to be dumped.
    with tf.init_scope() if internals.is_eager_mode() else nullcontext():
        return add(layer, **{**given, "initializer": _OnHost(initializer, draws, layer)})


def _dimensions(shape: Any) -> list[int]:
    return [int(size) for size in tf.TensorShape(shape).as_list()]


def _resolve(home: str, given: dict[str, Any]) -> Any:
    """The initializer that Keras would use, or None for a weight that is not of floats."""
    if not _dtype(given.get("dtype")).is_floating:
        return None
    named = given.get("initializer")
    initializer = importlib.import_module(home).get("glorot_uniform" if named is None else named)
    return initializer() if inspect.isclass(initializer) else initializer


def _dtype(dtype: Any) -> Any:
    try:
        return tf.as_dtype(dtype or "float32")
    except TypeError:  # Keras 3 has names of its own, such as "int" and "int4"
        return tf.float32 if dtype == "float" else tf.variant


def _built_in(initializer: Any) -> str | None:
    """The name of the framework's class that gives this initializer its values, if one does."""
    owner = next(kind for kind in type(initializer).__mro__ if "__call__" in vars(kind))
    return owner.__name__ if is_framework(owner.__module__) else None


class _OnHost:
    """An initializer that gives the same value however often it is called."""

    def __init__(self, initializer: Any, draws: host_random.KeyedRng, layer: Any) -> None:
        self._initializer = initializer
        self._draws = draws
        # Late Keras 3 tells an initializer this layer's axes, and so changes its scale.
        self._plain_fans = type(layer).__name__ == "EinsumDense"
        self._value: Any = None
        self.autograph_info__ = None

    def __call__(self, shape: Any, dtype: Any = None, **kwargs: Any) -> Any:
        if self._value is None:
            with tf.init_scope():
                self._value = self._make(shape, dtype, kwargs)
        return self._value

    def _make(self, shape: Any, dtype: Any, kwargs: dict[str, Any]) -> Any:
        values = self._draw(_dimensions(shape))
        if values is not None:
            return _constant(values, dtype)
        draws: list[Any] = [self._draws.uniform, self._draws.normal, self._draws.truncated_normal]
        with ExitStack() as stack:
            for name, functions in _GENERATED.items():
                module = sys.modules.get(f"tensorflow.python.ops.{name}")
                for function, draw in zip(functions if module else (), draws):
                    stand_in = functools.partial(_generate, draw, getattr(module, function))
                    stack.enter_context(replaced(module, function, stand_in))
            return self._initializer(shape, dtype=dtype, **kwargs)

    def _draw(self, shape: list[int]) -> Any:
        """The values of a built-in initializer. None for any other, which has to be run."""
        asked, draws, kind = self._initializer, self._draws, _built_in(self._initializer)
        if kind == "RandomUniform":
            return draws.uniform(shape, asked.minval, 1 if asked.maxval is None else asked.maxval)
        if kind == "RandomNormal":
            return draws.normal(shape, asked.mean, asked.stddev)
        if kind == "TruncatedNormal":
            return draws.truncated_normal(shape, asked.mean, asked.stddev)
        if kind in ("Orthogonal", "OrthogonalInitializer") and len(shape) > 1:
            return draws.orthogonal(shape, asked.gain)
        if kind != "VarianceScaling":
            return None
        fan_in, fan_out = self._fans(shape)
        fan = {"fan_in": fan_in, "fan_out": fan_out, "fan_avg": (fan_in + fan_out) / 2}[asked.mode]
        variance = asked.scale / max(1.0, fan)
        if asked.distribution == "uniform":
            return draws.uniform(shape, -math.sqrt(3 * variance), math.sqrt(3 * variance))
        if asked.distribution == "untruncated_normal":
            return draws.normal(shape, 0.0, math.sqrt(variance))
        return draws.truncated_normal(shape, 0.0, math.sqrt(variance) / _TRUNCATED_STDDEV)

    def _fans(self, shape: list[int]) -> list[float]:
        names = ("input_axes", "output_axes")
        axes: list[Any] = [getattr(self._initializer, name, None) for name in names]
        if None not in axes and not self._plain_fans:
            return [float(np.prod(np.take(shape, side))) for side in axes]
        sides = shape[-2:] if len(shape) > 1 else 2 * (shape or [1])
        return [side * float(np.prod(shape[:-2])) for side in sides]


def _generate(draw: Callable[..., Any], op: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
    given = bind(op, *args, **kwargs)
    shape = tf.get_static_value(tf.convert_to_tensor(given["shape"]))
    return op(*args, **kwargs) if shape is None else _constant(draw(shape), given.get("dtype"))


def _constant(values: Any, dtype: Any) -> Any:
    return tf.constant(values.astype(_dtype(dtype).as_numpy_dtype))
