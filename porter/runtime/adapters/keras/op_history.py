"""The ops behind tensors. A graph keeps them, and eager ones are noted here in the same form."""

from __future__ import annotations

import itertools
from contextlib import contextmanager
from typing import Any, Callable, Iterable, Iterator, Sequence

from ... import sources
from ...lazy_modules import np, tf
from ...sources import Source
from ..tensorflow import internals
from ..tensorflow.graph import ops

MAX_TENSORS = 500_000
PRODUCTS = ("Mul", "RealDiv", "DivNoNan")
_SETTINGS = ("padding", "strides", "ksize", "dilations", "data_format", "axis", "equation")
# Keras's functions that convert what a layer is given.
_CONVERTERS = {
    *("_maybe_cast_inputs", "_conform_to_reference_input"),
    *("_maybe_convert", "_convert_inputs_to_tensors"),
}
_ids = itertools.count()


class EagerValue:
    """Stands for an eager tensor or an array, without keeping its memory."""

    def __init__(self, dtype: Any, shape: Any, op: EagerOp | None = None) -> None:
        self.dtype, self.shape, self.op = dtype, shape, op
        self.tensor: Any = None
        """Kept only for a loss or a number that is multiplied."""
        self.uses: list[EagerOp] = []

    def consumers(self) -> list[EagerOp]:
        return self.uses


class EagerOp:
    def __init__(self, kind: str, inputs: list[EagerValue], attributes: dict[str, Any]) -> None:
        self._id = next(_ids)
        self.type, self.inputs, self.attributes = kind, inputs, attributes
        self.outputs: list[EagerValue] = []
        self.source: Source | None = None
        self.is_conversion = False


class OpHistory:
    def __init__(self) -> None:
        self._eager_tensor = internals.module("framework.ops").EagerTensor
        self._values: dict[int, EagerValue] = {}
        self._arrays: list[tuple[Any, EagerValue]] = []

    def __len__(self) -> int:
        return len(self._values)

    def value_of(self, tensor: Any) -> Any:
        """A graph's tensor as it is, or what stands for an eager one or an array."""
        if isinstance(tensor, self._eager_tensor):
            if tensor._id not in self._values:
                known = next((value for array, value in self._arrays if _same(array, tensor)), None)
                self._values[tensor._id] = known or EagerValue(tensor.dtype, tensor.shape)
            return self._values[tensor._id]
        if not is_array(tensor):
            return tensor
        known = next((value for array, value in self._arrays if array is tensor), None)
        dtype = tf.float32 if tensor.dtype.kind == "f" else tf.int64
        return known or EagerValue(dtype, tf.TensorShape(tensor.shape))

    def keep(self, tensor: Any) -> Any:
        """The same, and a tensor that is made of this array later will be taken for it."""
        value = self.value_of(tensor)
        if is_array(tensor):
            self._arrays.append((tensor, value))
        return value

    @contextmanager
    def listening(self, is_hidden: Callable[[], bool]) -> Iterator[None]:
        """Note the eager ops that run. Those that are hidden get no line."""

        def note(kind: Any, inputs: Any, attrs: Any, outputs: Any, *_: Any, **__: Any) -> None:
            if outputs and len(self) < MAX_TENSORS and isinstance(outputs[0], self._eager_tensor):
                name = kind.decode() if isinstance(kind, bytes) else kind
                self._note(name, inputs, attrs or (), outputs, is_hidden())

        with internals.op_callback(note):
            yield

    def _note(self, kind: str, inputs: Any, attrs: Any, outputs: Any, is_hidden: bool) -> None:
        tensors = [item for item in inputs if isinstance(item, self._eager_tensor)]
        attributes = _settings(zip(attrs[::2], attrs[1::2]))
        op = EagerOp(kind, list(map(self.value_of, tensors)), attributes)
        if not is_hidden:
            op.source = sources.caller()
            running = (frame.f_code.co_name for frame in sources.frames())
            op.is_conversion = kind == "Cast" and not _CONVERTERS.isdisjoint(running)
        for tensor, value in zip(tensors, op.inputs):
            value.uses.append(op)
            if kind in PRODUCTS and value.shape.ndims <= 1:
                value.tensor = tensor
        for tensor in outputs:
            op.outputs.append(EagerValue(tensor.dtype, tensor.shape, op))
            self._values[tensor._id] = op.outputs[-1]


def is_array(item: object) -> bool:
    return isinstance(item, np.ndarray)


def tensor_of(value: Any) -> Any:
    return value.tensor if isinstance(value, EagerValue) else value


def source_of(op: Any) -> Source | None:
    return op.source if isinstance(op, EagerOp) else ops.source_of(op)


def attributes_of(op: Any) -> dict[str, Any]:
    if isinstance(op, EagerOp):
        return op.attributes
    attrs = op.node_def.attr
    keys = (key for key in sorted(attrs) if key in _SETTINGS or attrs[key].HasField("f"))
    return _settings((key, op.get_attr(key)) for key in keys)


def is_conversion(op: Any) -> bool:
    """Whether an op is a cast that Keras made by itself."""
    if isinstance(op, EagerOp):
        return op.is_conversion
    return op.type == "Cast" and any(frame[2] in _CONVERTERS for frame in op.traceback or ())


def _settings(attrs: Iterable[Sequence[Any]]) -> dict[str, Any]:
    return {
        key: value.decode(errors="replace") if isinstance(value, bytes) else value
        for key, value in attrs
        if key in _SETTINGS or isinstance(value, float)
    }


def _same(array: Any, tensor: Any) -> bool:
    if array.shape != tuple(tensor.shape.as_list()) or not tensor.dtype.is_numpy_compatible:
        return False
    values = tensor.numpy()
    is_numeric = array.dtype.kind in "biuf" and values.dtype.kind in "biuf"
    return is_numeric and bool((array.astype(values.dtype) == values).all())
