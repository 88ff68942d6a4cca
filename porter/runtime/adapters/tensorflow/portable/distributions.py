"""The host's stand-ins for TensorFlow's standard uniform and normal ops.

TensorFlow scales and shifts their results itself, so a script gets the distribution it asked for.
"""

from __future__ import annotations

import re
from typing import Any

from ....portable import host_random

_STANDARD = re.compile(
    r"(?:Stateless|Stateful)?(?:(?:Random)?(?P<uniform>Uniform)"
    r"|(?:Random|RandomStandard|Standard)(?P<normal>Normal)"
    r"|(?P<truncated_normal>TruncatedNormal))(?:V2)?"
)


def of(op_type: str) -> str | None:
    """The method of `KeyedRng` that stands for an op, whichever generator a version uses."""
    match = _STANDARD.fullmatch(op_type)
    return match.lastgroup if match else None


def key(op_type: str, result: Any) -> tuple[object, ...]:
    return "tensorflow", of(op_type), tuple(result.shape.as_list())


def values(op_type: str, result: Any, draws: host_random.KeyedRng | None = None) -> Any:
    """An array in the place of an op's result. By default, it is the next one of its kind."""
    draws = draws or host_random.fresh(*key(op_type, result))
    distribution = str(of(op_type))
    drawn = getattr(draws, distribution)(result.shape.as_list()).astype(result.dtype.as_numpy_dtype)
    if distribution == "uniform":
        drawn[drawn == 1] = 0  # rounding must not reach the open end
    return drawn
