"""What an adapter tells a step about a tensor, apart from its value."""

from __future__ import annotations

from typing import Any, Hashable, Mapping, NamedTuple

from .sources import Source


class Op(NamedTuple):
    """An op that ran between two tapped tensors, or the optimizer that updated a weight."""

    op: str
    source: Source | None = None
    attributes: Mapping[str, Any] | None = None


class Weight(NamedTuple):
    key: Hashable
    """The same for every `Weight` that stands for this variable."""
    path: str
    """Its layers and its own name, such as `encoder_dense_kernel`."""
    source: Source | None = None
    variable: Any = None
    position: int = 0
    """The place of its layer in the forward pass."""


class Label(NamedTuple):
    name: str
    """The name that it should have, without the prefix of its role. The step makes it unique."""
    role: str
    output: int = 0
    source: Source | None = None
    """For a weight that an optimizer has just updated, the line that made the optimizer."""
    inputs: tuple[Hashable, ...] = ()
    """The keys of the nearest tapped tensors that it was computed from: all of them, or none."""
    weight: Weight | None = None
    """The weight of which this is the value or the gradient."""
    op: str | None = None
    """The type of the op, layer or optimizer, such as "Dropout"."""
    attributes: Mapping[str, Any] | None = None
    """Its settings, such as `epsilon`. Only plain values are kept."""
    weights: tuple[Weight, ...] = ()
    """The weights that the op or layer itself reads."""
    between: tuple[Op, ...] | None = None
    """The ops that ran after `inputs` and were not tapped, or None if that is not known."""
    half: str | None = None
    """The half type in which a part of the work since `inputs` was done."""
    precedence: int | None = None
    """Tensors that want one name get it in this order, and otherwise in that of their taps."""
