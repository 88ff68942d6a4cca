"""The two runs as one graph: what each tensor was computed from, and where each weight stood."""

from __future__ import annotations

import math
import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

from porter.compare.criteria import GROWTH, MARGIN, MASK, coarsest
from porter.compare.examine import Evidence
from porter.compare.kernel.derived import UpdateDifference, measure_unmasked, measure_update
from porter.compare.metrics import Difference
from porter.compare.ordering import layer_of, parameter_of, role_of
from porter.dumps.model import Course, RankStep

FORWARD = (None, "output", "loss")
GIVEN = ("batch", "initial_weight")
WEIGHTS = ("weight", "final_weight")
EPSILONS = {"float64": 2.0**-52, "float32": 2.0**-23, "float16": 2.0**-10, "bfloat16": 2.0**-7}


class Node:
    """One pair of tensors."""

    def __init__(self, evidence: Evidence) -> None:
        self.evidence, self.difference = evidence, evidence.difference
        self.pair, self.sides, self.arrays = evidence.pair, evidence.pair.sides, evidence.arrays
        self.files = [file for file in (evidence.reference, evidence.candidate) if file]
        self.shape = self.files[0].shape or ()
        self.name, self.role = self.sides[0].key.name, role_of(evidence.pair)
        self.step = self.sides[0].key.place.step or 0
        is_of_weight = self.role not in (*FORWARD, "batch")
        self.parameter = parameter_of(evidence.pair) if is_of_weight else None
        self.inputs: list[Node] = []
        self.knows_inputs = False
        self.reads: set[str] = set()
        """The parameters that its op or layer uses."""
        self.before: Node | None = None
        """For a weight, its latest earlier value."""
        self.gradient: Node | None = None

    @property
    def is_matrix(self) -> bool:
        return sum(length > 1 for length in self.shape) > 1

    @property
    def is_measured(self) -> bool:
        """Whether both sides hold floats, and nothing that is not a number."""
        it = self.difference
        return bool(it and it.finite and not it.discrete and not it.is_unbounded)

    @property
    def is_identical(self) -> bool:
        it = self.difference
        return bool(it and not (it.differing or it.is_unbounded))

    @cached_property
    def half(self) -> str:
        """The coarsest type that either side is stored or computed in."""
        return coarsest(*(it.dtype for it in self.files), *(side.half for side in self.sides))

    @property
    def span(self) -> int:
        """The number of steps that a weight's update covers."""
        before = self.before
        return max(1, self.step - before.step + (before.role == "initial_weight")) if before else 1

    @cached_property
    def update(self) -> UpdateDifference | None:
        """Of a weight. With no earlier value, a vector may be all update, as a bias is."""
        arrays, before, gradient = self.arrays, self.before, self.gradient
        if not (arrays and self.role in WEIGHTS and self.is_measured):
            return None
        if not (before or (gradient and not self.is_matrix)):
            return None
        if not (_differ(self) or (before and _differ(before))):
            return None
        epsilon = min(EPSILONS.get(array.dtype, 0.0) for array in arrays)
        last_bits = epsilon * min(self.span, GROWTH * math.sqrt(self.span))
        return self.measure_update(gradient, last_bits)

    def measure_update(
        self, gradient: Node | None = None, last_bits: float = 0.0
    ) -> UpdateDifference:
        """By default the whole difference of the updates, with nothing explained away."""
        after, before, derived = (it.arrays if it else None for it in (self, self.before, gradient))
        assert after
        return measure_update(after, before, derived, last_bits, self.span)

    @cached_property
    def judged(self) -> Difference | None:
        """The difference that counts: that of the update, of the unmasked values, or of all."""
        whole, arrays = self.difference, self.arrays
        if self.update:
            return self.update.difference
        if not (whole and arrays and self.is_measured and whole.differing):
            return whole
        if whole.reference.peak >= MASK:
            limit = whole.reference.peak / MARGIN
            rest = measure_unmasked(arrays, limit)
            if rest.reference.peak * MARGIN < limit and rest.relative_l2 > whole.relative_l2:
                return rest
        return whole

    @cached_property
    def error(self) -> float:
        """A relative error, where only what is not a number counts as infinite."""
        difference = self.judged
        if difference is None:
            return 1.0 if self.pair.complete else 0.0
        if difference.is_unbounded:
            return math.inf
        if difference.discrete or not difference.reference.rms:
            return 1.0 if difference.differing else 0.0
        return min(difference.relative_l2, 1e300)

    def is_a(self, kind: re.Pattern[str]) -> bool:
        """Whether its op, or else its name, says that it is of this kind."""
        return any(kind.search(f"{side.op or ''} {side.key.name}") for side in self.sides)


