"""Horovod's all-reduces in a trace, and the number of its ranks in a replay."""

from __future__ import annotations

import functools
from typing import Any, Callable

from ... import recording
from ...patching import bind, patch_function, patch_once
from ...replay.sharing import recorded_replicas
from ..tensorflow.tracing import exchanges, hooks

# The last two put the first two into a branch of a graph.
_REDUCTIONS = ("allreduce", "grouped_allreduce", "_allreduce_cond", "_grouped_allreduce_cond")


def show_recorded_size(basics: Any) -> None:
    """A script scales its learning rate by the size, and leaves out its collectives if it is 1."""
    if recording.current().settings.replay:
        patch_once(basics.HorovodBasics, "size", _size)
        if hasattr(basics.HorovodBasics, "_process_set_size"):
            patch_once(basics.HorovodBasics, "_process_set_size", _size)


def follow_reductions(horovod: Any) -> None:
    if hooks.is_on():
        for name in (*_REDUCTIONS, "_allreduce"):  # Synchronized normalization calls this one.
            if hasattr(horovod, name):
                default = horovod.Sum if name == "_allreduce" else horovod.Average
                patch_function(getattr(horovod, name), functools.partial(_reduce, horovod, default))


def _size(size: Callable[..., int], basics: Any, *process_set: int) -> int:
    """The set with the number 0 has all ranks."""
    real = size(basics, *process_set)
    return (
        real
        if any(process_set)
        else max(real, recorded_replicas(recording.current().settings).total)
    )


def _reduce(horovod: Any, default: int, reduce: Callable[..., Any], *args: Any, **kw: Any) -> Any:
    received, given = reduce(*args, **kw), bind(reduce, *args, **kw)
    count = given.get("process_set", horovod).size()
    op = given.get("op")
    if op is None:
        op = horovod.Sum if given.get("average") is False else default
    scale = given.get("prescale_factor", 1) * given.get("postscale_factor", 1)
    factor = {horovod.Sum: scale, horovod.Average: scale / count}.get(op)
    sent = args[0] if args else given.get("tensor", given.get("tensors"))
    hooks.note_exchanges(exchanges.over_ranks(sent, received, count, factor))
    return received
