"""The functions of `history.statistics`, as ops of a graph. Each gives a list of tensors."""

from __future__ import annotations

from typing import Any, Callable

from ....history.statistics import LARGEST_FLOAT16, column_factors
from ....lazy_modules import tf


def extremes(tensor: Any) -> list[Any]:
    x = _wide(tensor)

    def largest(x: Any) -> Any:
        return tf.maximum(tf.maximum(tf.reduce_max(x), -tf.reduce_min(x)), 0.0)

    return _extremes(x, tf.math.is_finite(tf.reduce_sum(x)), x, largest)


def gradient(tensor: Any) -> list[Any]:
    x = _wide(tensor)
    norm = _norm(x)
    return [*_extremes(x, norm < LARGEST_FLOAT16, norm, tf.identity), norm]


def loss(tensor: Any) -> list[Any]:
    return [tf.reduce_mean(_wide(tensor))]


def batch(tensor: Any) -> list[Any]:
    if tensor.dtype == tf.string:
        tensor = tf.strings.to_hash_bucket_fast(tensor, 2**24)
    matrix = _matrix(tensor)
    rows, columns = tf.unstack(tf.shape(matrix), 2)
    factors = column_factors(tf.range(columns))
    parts = _bits(matrix), _wide(matrix)
    peak = extremes(parts[1])[0] if tensor.dtype.is_floating else tf.constant(0.0)
    return [*(_margins(it * tf.cast(factors, it.dtype), it) for it in parts), rows, peak]


def weight(tensor: Any, earlier: Any = None) -> list[Any]:
    change = [] if earlier is None else [_norm(_wide(tensor) - _wide(earlier))]
    bits = _bits(_matrix(tensor))
    return [_margins(bits, bits), *change]


def _extremes(x: Any, is_safe: Any, given: Any, shortcut: Callable[[Any], Any]) -> list[Any]:
    """If `x` is safe, the largest value is `shortcut(given)`, and its elements are not counted.

    `tf.cond` would add to the graph's collections, or to its functions.
    """
    largest = shortcut(tf.raw_ops.Switch(data=given, pred=is_safe)[1])
    unsafe = tf.raw_ops.Switch(data=x, pred=is_safe)[0]
    numbers = tf.compat.v1.where(tf.math.is_nan(unsafe), tf.zeros_like(unsafe), tf.abs(unsafe))
    count = tf.reduce_sum(tf.cast(~tf.math.is_finite(unsafe), tf.float32))
    branches = [tf.stack([largest, 0.0]), tf.stack([tf.reduce_max(numbers), count])]
    return list(tf.unstack(tf.raw_ops.Merge(inputs=branches)[0], 2))


def _wide(tensor: Any) -> Any:
    return tensor if tensor.dtype.base_dtype == tf.float32 else tf.cast(tensor, tf.float32)


def _norm(x: Any) -> Any:
    return tf.sqrt(2 * tf.nn.l2_loss(x))


def _bits(tensor: Any) -> Any:
    """A GPU computes int32 on the host, so the sums are taken in int64."""
    is_float = tensor.dtype.is_floating or tensor.dtype.is_complex
    return tf.cast(tf.bitcast(_wide(tensor), tf.int32) if is_float else tensor, tf.int64)


def _matrix(tensor: Any) -> Any:
    if tensor.shape.ndims == 2:
        return tensor
    rows = tf.concat([tf.shape(tensor), [1]], 0)[0]
    return tf.reshape(tensor, [rows, tf.size(tensor) // tf.maximum(rows, 1)])


def _margins(for_rows: Any, for_columns: Any) -> Any:
    return tf.concat([tf.reduce_sum(for_rows, 1), tf.reduce_sum(for_columns, 0)], 0)
