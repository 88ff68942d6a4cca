"""Initial weights, drawn by NumPy under the formulas of MindSpore's own initializers."""

from __future__ import annotations

import math
from importlib import import_module
from typing import Any, Callable

import numpy as np

from ....patching import patch
from ....portable.host_random import KeyedRng, fresh
from ....portable.streams import serving_frameworks

# With less of the distribution than this between the bounds, drawing again would take too long.
_LEAST_MASS = 0.01
_GRID_POINTS = 1 << 16


def draw_on_host() -> None:
    initializers: Any = import_module("mindspore.common.initializer")
    for fill in (_random_normal, _random_uniform, _truncated_normal):
        setattr(initializers, fill.__name__, fill)
    patch(initializers.Orthogonal, "_initialize", _orthogonal)
    patch(initializers.Sparse, "_initialize", _with_own_generator)
    patch(import_module("mindspore.nn.layer.rnns")._RNNBase, "__init__", _with_own_generator)


def _draws(array: Any) -> KeyedRng:
    return fresh("mindspore weight", array.shape)


def _random_normal(_seed: int, array: Any, mean: float, sigma: float) -> None:
    array[...] = _draws(array).normal(array.shape, mean, sigma)


def _random_uniform(_seed: int, array: Any, low: float, high: float) -> None:
    array[...] = _draws(array).uniform(array.shape, low, high)


def _truncated_normal(
    _seed: int, array: Any, low: float, high: float, mean: float, sigma: float
) -> None:
    """MindSpore's bounds are values, and not numbers of standard deviations."""
    draws = _draws(array)
    if not sigma:
        array[...] = min(max(mean, low), high)
        return
    first, last = (low - mean) / sigma, (high - mean) / sigma
    if (math.erf(last / math.sqrt(2)) - math.erf(first / math.sqrt(2))) / 2 >= _LEAST_MASS:
        array[...] = draws.truncated_normal(array.shape, mean, sigma, (first, last))
    else:
        array[...] = mean + sigma * _quantiles(draws.uniform(array.shape), first, last)


def _quantiles(shares: Any, first: float, last: float) -> Any:
    """Those of a narrow or distant part of the standard normal distribution."""
    peak = min(max(0.0, first), last)
    grid = np.linspace(max(first, peak - 8), min(last, peak + 8), _GRID_POINTS)
    mass = np.cumsum(np.exp((peak**2 - grid**2) / 2))
    return np.interp(shares, mass / mass[-1], grid)


def _orthogonal(initialize: Callable[..., None], initializer: Any, array: Any) -> None:
    """MindSpore's own decomposition has last bits that vary with the BLAS library."""
    if array.ndim < 2:
        initialize(initializer, array)  # raises the usual error
    matrix = _draws(array).orthogonal((len(array), array[0].size), initializer.gain)
    array[...] = matrix.reshape(array.shape)


def _with_own_generator(method: Callable[..., None], owner: Any, *args: Any, **kwargs: Any) -> None:
    with serving_frameworks(fresh("mindspore weights", type(owner).__name__)):
        method(owner, *args, **kwargs)
