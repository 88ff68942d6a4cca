"""The precisions in which a device may compute, and which op types are held to which."""

from __future__ import annotations

from typing import Any, Iterable, Mapping, NamedTuple

from ..lazy_modules import np

PRODUCTS = "products"
ALL = "all"


class Precision(NamedTuple):
    """Precisions are ordered from fine to coarse."""

    unit: float
    """The relative error of one op."""
    smallest: float
    """The absolute error of one op, which matters for subnormal numbers."""
    name: str


# Its own unit is 2**-24. Devices differ by more, in `exp`, `rsqrt` and the order of a sum.
FLOAT32 = Precision(2.0**-18, 0.0, "float32")
TF32 = Precision(2.0**-11, 0.0, "tf32")
FLOAT16 = Precision(2.0**-11, 2.0**-25, "float16")
BFLOAT16 = Precision(2.0**-8, 0.0, "bfloat16")
NAMED = {precision.name: precision for precision in (FLOAT32, TF32, FLOAT16, BFLOAT16)}
HALVES = (FLOAT16, BFLOAT16)


def parse(text: str) -> dict[str, Precision]:
    """Read `float16`, `MatMul=float16,Softmax=bfloat16` or `all=float16`. Raises `ValueError`."""
    found = {}
    for item in text.split(","):
        op, equals, name = (part.strip() for part in item.rpartition("="))
        if name.lower() not in NAMED or (equals and not op.isidentifier()):
            raise ValueError(
                f"expected one of {', '.join(NAMED)}, or a list such as "
                f"MatMul=float16,Softmax=float16 or all=float16, not {text!r}"
            )
        found[op.lower() or PRODUCTS] = NAMED[name.lower()]
    return found


def given_for(given: Mapping[str, Precision], ops: Iterable[str]) -> Precision | None:
    """The coarsest precision that the user has given for one of these op types, or for all."""
    named = [given[op.lower()] for op in ops if op.lower() in given]
    return max(named) if named else given.get(ALL)


def shown_by(array: Any) -> Precision:
    """The coarsest type that holds every element. A float32 result hardly ever fits a half type."""
    if array.dtype == np.float16:
        return FLOAT16
    if array.dtype != np.float32 or not array.size:
        return FLOAT32
    bits = int(np.bitwise_or.reduce(array.reshape(-1).view(np.uint32)))
    if bits & 0xFFFF:
        return FLOAT32 if bits & 0x1FFF else FLOAT16
    # The subnormal numbers of float16 have so few digits that they fit bfloat16 too.
    is_subnormal = np.abs(array).max() < 2.0**-14 and (array.astype(np.float16) == array).all()
    return FLOAT16 if is_subnormal else BFLOAT16
