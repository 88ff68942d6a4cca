"""The settings of an op, or of all the ops behind one call of the script."""

from __future__ import annotations

import re
from collections import defaultdict
from typing import Any, Iterable

from ..tensorflow.graph import ops

# Versions disagree on `exponential_avg_factor`, which stands in for a momentum on some.
_NOISE = re.compile(
    r"_.*|[A-Z].*|seed2?|.*_mask|use_\w+|grad_\w|validate_\w+|exponential_avg_factor|\w*name"
    r"|container|message|token|config\w*|executor_type|parallel_iterations|is_constant"
)
_ARITHMETIC = re.compile(
    r"Add(V2)?|Sub|Mul|(Real|Floor)?Div|Pow|M(ax|in)imum|(Greater|Less)(Equal)?|ClipByValue"
)


def of(op: Any) -> dict[str, Any]:
    if op.type == "Const":
        return {}
    found = {key: _plain(value) for key, value in op.node_def.attr.items()}
    found = {key: value for key, value in sorted(found.items()) if not _NOISE.fullmatch(key)}
    axis = ops.constant(ops.argument(op, "axis", "reduction_indices", "dim", "dimension"))
    if axis is not None:
        found["axis"] = axis.tolist()
    for value in map(ops.constant, op.inputs if _ARITHMETIC.fullmatch(op.type) else ()):
        if value is not None and value.size == 1 and value.dtype.kind == "f":
            # As text: a healthy port may spell a formula with other constants.
            found["constant"] = f"{value.item():.7g}"
            if re.search(r"(^|/)batchnorm(_\d+)?/add$", op.name) and value.itemsize > 2:
                found["epsilon"] = value.item()
    return {key: value for key, value in found.items() if value is not None}


def of_call(inside: Iterable[Any]) -> dict[str, Any]:
    """Those on which its ops agree, and all of its constants."""
    values: dict[str, list[Any]] = defaultdict(list)
    for op in inside:
        for key, value in of(op).items():
            if value not in values[key]:
                values[key].append(value)
    if "constant" in values:
        values["constant"] = [", ".join(values["constant"])]
    return {key: found[0] for key, found in values.items() if len(found) == 1}


def of_layer(layer: object) -> dict[str, Any]:
    """Those that a layer's ops do not show on every version."""
    if layer is None:
        return {}
    found = {key: vars(layer).get(key) for key in ("epsilon", "momentum", "rate")}
    found["activation"] = getattr(vars(layer).get("activation"), "__name__", None)
    return {key: value for key, value in found.items() if isinstance(value, (float, str))}


def _plain(value: Any) -> Any:
    kind = value.WhichOneof("value")
    if kind == "s":
        return value.s.decode(errors="replace")
    if kind == "list":
        return list(value.list.i) or None
    return getattr(value, kind) if kind in ("f", "i", "b") else None