@dataclass
class StepGraph:
    place: RankStep
    nodes: list[Node] = field(default_factory=list)
    may_be_skipped: bool = True
    """False if a recording says that its loss scaler did not skip this step."""

    @property
    def number(self) -> int:
        return self.place.step or 0

    def having(self, *roles: str | None) -> list[Node]:
        return [node for node in self.nodes if node.role in roles]


def connect(
    evidence: Sequence[Evidence], courses: Sequence[tuple[Course, Course]]
) -> tuple[list[Node], list[list[StepGraph]]]:
    """A node for each pair, and the steps of each rank."""
    nodes = list(map(Node, evidence))
    steps: dict[RankStep, StepGraph] = {}
    for node in nodes:
        place = node.sides[0].key.place
        steps.setdefault(place, StepGraph(place)).nodes.append(node)
    ranks: dict[int, list[StepGraph]] = defaultdict(list)
    histories: dict[int, dict[object, list[Node]]] = defaultdict(lambda: defaultdict(list))
    parameters = {node.parameter for node in nodes if node.parameter}
    for step in steps.values():
        ranks[step.place.rank].append(step)
        skips = (
            it.skipped_steps for pair in courses if pair[0].rank == step.place.rank for it in pair
        )
        step.may_be_skipped = all(it is None or step.number in it for it in skips)
        _link_inputs(step, parameters)
        _link_weights(step, histories[step.place.rank])
    return nodes, list(ranks.values())


def _link_inputs(step: StepGraph, parameters: set[str]) -> None:
    named: dict[tuple[int, str], list[Node]] = defaultdict(list)
    weights = {
        (number, side.key.name): node.parameter
        for node in step.having(*WEIGHTS)
        for number, side in enumerate(node.pair)
        if side
    }
    layers: dict[str, list[Node]] = defaultdict(list)
    for node in step.nodes:
        for number, side in enumerate(node.pair):
            if side is None:
                continue
            found = [named.get((number, name), []) for name in side.inputs]
            node.inputs += [it for each in found for it in each if it not in node.inputs]
            node.knows_inputs |= side.between is not None and all(found) and bool(found)
            node.reads.update(
                weights.get((number, it)) or it.removeprefix("weight_") for it in side.weights
            )
            named[number, side.key.name].append(node)
        if node.role in FORWARD:
            layers[re.sub(r"-\d+$", "", node.name)].append(node)  # A shared layer's later calls.
    for parameter in parameters:
        for node in layers.get(layer_of(parameter, layers) or "", ()):
            node.reads.add(parameter)


def _differ(*nodes: Node) -> bool:
    return all(node.difference and node.difference.differing for node in nodes)


def _link_weights(step: StepGraph, history: dict[object, list[Node]]) -> None:
    gradients = {(it.parameter, it.shape): it for it in step.having("gradient") if it.is_measured}
    for node in step.having("initial_weight", *WEIGHTS):
        if not node.is_measured:
            continue
        key = node.parameter, node.shape
        earlier = history[key]
        if node.role == "initial_weight" and earlier and _differ(earlier[-1], node):
            node.role = "weight"  # Another model has trained it, as in a GAN.
        if node.role == "initial_weight":
            earlier.clear()
        else:  # Two models may use one name, and then their optimizers tell them apart.
            alike = [it for it in earlier if it.sides[-1].source == node.sides[-1].source]
            node.before = next(reversed(alike or earlier), None)
            node.gradient = gradients.get(key) if node.sides[0].role != "initial_weight" else None
        earlier.append(node)
