"""Random ops that run at once: drawn on the host outside a tape, and listed as live under one.

`tf.Variable(tf.random.normal(...))` draws before anything shows that the result is a weight. A
module may do so in its first call, so the first step is served from the host even under a tape.
"""

from __future__ import annotations

import functools
import re
import sys
from typing import Any, Callable

import numpy as np

from .... import recording, sources
from ....lazy_modules import tf
from ....patching import bind, patch
from ....portable import host_random
from .. import frames, internals
from . import distributions, live_ops

_GENERATED = re.compile(r"tensorflow(_core)?\.python\.ops\.gen_\w+")


def install() -> None:
    modules = {id(m): m for name, m in list(sys.modules.items()) if _GENERATED.fullmatch(name)}
    faces = () if tf.__version__.startswith("1.") else (tf, tf.compat.v1, tf.compat.v2)
    exports = {face.raw_ops for face in faces}
    for module in modules.values():
        # Each op is there as `RandomUniform`, for `tf.raw_ops`, and as `random_uniform`.
        types = {n.lower(): n for n in vars(module) if n[0].isupper() and live_ops.draws_numbers(n)}
        for name in list(vars(module)) if types else ():
            op_type = types.get(name.replace("_", ""))
            if op_type:
                around = functools.partial(_run, op_type)
                patch(module, name, around)
                for raw_ops in (each for each in exports if hasattr(each, op_type)):
                    patch(raw_ops, op_type, around)


def _run(op_type: str, op: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
    result = op(*args, **kwargs)  # it checks the arguments, and gives the shape and type
    if not tf.executing_eagerly():
        return result
    # The script's seed decides what a stateless op gives, and two calls may rely on sharing it.
    is_free = not op_type.startswith("State") and not _is_in_later_step()
    if is_free or frames.is_initializing():
        drawn = _draw(op_type, bind(op, *args, **kwargs), result)
        if drawn is not None:
            return drawn
    source = frames.layer_source() or sources.caller()
    recording.current().live_random_op(op_type, op_type, source)
    return result


def _draw(op_type: str, given: Any, like: Any) -> Any:
    if distributions.of(op_type) and like.dtype.is_floating:
        return tf.constant(distributions.values(op_type, like))
    if op_type == "RandomUniformInt":
        shape, low, high = like.shape.as_list(), int(given["minval"]), int(given["maxval"])
        integers = host_random.fresh("integers", shape).state.randint(low, high, shape, np.int64)
        return tf.cast(integers, like.dtype)
    if op_type == "RandomShuffle":
        rows = like.shape.as_list()[:1]
        order = host_random.fresh("shuffle", rows).permutation(*rows) if rows else None
        return like if order is None else tf.gather(given["value"], order)
    return None


def _is_in_later_step() -> bool:
    return bool(recording.current().next_step and internals.is_under_tape())
