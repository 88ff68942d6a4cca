"""Reduces the tensors that an eager step or a `tf.function` has left."""

from __future__ import annotations

import functools
from typing import Any, Sequence

from ....history.summary import Job, Reducer
from ....lazy_modules import tf
from .. import strategies
from . import reductions


class EagerReducer(Reducer):
    """NumPy reads a CPU's tensors in place. Those of another device are reduced there."""

    def _run(self, jobs: Sequence[Job]) -> list[Sequence[Any]]:
        is_remote = [all(map(is_on_accelerator, tensors)) for _, tensors in jobs]
        if not any(is_remote):
            return super()._run(jobs)
        remote = [job for job, it in zip(jobs, is_remote) if it]
        function = _compiled(
            tuple((name, tuple(it.dtype for it in given)) for name, given in remote)
        )
        found = iter(function(*(tensor for _, given in remote for tensor in given)))
        local = iter(super()._run([job for job, it in zip(jobs, is_remote) if not it]))
        return [[it.numpy() for it in next(found)] if there else next(local) for there in is_remote]

    def _array(self, tensor: Any) -> Any:
        return super()._array(tensor._numpy() if hasattr(tensor, "_numpy") else tensor)

    def _is_float(self, tensor: Any) -> bool:
        return bool(getattr(tensor.dtype, "is_floating", None) or super()._is_float(tensor))


def read(variable: Any, replica: int) -> Any:
    """A replica's value of a weight, on its device. `read_value` takes several times as long."""
    copy = strategies.copy_of(variable, replica)
    return tf.raw_ops.ReadVariableOp(resource=copy.handle, dtype=copy.dtype)


def is_on_accelerator(tensor: Any) -> bool:
    return hasattr(tensor, "_numpy") and "CPU" not in tensor.device


@functools.lru_cache(maxsize=16)
def _compiled(kinds: tuple[tuple[str, tuple[Any, ...]], ...]) -> Any:
    """One call serves a whole step, with tensors of any shape."""

    def reduce(*tensors: Any) -> list[Any]:
        given = iter(tensors)
        return [getattr(reductions, name)(*(next(given) for _ in types)) for name, types in kinds]

    specs = [tf.TensorSpec(None, dtype) for _, types in kinds for dtype in types]
    return tf.function(reduce, autograph=False).get_concrete_function(*specs)
