"""Decides which differences matter, by the rules in docs/comparing.md."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from porter.compare.attributes import changes
from porter.compare.criteria import (
    CEILING,
    CHANCE,
    FEW,
    GROWTH,
    MARGIN,
    PRESETS,
    ROUNDING,
    Criteria,
    Tolerance,
    coarsest,
)
from porter.compare.dataflow import FORWARD, GIVEN, WEIGHTS, Node, Step
from porter.compare.metrics import Difference
from porter.compare.noise import Noise, is_factor
from porter.compare.results import Status


class Ruling(NamedTuple):
    status: Status
    reason: str | None = None
    tolerance: float | None = None
    """The relative L2 error that was allowed, if it was by that that the values were judged."""
    expected: float = 0.0
    """The most that rounding could make of the errors before it, were there no ceiling."""
    is_noise: bool = False


def judge(
    steps: Sequence[Step], precisions: Mapping[Node, str], criteria: Criteria
) -> dict[Node, Ruling]:
    """The ruling on each node of one rank that has both sides."""
    if criteria.tolerance:
        asked = criteria.tolerance.preset
        precisions = {node: coarsest(own, asked) for node, own in precisions.items()}
    rulings, errors, noise = {}, _Errors(), Noise(steps, precisions).reasons
    for step in steps:
        errors.begin(step)
        for node in step.nodes:
            if node.evidence.pair.complete:
                ruling = _rule(node, precisions[node], noise.get(node), errors, criteria)
                rulings[node] = ruling._replace(is_noise=True) if node in noise else ruling
                errors.take(node, rulings[node], precisions[node])
    return rulings


class _Errors:
    """Follows the errors of one rank, and tells how far rounding can carry them."""

    def __init__(self) -> None:
        self._weights: dict[str | None, Node] = {}
        self._explained: dict[str | None, float] = {}
        """For each trained weight, the most that its gradients' errors have done to an update."""
        self._next_step, self._has_gap = 0, False
        self.failed: set[Node] = set()
        self.largest = self._gradual = self._flips = 0.0

    def begin(self, step: Step) -> None:
        """A step starts from the error of its weights. After a gap, only its end shows that."""
        follows_gap = step.number > self._next_step
        self._has_gap |= follows_gap
        self._next_step = step.number + 1
        for node in step.having("initial_weight", *(WEIGHTS if follows_gap else ())):
            self._weights[node.parameter] = node
        matrices = (it for it in self._weights.values() if it.is_matrix and it.is_measured)
        drift = max((it.difference.relative_l2 for it in matrices if it.difference), default=0.0)
        self.largest = self._gradual = drift if drift < math.inf and not self.failed else 0.0
        self._flips = 0.0

    def take(self, node: Node, ruling: Ruling, precision: str) -> None:
        if ruling.status == "fail":
            self.failed.add(node)
        if node.role in WEIGHTS:
            self._weights[node.parameter] = node
            if node.gradient:
                self._explained[node.parameter] = self._explained_for(node)
        if (
            node.role not in FORWARD
            or ruling.status != "pass"
            or ruling.is_noise
            or not node.is_measured
        ):
            return
        error, size = node.error, math.prod(node.shape)
        self.largest = max(self.largest, error)
        if error <= GROWTH * max(self._gradual, ROUNDING[precision]):
            self._gradual = max(self._gradual, error)
        # A gate flips for about a share `error` of its elements, and each flip changes a term.
        if not self.failed and size > FEW and error * size * self._next_step >= CHANCE:
            self._flips = max(self._flips, math.sqrt(error + 1 / size))

    def expected(self, node: Node, precision: str) -> float:
        unit = ROUNDING[precision]
        if node.role in GIVEN:
            return 0.0
        if node.role in FORWARD:
            return GROWTH * max(self._gradual, unit)
        gradients = max(
            self.largest, self._flips, unit if precision == "float32" else math.sqrt(unit)
        )
        if node.role == "gradient":
            return GROWTH * gradients
        is_trained = node.gradient or node.parameter in self._explained
        if not (is_trained and node.update):
            return GROWTH * max(self.largest, unit)
        return GROWTH * max(self._explained_for(node), gradients if self._has_gap else unit)

    def _explained_for(self, weight: Node) -> float:
        known = self._explained.get(weight.parameter, 0.0)
        if self.failed or not (weight.update and weight.gradient):
            return known
        return max(known, weight.update.explained, weight.gradient.error)


