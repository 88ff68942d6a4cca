"""Decides which differences matter, by the rules in docs/verdicts.md."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from porter.compare.attributes import changes
from porter.compare.criteria import (
    CEILING,
    MARGIN,
    PRESETS,
    Criteria,
    Tolerance,
    coarsest,
)
from porter.compare.dataflow import Node, StepGraph
from porter.compare.metrics import Difference
from porter.compare.noise import Noise, is_factor, may_look_like_a_factor
from porter.compare.results import Kind, Status
from porter.compare.rounding import Rounding

DROPOUT_RATES = ("rate", "dropout", "recurrent_dropout", "keep_prob")


class Ruling(NamedTuple):
    status: Status
    reason: str | None = None
    tolerance: float | None = None
    """The relative L2 error that was allowed, if it was by that that the values were judged."""
    expected: float = 0.0
    """The most that rounding could make of the errors before it, were there no ceiling."""
    is_noise: bool = False
    kind: Kind | None = None
    """Of a failure that its role does not tell."""
    by_attribute: bool = False


def judge(
    steps: Sequence[StepGraph], precisions: Mapping[Node, str], criteria: Criteria
) -> dict[Node, Ruling]:
    """The ruling on each node of one rank that has both sides."""
    if criteria.tolerance:
        asked = criteria.tolerance.preset
        precisions = {node: coarsest(own, asked) for node, own in precisions.items()}
    rulings, rounding, noise = {}, Rounding(), Noise(steps, precisions).reasons
    for step in steps:
        rounding.begin(step)
        for node in step.nodes:
            if node.pair.complete:
                ruling = _rule(node, precisions[node], noise.get(node), rounding, criteria)
                rulings[node] = ruling._replace(is_noise=True) if node in noise else ruling
                has_failed = ruling.status == "fail"
                rounding.take(node, precisions[node], has_failed=has_failed, is_noise=node in noise)
    return rulings


def _rule(
    node: Node, precision: str, noise: str | None, rounding: Rounding, criteria: Criteria
) -> Ruling:
    whole, override = node.difference, criteria.override_for(node.name)
    asked = override or criteria.tolerance
    if whole is None:
        return Ruling("fail", node.evidence.obstacle)
    if whole.is_unbounded:
        # Of these, only the gradients of a skipped step are noise.
        plain = asked.value if asked else PRESETS[precision]
        return Ruling("negligible", noise) if noise else _non_finite(whole, plain)
    if (asked and not asked.value) or (whole.discrete and not (override and whole.finite)):
        reason = f"differs {inequality(whole)}" if whole.differing else None
        return Ruling("fail" if reason else "pass", reason, 0.0)
    if asked and asked.preset == "vendor":
        ruling = _by_cosine(whole, asked.value)
    else:
        ruling = _by_error(node, asked, precision, rounding)
    is_off = ruling.status == "fail" or (node.update and whole.relative_l2 > PRESETS[precision])
    return Ruling("negligible", noise) if noise and is_off and not override else ruling


def _by_error(node: Node, asked: Tolerance | None, precision: str, rounding: Rounding) -> Ruling:
    it = node.judged
    assert it
    plain, preset = asked or (PRESETS[precision], precision)
    changed = changes(node.pair, PRESETS["float32"] if preset else plain)
    binding = [change for change in changed if change.is_binding]
    expected = (
        rounding.expected(node, precision) if preset == precision else rounding.explained(node)
    )
    is_backward = node.role == "gradient" or node.update is not None
    ceiling = CEILING if is_backward else CEILING / 2
    widest = plain if binding else max(plain, min(expected, ceiling))
    # One flip can change an element of a gradient or an update wholly.
    has_flips = node.update is not None or (is_backward and widest > plain)

    reason, allowed = _excess(it, plain, has_flips=node.update is not None), plain
    if reason and widest > plain:
        reason, allowed = _excess(it, widest, has_flips=has_flips), widest
    least = max(plain if asked else PRESETS["float32"], rounding.factor(node, precision))
    is_chance = has_flips and widest > plain and may_look_like_a_factor(it)
    if not reason and is_factor(it) and abs(it.factor - 1) > least and not is_chance:
        reason = (
            f"relative L2 error {it.relative_l2:.3g}, by one factor, which rounding does not give"
        )
    if (
        not reason
        and node.update
        and node.gradient in rounding.failed
        and node.update.explained > plain
    ):
        reason = "its gradient differs, and the update follows it"
    elif reason and node.update:
        reason = f"in its update: {reason}"
    # Ports raise epsilon on purpose, so that float16 can hold it. Only its effect is judged.
    change = next((change for change in binding if change.key != "epsilon"), None)
    kind: Kind | None = "dropout_rate" if change and change.key in DROPOUT_RATES else None
    reason = reason or (change and str(change))
    return Ruling(
        "fail" if reason else "pass",
        reason,
        allowed,
        expected,
        kind=kind,
        by_attribute=bool(binding),
    )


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


def _non_finite(difference: Difference, tolerance: float) -> Ruling:
    if difference.holds_equal_nans and not difference.differing_infinities:
        reason = f"both runs hold NaN in {_elements(difference.shared_nans, difference)}"
        if excess := _excess(difference, tolerance, has_flips=False):
            return Ruling("fail", f"{excess}; {reason}")
        return Ruling("fail", reason, kind="nan")
    counts = {"reference": difference.reference_nans, "candidate": difference.candidate_nans}
    if nans := [f"{count:,} in the {side}" for side, count in counts.items() if count]:
        return Ruling("fail", f"NaN values: {', '.join(nans)}")
    return Ruling(
        "fail", f"infinities differ in {_elements(difference.differing_infinities, difference)}"
    )


def inequality(difference: Difference) -> str:
    amount = f", by up to {difference.error.peak:.3g}" if difference.error.peak else ""
    return f"in {_elements(difference.differing, difference)}{amount}"


def _elements(count: int, difference: Difference) -> str:
    return (
        "its only element" if difference.size == 1 else f"{count:,} of {difference.size:,} elements"
    )
