"""Gives a batch the shapes of a recorded one, so that a replay can build the step for those."""

from __future__ import annotations

from typing import Any, Callable

from ...lazy_modules import np, tf
from ...replay.trace import Shapes


def specs(batch: Any, shapes: Shapes) -> Any:
    """For a batch of symbolic tensors."""
    return _mapped(batch, shapes, lambda it, shape: tf.TensorSpec(shape, it.dtype), _spec)


def tensors(batch: Any, shapes: Shapes) -> Any:
    """Its elements are repeated or cut off, so that ids and labels stay valid."""

    def resized(tensor: Any, shape: list[int]) -> Any:
        # Keras 3 hands the arrays of `train_on_batch` to an eager step as they are.
        take = np.take if isinstance(tensor, np.ndarray) else tf.gather
        for axis, size in enumerate(shape):
            tensor = take(tensor, np.arange(size) % int(tensor.shape[axis]), axis=axis)
        return tensor

    return _mapped(batch, shapes, resized, lambda it: it)


def _mapped(
    batch: Any, shapes: Shapes, resize: Callable[[Any, Any], Any], keep: Callable[[Any], Any]
) -> Any:
    """A tensor that only metrics read is not in `shapes`. It gets the others' batch size."""
    sizes = {own[0]: recorded[0] for (_, own), recorded in shapes.items() if own}

    def mapped(item: Any) -> Any:
        own = tf.TensorShape(item.shape) if isinstance(item, (tf.Tensor, np.ndarray)) else None
        if own is None or not own.ndims:
            return keep(item)
        first, *rest = own = own.as_list()
        return resize(
            item, shapes.get((item.dtype.name, tuple(own)), [sizes.get(first, first), *rest])
        )

    return tf.nest.map_structure(mapped, batch)


def _spec(item: Any) -> Any:
    return tf.type_spec_from_value(item) if tf.is_tensor(item) else item
