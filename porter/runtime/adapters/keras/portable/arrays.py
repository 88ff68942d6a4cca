"""The order of the rows that `fit` is given as arrays: a new host permutation for each pass.

Keras still splits, weights and batches the rows. Only its shuffle of their indices is replaced.
"""

from __future__ import annotations

import sys
from contextlib import ExitStack, contextmanager, nullcontext
from types import SimpleNamespace
from typing import Any, Callable, ContextManager, Iterator

import numpy as np

from .... import recording
from ....lazy_modules import tf
from ....patching import patch, replaced
from ....portable import host_random
from ..versions import modules

_SESSION_LOOPS = modules("engine.training_arrays", "engine.training_arrays_v1")
_running: list[_Order] = []


class _Order:
    def __init__(self) -> None:
        self._key = host_random.fresh("keras fit").seed()
        self.passes = 0

    def current(self, length: int) -> Any:
        draws = host_random.KeyedRng("keras rows", self._key, self.passes)
        return draws.permutation(length).astype("int64")

    def next(self, length: int) -> Any:
        indices = self.current(length)
        self.passes += 1
        return indices

    def shuffle(self, indices: Any) -> None:
        # The same loop shuffles the validation data, which no later version does.
        if sys._getframe(1).f_locals.get("mode", "train") == "train":
            indices[:] = self.next(len(indices))


@contextmanager
def permuted() -> Iterator[None]:
    """Give the enclosed `fit` its own series of orders."""
    _running.append(_Order())
    # NumPy, as the loop of a Keras that trains in a session is to see it.
    numpy = SimpleNamespace(**vars(np))
    numpy.random = SimpleNamespace(shuffle=_running[-1].shuffle)
    with ExitStack() as stack:
        stack.callback(_running.pop)
        for loop in filter(None, map(sys.modules.get, _SESSION_LOOPS)):
            stack.enter_context(replaced(loop, "np", numpy))
        yield


def reorder_keras_2(initialize: Callable[..., None], *args: Any, **kwargs: Any) -> None:
    """One iterator serves all epochs, and shuffles once for each pass."""
    with _shuffling_with(_running[-1].next) if _running else nullcontext():
        initialize(*args, **kwargs)


def reorder_keras_3(get_dataset: Callable[[Any], Any], adapter: Any) -> Any:
    """Each pass has an iterator, and some more are made and dropped: see `count_passes`."""
    if not _running:
        return get_dataset(adapter)
    permutation = _running[-1].current
    with _shuffling_with(permutation), replaced(adapter, "_tf_shuffle", _op(permutation)):
        return get_dataset(adapter)


def count_passes(epochs: Any) -> None:
    def restart(original: Callable[[Any], Any], self: Any) -> Any:
        shuffled = _running and getattr(self.data_adapter, "_shuffle", False)
        if shuffled and self._steps_seen >= self._num_batches:
            _running[-1].passes += 1
        return original(self)

    def create(initialize: Callable[..., None], *args: Any, **kwargs: Any) -> None:
        if _running:
            recording.current().note("On this early Keras 3, every epoch of fit has one order.")
        initialize(*args, **kwargs)

    if hasattr(epochs, "_enumerate_iterator"):
        patch(epochs, "_get_iterator", restart)
    else:
        patch(epochs, "__init__", create)


def _shuffling_with(permutation: Callable[[int], Any]) -> ContextManager[None]:
    generated = sys.modules["tensorflow.python.ops.gen_random_ops"]
    return replaced(generated, "random_shuffle", _op(permutation))


def _op(permutation: Callable[[int], Any]) -> Callable[..., Any]:
    def shuffle(indices: Any, *args: Any, **kwargs: Any) -> Any:
        order = tf.numpy_function(permutation, [tf.size(indices, tf.int64)], tf.int64)
        return tf.ensure_shape(order, indices.shape)

    return shuffle
