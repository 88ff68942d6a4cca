"""Follows the errors of one rank from step to step, and tells how far rounding can carry them."""

import math
from collections.abc import Iterable

from porter.compare.criteria import CHANCE, FEW, GROWTH, ROUNDING
from porter.compare.dataflow import FORWARD, GIVEN, WEIGHTS, Node, StepGraph


class Rounding:
    def __init__(self) -> None:
        self.failed: set[Node] = set()
        self._largest = 0.0
        """Of the step's errors so far, in its weights and outputs."""
        self._gradual = 0.0
        """The same, without those that leapt."""
        self._before_gap = 0.0
        self._outputs: list[Node] = []
        self._flips = 0.0
        self._step = -1
        self._weights: dict[str | None, Node] = {}
        self._explained: dict[str | None, float] = {}
        """For each trained weight, the most that its gradients' errors have done to an update."""
        self._unseen: float | None = None
        """What flips may have done in the steps that were not dumped, if there are any."""

    def begin(self, step: StepGraph) -> None:
        """A step starts from the error of its weights. After a gap, only its end shows that."""
        gap, self._step = step.number - self._step - 1, step.number
        if gap > 0:  # By what came before it, or a fault in the gap would excuse itself.
            self._unseen = max(self._unseen or 0.0, _flips(self._outputs, gap))
            self._before_gap = self._largest * (gap + 1)
        for node in step.having("initial_weight", *(WEIGHTS if gap > 0 else ())):
            if node.span > 1 or not node.before:
                self._weights[node.parameter] = node
        matrices = (
            it.difference for it in self._weights.values() if it.is_matrix and not self.failed
        )
        drift = max((it.relative_l2 for it in matrices if it and it.reference.rms), default=0.0)
        self._largest, self._gradual, self._flips, self._outputs = drift, drift, 0.0, []

    def take(self, node: Node, precision: str, *, has_failed: bool, is_noise: bool) -> None:
        if has_failed:
            self.failed.add(node)
        if node.role in WEIGHTS:
            self._weights[node.parameter] = node
            if node.gradient:
                self._explained[node.parameter] = self._explained_for(node)
        elif node.role in FORWARD and node.is_measured and not (has_failed or is_noise):
            self._largest = max(self._largest, node.error)
            if node.error <= self.expected(node, precision):
                self._gradual = max(self._gradual, node.error)
            if not self.failed:
                self._outputs.append(node)
                self._flips = max(self._flips, _flips([node], 1))

    def expected(self, node: Node, precision: str) -> float:
        """The most that rounding could make of the errors before a node."""
        unit = ROUNDING[precision]
        blind = unit if self._outputs or precision == "float32" else math.sqrt(unit)
        if node.role in GIVEN:
            return GROWTH * self._gradual if node.role == "batch" else 0.0
        if node.role in FORWARD:
            return GROWTH * max(self._gradual, unit)
        if node.role == "gradient":
            return GROWTH * max(self._largest, self._flips, blind)
        if not (node.gradient or node.parameter in self._explained or node.is_matrix):
            return GROWTH * max(self._largest, unit)  # A statistic of the outputs.
        if self._unseen is None or not node.update:
            return self.explained(node)
        unseen = self._unseen if precision == "float32" else max(self._unseen, math.sqrt(unit))
        return max(self.explained(node), GROWTH * unseen)

    def factor(self, node: Node, precision: str) -> float:
        """How far from 1 a factor on a whole tensor may be."""
        error = self._before_gap if node.span > 1 and node.gradient else self._largest
        return GROWTH * max(error, ROUNDING[precision])

    def explained(self, weight: Node) -> float:
        """The part of that which the dumped gradients account for."""
        return GROWTH * self._explained_for(weight)

    def _explained_for(self, weight: Node) -> float:
        known = self._explained.get(weight.parameter, 0.0)
        if self.failed or weight.span > 1 or not (weight.update and weight.gradient):
            return known
        return max(known, weight.update.explained, weight.gradient.error)


def _flips(outputs: Iterable[Node], steps: int) -> float:
    """A gate flips for about a share e of the elements that are off by e. Each changes a term."""
    sized = ((node.error, math.prod(node.shape)) for node in outputs)
    likely = (
        error + 1 / size for error, size in sized if size > FEW and error * size * steps >= CHANCE
    )
    return math.sqrt(max(likely, default=0.0))
