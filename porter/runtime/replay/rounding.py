"""Runs an op as a less exact device would. How far that moves a result is its allowance."""

from __future__ import annotations

import math
import random
from contextlib import suppress
from typing import Any, Callable, Sequence

from .. import arrays
from ..lazy_modules import np
from .precision import FLOAT16, FLOAT32, Precision, shown_by

_FLOAT32_ULP = 2.0**-24
Compute = Callable[[Sequence[Any]], Sequence[Any]]


class Tensors:
    """A framework's tensors. This class serves nodes that take and give NumPy's arrays."""

    header: Sequence[str] = ()
    """The first lines of a reproducer. They define `tensor(array, dtype)` and `array(tensor)`."""

    def literal(self, array: Any, dtype: str) -> str:
        """An expression for a small tensor, in a reproducer."""
        if not array.size:
            return f'tensor(np.zeros({array.shape}), "{dtype}")'
        if array.dtype.kind == "f":  # with no more digits than its type needs
            array = array.astype(str).astype(float)
        text = str(array.tolist())
        if array.dtype.kind in "fc":
            text = text.replace("inf", "np.inf").replace("nan", "np.nan")
        return f'tensor({text}, "{dtype}")'

    def tensor(self, array: Any, dtype: str) -> Any:
        return np.asarray(array, "float32" if dtype == "bfloat16" else dtype)

    def array(self, tensor: Any) -> Any:
        return arrays.storable(tensor).array

    def dtype(self, tensor: Any) -> str:
        """Its name, or "" for what is not a tensor of numbers."""
        return str(getattr(tensor, "dtype", "")).lower()

    def rounded(self, tensor: Any, precision: Precision) -> Any:
        """A float32 tensor with each element at the nearest number of a coarser type."""
        array = self.array(tensor)
        if precision is FLOAT16:
            return self.tensor(array.astype(np.float16), "float32")
        dropped = np.uint32(precision.unit / _FLOAT32_ULP)
        bits = array.view(np.uint32)
        even = ((bits & dropped) != 0).astype(np.uint32)
        bits = (bits + even + np.uint32(dropped // 2 - 1)) & ~np.uint32(dropped - 1)
        return self.tensor(np.asarray(bits).view(np.float32), "float32")


class Rounding:
    def __init__(self, tensors: Tensors) -> None:
        self._tensors = tensors

    def around(self, compute: Compute, inputs: Sequence[Any], is_product: bool) -> Sequence[Any]:
        raise NotImplementedError


class HalfProducts(Rounding):
    """What an NPU does by default: only matrix products and convolutions are rounded."""

    def __init__(self, tensors: Tensors, precision: Precision, rounds_results: bool = True) -> None:
        super().__init__(tensors)
        self._precision = precision
        self._rounds_results = rounds_results

    def around(self, compute: Compute, inputs: Sequence[Any], is_product: bool) -> Sequence[Any]:
        if not is_product:
            return compute(inputs)
        results = compute(list(map(self._rounded, inputs)))
        return list(map(self._rounded, results)) if self._rounds_results else results

    def _rounded(self, tensor: Any) -> Any:
        is_wide = self._tensors.dtype(tensor) == "float32"
        return self._tensors.rounded(tensor, self._precision) if is_wide else tensor


class HalfOperands(HalfProducts):
    """What mixed precision does: an op whose operands have a half type also computes in it.

    So a gradient may be summed or squared in that type, on its way to a float32 result.
    """

    def __init__(self, tensors: Tensors, precision: Precision, needs_all: bool) -> None:
        """`needs_all` keeps an op in float32 if one operand has that type, such as a weight."""
        super().__init__(tensors, precision)
        self._quantifier = all if needs_all else any

    def around(self, compute: Compute, inputs: Sequence[Any], is_product: bool) -> Sequence[Any]:
        floats = (it for it in inputs if "float" in self._tensors.dtype(it))
        operands = [it for it in map(self._tensors.array, floats) if it.size > 1]
        is_half = [shown_by(it) >= self._precision for it in operands if not _is_whole(it)]
        if not (is_half and self._quantifier(is_half)):
            return super().around(compute, inputs, is_product)
        results = super().around(compute, inputs, is_product=True)
        largest = max(it.size for it in operands)
        if is_product or all(self._tensors.array(it).size < largest for it in results):
            with suppress(Exception):  # The framework may have no such kernel.
                return self._in_half(compute, inputs)
        return results

    def _in_half(self, compute: Compute, inputs: Sequence[Any]) -> Sequence[Any]:
        """A CPU's kernel may round each partial sum too, and only running it tells how much."""
        half = self._precision.name
        results = compute([self._cast(it, "float32", half) for it in inputs])
        return [self._cast(it, half, "float32") for it in results]

    def _cast(self, tensor: Any, old: str, new: str) -> Any:
        tensors = self._tensors
        return (
            tensors.tensor(tensors.array(tensor), new) if tensors.dtype(tensor) == old else tensor
        )


class Noise(Rounding):
    """Moves each operand and result by a random share of one rounding error.

    The share is a hash of the value, so that equal numbers stay equal, as they do on a device.
    Samples come in pairs with opposite signs. So a value that is nearer to a step of a function
    than rounding can tell, such as the input of a ReLU, crosses that step in one of the two.
    """

    def __init__(self, tensors: Tensors, precision: Precision, sample: int) -> None:
        super().__init__(tensors)
        self._precision = precision
        self._hash = np.int32(random.Random(sample // 2).getrandbits(31) | 1)
        self._sign = -1 if sample % 2 else 1

    def around(self, compute: Compute, inputs: Sequence[Any], is_product: bool) -> Sequence[Any]:
        moved = [self._moved(tensor, self._precision.unit) for tensor in inputs]
        results = compute([tensor for tensor, _ in moved])
        # A long sum that is taken in order loses more than one rounding error.
        sizes = [self._size(result) for result in results]
        terms = max((size for _, size in moved), default=1) / min(filter(None, sizes), default=1)
        unit = max(self._precision.unit, min(FLOAT32.unit * 64, _FLOAT32_ULP * math.sqrt(terms)))
        return [self._moved(result, unit)[0] for result in results]

    def _size(self, tensor: Any) -> int:
        is_float = "float" in self._tensors.dtype(tensor)
        return int(np.prod(tuple(tensor.shape))) if is_float else 0

    def _moved(self, tensor: Any, unit: float) -> tuple[Any, int]:
        size = self._size(tensor)
        if not size:
            return tensor, 0
        array = self._tensors.array(tensor)
        array = array.astype(np.promote_types(array.dtype, np.float32), copy=False)
        if _is_whole(array.flat[:8]) and _is_whole(array):
            return tensor, size
        bits = np.ascontiguousarray(array.real, np.float32).view(np.int32).reshape(array.shape)
        shares = (bits * self._hash).astype(np.float32) * np.float32(self._sign * 2.0**-31)
        moved = array * (1 + shares * np.float32(unit))
        if self._precision.smallest:
            moved += np.sign(array) * shares * self._precision.smallest
        return self._tensors.tensor(moved, self._tensors.dtype(tensor)), size


def _is_whole(array: Any) -> bool:
    """Small integers, as in a mask, are exact on every device. `1 - mask` must stay 0."""
    return bool((np.abs(array) <= 256).all() and (np.rint(array) == array).all())
