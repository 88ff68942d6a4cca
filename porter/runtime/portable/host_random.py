"""Random values that are the same on every machine, whatever its framework and NumPy.

They come from `RandomState`, whose streams NumPy has frozen, and never from a global generator.
"""

from __future__ import annotations

import hashlib
import itertools
import json
from typing import Any, Iterable, Iterator

import numpy as np

from .. import workers

# Far coarser than the rounding errors of a QR decomposition, which vary with the BLAS library.
GRID = 2.0**-24
_counters: dict[str, Iterator[int]] = {}
workers.before_task.append(_counters.clear)


class KeyedRng:
    """A private generator, which depends on its key alone. Floats come as float64.

    A key is made of strings, numbers and lists of them. It should say what is drawn, such as a
    weight's role and shape, and hold no name or count that a framework makes up.
    """

    def __init__(self, *key: object) -> None:
        digest = hashlib.sha256(_text(key).encode()).digest()
        self.state = np.random.RandomState(np.frombuffer(digest, "<u4"))

    def uniform(self, shape: Iterable[Any], low: Any = 0.0, high: Any = 1.0) -> Any:
        low, high = _floats(low), _floats(high)
        return np.asarray(low + (high - low) * self.state.random_sample(_sizes(shape)))

    def normal(self, shape: Iterable[Any], mean: Any = 0.0, stddev: Any = 1.0) -> Any:
        values = self.state.standard_normal(_sizes(shape))
        return np.asarray(_floats(mean) + _floats(stddev) * values)

    def truncated_normal(
        self,
        shape: Iterable[Any],
        mean: Any = 0.0,
        stddev: Any = 1.0,
        bounds: tuple[float, float] = (-2.0, 2.0),
    ) -> Any:
        """Normal values, drawn again until they are within `bounds`, in standard deviations."""
        values = self.normal(shape)
        flat = values.reshape(-1)
        again = np.arange(flat.size)
        while again.size:
            again = again[(flat[again] < bounds[0]) | (flat[again] > bounds[1])]
            flat[again] = self.state.standard_normal(again.size)
        return np.asarray(_floats(mean) + _floats(stddev) * flat.reshape(values.shape))

    def orthogonal(self, shape: Iterable[Any], gain: float = 1.0) -> Any:
        """Orthonormal rows or columns, with all axes but the last taken as the rows."""
        sizes = _sizes(shape)
        rows, columns = int(np.prod(sizes[:-1])), sizes[-1]
        q, r = np.linalg.qr(self.normal((max(rows, columns), min(rows, columns))))
        q = np.round(q * np.sign(np.diag(r)) / GRID) * GRID
        return float(gain) * (q.T if rows < columns else q).reshape(sizes)

    def permutation(self, length: int) -> Any:
        return self.state.permutation(int(length))

    def seed(self) -> int:
        """A seed for a generator that is kept. It is never 0, which some take for no seed."""
        return int(self.state.randint(1, 2**31 - 1))


def fresh(*key: object) -> KeyedRng:
    """The next generator of this key. Requests with other keys do not move it."""
    return KeyedRng(*key, next(_counters.setdefault(_text(key), itertools.count())))


def _text(key: object) -> str:
    return json.dumps(key, default=int)


def _sizes(shape: Iterable[Any]) -> tuple[int, ...]:
    return tuple(int(size) for size in shape)


def _floats(value: Any) -> Any:
    return np.asarray(value, np.float64)
