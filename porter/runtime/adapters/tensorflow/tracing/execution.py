"""Runs single ops, in any mode, unseen by tapes and op callbacks."""

from __future__ import annotations

import functools
from typing import Any, Mapping, Sequence

from ....lazy_modules import np, tf
from ....replay.precision import FLOAT16, TF32, Precision
from ....replay.rounding import Tensors
from .. import internals


@functools.lru_cache(maxsize=None)
def context() -> Any:
    """That of eager execution, which a script with sessions has too."""
    found = internals.module("eager.context").context()
    found.ensure_initialized()
    return found


def execute(kind: str, inputs: Sequence[Any], attrs: Mapping[str, Any], count: int = 1) -> Any:
    if attrs.get("T") == enum("float32"):  # A replay may try the op's kernel for a half type.
        names = (it.dtype.name for it in inputs)
        attrs = {**attrs, "T": enum(next((it for it in names if "float" in it), "float32"))}
    flat = tuple(part for item in attrs.items() for part in item)
    run = internals.module("eager.execute").quick_execute
    return run(kind, count, list(inputs), flat or None, context()) or []


def read(handle: Any, dtype: str) -> Any:
    """A variable's value. It is not copied unless the variable changes while it is held."""
    return execute("ReadVariableOp", [handle], {"dtype": enum(dtype)})[0]


def evenly_spread(kind: str, inputs: Sequence[Any], dtype: str) -> Any:
    """In the place of uniform random numbers, so that a mask of them has the expected share."""
    tensors = EagerTensors()
    shape = tensors.array(inputs[2 if kind.startswith("Stateful") else 0])
    count = int(np.prod(shape))
    return tensors.tensor(((np.arange(count) + 0.5) / max(count, 1)).reshape(shape), dtype)


@functools.lru_cache(maxsize=None)
def enum(dtype: str) -> int:
    return int(tf.as_dtype(dtype).as_datatype_enum)


class EagerTensors(Tensors):
    header = (
        "import tensorflow as tf",
        "",
        "tf.compat.v1.enable_eager_execution()",
        "",
        "",
        "def tensor(values, dtype):",
        "    return tf.cast(tf.constant(np.asarray(values)), dtype)",
        "",
        "",
        "def array(result):",
        "    result = tf.convert_to_tensor(result)",
        '    return (tf.cast(result, "float32") if result.dtype == "bfloat16" else result).numpy()',
    )

    def literal(self, array: Any, dtype: str) -> str:
        is_default = array.size and dtype in ("int32", "bool")
        return str(array.tolist()) if is_default else super().literal(array, dtype)

    def tensor(self, array: Any, dtype: str) -> Any:
        if dtype == "bfloat16":
            return _cast(self.tensor(array, "float32"), dtype)
        array = array.astype(object) if dtype == "string" else np.asarray(array, dtype)
        return _eager_tensor()(array, dtype=enum(dtype))  # Unlike `tf.constant`, it makes no copy.

    def array(self, tensor: Any) -> Any:
        if hasattr(tensor, "_numpy"):
            is_wide = tensor.dtype.name != "bfloat16"
            tensor = (tensor if is_wide else _cast(tensor, "float32"))._numpy()
        return super().array(tensor)

    def dtype(self, tensor: Any) -> str:
        return str(tensor.dtype.name)

    def rounded(self, tensor: Any, precision: Precision) -> Any:
        # Old releases truncate to bfloat16.
        if precision is TF32 or (precision is not FLOAT16 and tf.__version__.startswith("1.")):
            return super().rounded(tensor, precision)
        return _cast(_cast(tensor, precision.name), "float32")


@functools.lru_cache(maxsize=None)
def _eager_tensor() -> Any:
    return functools.partial(
        internals.module("framework.ops").EagerTensor, device=context().device_name
    )


def _cast(tensor: Any, dtype: str) -> Any:
    types = {"SrcT": tensor.dtype.as_datatype_enum, "DstT": enum(dtype)}
    return execute("Cast", [tensor], types)[0]