def _rule(
    node: Node, precision: str, noise: str | None, errors: _Errors, criteria: Criteria
) -> Ruling:
    whole, override = node.difference, criteria.override_for(node.name)
    asked = override[1] if override else criteria.tolerance
    if whole is None:
        return Ruling("fail", node.evidence.obstacle)
    if fault := _non_finite_fault(whole):
        # Of these, only the gradients of a skipped step are noise.
        return Ruling("negligible", noise) if noise else Ruling("fail", fault)
    if (asked and not asked.value) or (whole.discrete and not (override and whole.finite)):
        reason = _inequality(whole) if whole.differing else None
        return Ruling("fail" if reason else "pass", reason, 0.0)
    if asked and asked.preset == "vendor":
        ruling = _by_cosine(whole, asked.value)
    else:
        ruling = _by_error(node, asked, precision, errors)
    is_off = ruling.status == "fail" or (node.update and whole.relative_l2 > PRESETS[precision])
    return Ruling("negligible", noise) if noise and is_off and not override else ruling


def _by_error(node: Node, asked: Tolerance | None, precision: str, errors: _Errors) -> Ruling:
    it = node.judged
    assert it
    plain, preset = asked or (PRESETS[precision], precision)
    changed = changes(node.evidence.pair, PRESETS["float32"] if preset else plain)
    binding = [change for change in changed if change.is_binding]
    expected = errors.expected(node, precision) if preset == precision or node.update else 0.0
    is_backward = node.role == "gradient" or node.update is not None
    ceiling = min(CEILING, MARGIN * math.sqrt(PRESETS[precision])) / (1 if is_backward else 2)
    widest = plain if binding else max(plain, min(expected, ceiling))
    # One flip can change an element of a gradient or an update wholly.
    has_flips = node.update is not None or (is_backward and widest > plain)

    reason, allowed = _excess(it, plain, has_flips=node.update is not None), plain
    if reason and widest > plain:
        reason, allowed = _excess(it, widest, has_flips=has_flips), widest
    least = max(
        plain if asked else PRESETS["float32"],
        GROWTH * errors.largest,
        GROWTH * ROUNDING[precision],
    )
    if not reason and is_factor(it) and abs(it.factor - 1) > least:
        reason = (
            f"relative L2 error {it.relative_l2:.3g}, by one factor, which rounding does not give"
        )
    if (
        not reason
        and node.update
        and node.gradient in errors.failed
        and node.update.explained > plain
    ):
        reason = "its gradient differs, and the update follows it"
    elif reason and node.update:
        reason = f"in its update: {reason}"
    # Ports raise epsilon on purpose, so that float16 can hold it. Only its effect is judged.
    reason = reason or next((str(change) for change in binding if change.key != "epsilon"), None)
    return Ruling("fail" if reason else "pass", reason, allowed, expected)


def _excess(difference: Difference, tolerance: float, *, has_flips: bool) -> str | None:
    error, limit = difference.error.peak, MARGIN * tolerance * difference.reference.peak
    if difference.differing and not difference.reference.peak:
        return f"values up to {error:.3g}, but all zeros in the reference"
    if difference.relative_l2 > tolerance:
        return (
            f"relative L2 error {difference.relative_l2:.3g}, over the tolerance of {tolerance:.2g}"
        )
    if error > limit and not has_flips:
        return f"an element is off by {error:.3g}, where {limit:.3g} is allowed"
    return None


def _by_cosine(difference: Difference, margin: float) -> Ruling:
    if not difference.differing or difference.cosine > 1 - margin:
        return Ruling("pass")
    return Ruling(
        "fail", f"cosine {difference.cosine:.4g}, where the vendor asks for over {1 - margin:g}"
    )


def _non_finite_fault(difference: Difference) -> str | None:
    if difference.holds_equal_nans:
        return f"both runs hold NaN in {_elements(difference.shared_nans, difference)}"
    counts = {"reference": difference.reference_nans, "candidate": difference.candidate_nans}
    if nans := [f"{count:,} in the {side}" for side, count in counts.items() if count]:
        return f"NaN values: {', '.join(nans)}"
    if difference.differing_infinities:
        return f"infinities differ in {_elements(difference.differing_infinities, difference)}"
    return None


def _inequality(difference: Difference) -> str:
    amount = f", by up to {difference.error.peak:.3g}" if difference.error.peak else ""
    return f"differs in {_elements(difference.differing, difference)}{amount}"


def _elements(count: int, difference: Difference) -> str:
    return (
        "its only element" if difference.size == 1 else f"{count:,} of {difference.size:,} elements"
    )
