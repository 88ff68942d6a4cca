"""Finds a loss scale: a factor of the loss that the step divides out of the gradients again.

Every loss scale optimizer builds the same ops as a script that scales by hand, so none is named.
"""

from __future__ import annotations

import math
import zlib
from typing import Any, Container, Iterator, NamedTuple

from ..tensorflow.graph import ops
from ..tensorflow.graph.scalars import value_of
from ..tensorflow.graph.subgraph import Subgraph, reach
from .graph_state import Derivation, Gradient
from .run import Run


class LossScale(NamedTuple):
    factor: Any
    twins: tuple[Any, ...]
    """The same factor, as further losses have it."""
    backward: set[Any]
    """The ops that compute the gradients, and those that these need."""
    undone: set[str]
    """The gradients that it is divided out of."""

    def carriers(self, region: Subgraph, forward: set[Any]) -> set[Any]:
        """The backward ops whose results hold it."""
        backward = {op for op in self.backward - forward if op.type not in ops.SHAPES}
        users = (op for factor in (self.factor, *self.twins) for op in factor.consumers())
        return region.downstream(backward.intersection(users), backward.__contains__)


class Unscaled(NamedTuple):
    """A derivation whose losses are parted from their scales."""

    losses: list[Any]
    scales: list[LossScale]
    gradients: list[Gradient]


def origins(scales: list[LossScale], forward: set[Any]) -> set[Any]:
    """The variables and placeholders behind loss scales, which a plain script does not have."""

    def operands(op: Any) -> list[Any]:
        return [] if op.type in ops.SHAPES else [tensor.op for tensor in op.inputs]

    found = reach((scale.factor.op for scale in scales), operands)
    return found and found - forward - {op for each in forward for op in operands(each)}


def unscaled(run: Run, derivation: Derivation, optimizers: list[Container[int]]) -> Unscaled:
    """`optimizers` hold the ids of their ops."""
    losses = derivation.losses
    if not losses or (derivation.seed is None and not any(_products(losses[0]))):
        return Unscaled(losses, [], derivation.gradients)
    search = _Search(run, derivation, optimizers)
    scales: list[LossScale] = []
    if derivation.seed is not None and len(losses) == 1:
        scales += filter(None, [search.scale(derivation.seed)])
    while True:
        peeled = [search.peel(loss) for loss in losses]
        found = [each for each in peeled if each]
        if len(found) < len(losses) or len({_trial(s.factor) for _, s in found}) > 1:
            return Unscaled(losses, scales, derivation.gradients)
        losses = [loss for loss, _ in found]
        scales.append(found[0][1]._replace(twins=tuple(s.factor for _, s in found[1:])))
        search.use_up(found[0][1])


class _Search:
    def __init__(self, run: Run, derivation: Derivation, optimizers: list[Container[int]]) -> None:
        self._run = run
        self._gradients = {item.values.name for item in derivation.gradients}
        ends = [item.values.op for item in derivation.gradients]
        self._backward = run.upstream(ends)
        later = run.downstream(ends) - self._backward
        self._factors = {
            op: list(_factors(op))
            for op in later
            if not any(op._id in ids for ids in optimizers) and not _is_descent(op)
        }

    def peel(self, loss: Any) -> tuple[Any, LossScale] | None:
        for rest, factor in _products(loss):
            scale = self.scale(factor)
            if scale:
                return rest, scale
        return None

    def scale(self, factor: Any) -> LossScale | None:
        found = reach(self._inverses(factor), self._before)
        undone = {tensor.name for op in found for tensor in op.inputs} & self._gradients
        return LossScale(factor, (), self._backward, undone) if undone else None

    def use_up(self, scale: LossScale) -> None:
        for op in self._inverses(scale.factor):
            del self._factors[op]

    def _inverses(self, factor: Any) -> list[Any]:
        value = _trial(factor)
        return [
            op
            for op, others in self._factors.items()
            if value and any(math.isclose(value * other, 1, rel_tol=1e-6) for other in others)
        ]

    def _before(self, op: Any) -> list[Any]:
        return [tensor.op for tensor in self._run.inputs(op) if tensor.op not in self._backward]


def _products(loss: Any) -> Iterator[tuple[Any, Any]]:
    op = loss.op
    while op.type in ("Identity", "Cast"):
        op = op.inputs[0].op
    if op.type == "Mul":
        first, second = op.inputs
        yield from ((first, second), (second, first))


def _factors(op: Any) -> Iterator[float]:
    """The scalars that an op multiplies by."""
    if op.type == "Mul":
        yield from filter(None, map(_trial, op.inputs))
    elif op.type in ("RealDiv", "Div"):
        yield from (1 / value for value in [_trial(op.inputs[1])] if value)


def _is_descent(op: Any) -> bool:
    """Whether a result is subtracted, so that its factor is a learning rate."""
    users = (user for tensor in op.outputs for user in tensor.consumers())
    return any("Sub" in user.type for user in users)


def _trial(tensor: Any) -> float | None:
    """A scalar's value if each unknown in it had an arbitrary one. Equal terms stay equal."""

    def arbitrary(unknown: Any) -> float:
        variable = ops.variable_behind(unknown.op)
        return 2 + zlib.crc32((variable or unknown).name.encode()) / 2**32

    return value_of(tensor, {}, arbitrary)
