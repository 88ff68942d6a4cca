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
        self._next_step, self._has_gap, self._has_failed = 0, False, False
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
        self.largest = self._gradual = drift if drift < math.inf and not self._has_failed else 0.0
        self._flips = 0.0

    def take(self, node: Node, ruling: Ruling, precision: str) -> None:
        self._has_failed |= ruling.status == "fail"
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
        if not self._has_failed and size > FEW and error * size * self._next_step >= CHANCE:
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
        if self._has_failed or not (weight.update and weight.gradient):
            return known
        return max(known, weight.update.explained, weight.gradient.error)


def _rule(
    node: Node, precision: str, noise: str | None, errors: _Errors, criteria: Criteria
) -> Ruling:
    whole, judged = node.difference, node.judged
    if whole is None or judged is None:
        return Ruling("fail", node.evidence.obstacle)
    override = criteria.override_for(node.name)
    asked = override[1] if override else criteria.tolerance
    tolerance = asked or Tolerance(PRESETS[precision], precision)
    if fault := _non_finite_fault(
        whole
    ):  # Of these, only the gradients of a skipped step are noise.
        return Ruling("negligible", noise) if noise else Ruling("fail", fault)
    is_text = whole.discrete and not whole.finite
    if not tolerance.value or is_text or (whole.discrete and not override):
        return (
            Ruling("fail", _inequality(whole), 0.0)
            if whole.differing
            else Ruling("pass", None, 0.0)
        )
    if tolerance.preset == "vendor":
        ruling = _by_cosine(whole, tolerance.value)
    else:
        ruling = _by_error(node, judged, tolerance, precision, errors, is_asked=asked is not None)
    hides_difference = node.update and whole.relative_l2 > tolerance.value
    if noise and not override and (ruling.status == "fail" or hides_difference):
        return Ruling("negligible", noise)
    return ruling


def _by_error(
    node: Node,
    judged: Difference,
    tolerance: Tolerance,
    precision: str,
    errors: _Errors,
    *,
    is_asked: bool,
) -> Ruling:
    plain, error = tolerance.value, judged.relative_l2
    changed = list(
        changes(
            node.evidence.pair, plain if is_asked and not tolerance.preset else PRESETS["float32"]
        )
    )
    expected = (
        errors.expected(node, precision) if tolerance.preset == precision or node.update else 0.0
    )
    widened = plain
    if not any(it.is_binding for it in changed):
        ceiling = min(CEILING, MARGIN * math.sqrt(PRESETS[precision]))
        is_backward = node.role == "gradient" or node.update
        widened = max(plain, min(expected, ceiling if is_backward else ceiling / 2))
    peak = MARGIN * judged.reference.peak
    allowed = plain if error <= plain and judged.error.peak <= plain * peak else widened
    # One flip can change an element of a gradient or an update wholly.
    is_blurred = node.update or (node.role == "gradient" and widened > plain)
    least_factor = max(
        plain if is_asked else PRESETS["float32"], GROWTH * max(errors.largest, ROUNDING[precision])
    )
    subject = "its update has a relative L2 error of" if node.update else "relative L2 error"

    reason = None
    if judged.differing and not judged.reference.peak:
        reason = f"values up to {judged.error.peak:.3g}, but all zeros in the reference"
        reason = (
            f"it moved by up to {judged.error.peak:.3g}, and the reference's did not"
            if node.update
            else reason
        )
    elif error > allowed:
        limit = (
            f"over the tolerance of {plain:g}"
            if allowed == plain
            else f"where rounding explains {allowed:.2g}"
        )
        reason = f"{subject} {error:.3g}, {limit}"
    elif judged.error.peak > allowed * peak and not is_blurred:
        reason = (
            f"an element is off by {judged.error.peak:.3g}, where {allowed * peak:.3g} is allowed"
        )
    elif is_factor(judged) and abs(judged.factor - 1) > least_factor:
        reason = f"{subject} {error:.3g}, by one factor, which rounding does not give"
    # Ports raise epsilon on purpose, so that float16 can hold it. Only its effect is judged.
    elif change := next((it for it in changed if it.is_binding and it.key != "epsilon"), None):
        reason = str(change)
    return Ruling("fail" if reason else "pass", reason, allowed, expected)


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
