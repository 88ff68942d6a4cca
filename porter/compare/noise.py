"""The differences that mean nothing, each found by a cause that the recording shows."""

import math
import re
from collections.abc import Iterator, Mapping, Sequence

from porter.compare.criteria import FEW, GROWTH, MARGIN, PRESETS, ROUNDING, coarsest
from porter.compare.dataflow import FORWARD, WEIGHTS, Node, StepGraph
from porter.compare.metrics import Difference

SOFTMAX = re.compile(r"softmax|(attention|attn)(?!.*mask)", re.IGNORECASE)
NORMALIZATION = re.compile(rf"norm(?!al\b)|(?<![a-z])bn|sqrt|{SOFTMAX.pattern}", re.IGNORECASE)
OFFSET = re.compile(r"(bias(es)?|beta)[\d_-]*$")
STATISTIC = re.compile(r"(.*)(?:moving|running)_(mean|var)(?:iance)?")
LEAST_MOMENTUM = 0.9
"""Among the frameworks' defaults, for a dump that does not give its own."""


def is_factor(difference: Difference) -> bool:
    """Whether most of the error is one factor on the whole tensor, which rounding never gives."""
    stretch, error = abs(difference.factor - 1), difference.relative_l2
    return (
        difference.size >= FEW
        and 0 < error < math.inf
        and stretch > error * math.sqrt(1 - 1 / GROWTH)
    )


def may_look_like_a_factor(difference: Difference) -> bool:
    """Where a few elements outweigh the others, a random error often lies along the tensor."""
    values, stretch = difference.reference, abs(difference.factor - 1)
    is_narrow = difference.size * values.rms**2 < FEW / 2 * values.peak**2
    return is_narrow and stretch < difference.relative_l2 * math.sqrt(1 - 1 / MARGIN**2)


def is_skipped(step: StepGraph) -> bool:
    """Whether gradients overflowed in both runs and moved no weight, as under a loss scaler."""
    gradients = [it.difference for it in step.having("gradient") if it.difference]
    if not (
        step.may_be_skipped
        and any(it.reference_nans or it.reference_infs for it in gradients)
        and any(it.candidate_nans or it.candidate_infs for it in gradients)
    ):
        return False
    trained = {it.parameter for it in step.having("gradient")}
    weights = [it for it in step.having("weight") if it.parameter in trained]
    return bool(weights) and all(
        it.is_measured and not (it.before and it.span == 1 and any(it.measure_update().moved))
        for it in weights
    )


class Noise:
    """Finds the nodes of one rank that are noise."""

    def __init__(self, steps: Sequence[StepGraph], precisions: Mapping[Node, str]) -> None:
        self.reasons: dict[Node, str] = {}
        self._steps, self._precisions = steps, precisions
        files = (it.evidence.reference for step in steps for it in step.having(*FORWARD))
        unit = ROUNDING[coarsest(*(file.dtype for file in files if file))]
        self._floor = max(PRESETS["float32"], GROWTH * unit)
        self._cancelled: dict[str | None, Node] = {}
        self._calls: dict[str, list[list[Node]]] = {}
        self._drift: dict[str, float] = {}
        """For each weight that noise drives, how far it goes in a step."""
        for find in (self._find_gradients, self._find_weights, self._find_followers):
            for step in steps:
                find(step)

    def _find_gradients(self, step: StepGraph) -> None:
        if is_skipped(step):
            reason = "a gradient overflowed, and both loss scalers skipped the step"
            spoilt = (
                it for it in step.having("gradient") if it.difference and it.difference.is_unbounded
            )
            self.reasons |= dict.fromkeys(spoilt, reason)
            return
        for gradient, yardstick in _offsets_before_a_normalization(step):
            if self._cancels(gradient, yardstick):
                self._cancelled[gradient.parameter] = gradient
            pending = [gradient]
            while pending:  # With the backward ops that handed the sum on.
                node = pending.pop()
                is_same = node.role == "gradient" and math.prod(node.shape) == math.prod(
                    gradient.shape
                )
                if is_same and node not in self.reasons and self._cancels(node, yardstick):
                    self.reasons[node] = "a normalization cancels it, so it is only rounding noise"
                    pending += node.inputs

    def _cancels(self, node: Node, yardstick: float) -> bool:
        """Whether a sum is zero in exact arithmetic, so that each side holds only rounding."""
        it, tolerance = node.difference, PRESETS[self._precisions[node]]
        if it is None or not node.is_measured or is_multiple(node):
            return False
        return (
            it.reference.rms < self._floor * yardstick
            and it.candidate.rms < MARGIN * tolerance * yardstick
        )

    def _find_weights(self, step: StepGraph) -> None:
        """An optimizer such as Adam turns that noise into steps as large as any other weight's."""
        weights = [node for node in step.having(*WEIGHTS) if node.is_measured]
        reach = max(
            (_movement(it) for it in weights if it.parameter not in self._cancelled), default=0.0
        )
        for node in weights:
            name, judged, whole = node.parameter or "", node.judged, node.difference
            if name in self._cancelled and judged and whole and judged.error.rms <= MARGIN * reach:
                self.reasons[node] = f"it is driven by {self._cancelled[name].name}, which is noise"
                self._drift[name] = max(
                    self._drift.get(name, 0.0), whole.error.peak / (step.number + 1)
                )

    def _find_followers(self, step: StepGraph) -> None:
        shifted = self._find_shifted(step) if step.number and self._drift else set()
        found = {
            (match[1], match[2]): node
            for node in step.having(*WEIGHTS)
            if node.is_measured and (match := STATISTIC.fullmatch(node.parameter or ""))
        }
        for (stem, kind), node in found.items():
            variance = found[stem, "var"].difference if (stem, "var") in found else None
            if not node.error:
                continue
            if kind == "var":
                if stem not in self._calls:
                    self._calls[stem] = [_calls(it, stem) for it in self._steps]
                if _is_bessel(node, self._calls[stem], PRESETS[self._precisions[node]]):
                    self.reasons[node] = (
                        "it differs only as a variance over n does from one over n - 1"
                    )
            elif shifted.intersection(_calls(step, stem)) and not is_multiple(node):
                self.reasons[node] = "it follows an offset that noise has moved"
            elif variance and self._cancels(node, math.sqrt(variance.reference.rms) / MARGIN):
                self.reasons[node] = "its input has a mean of zero, so it is only rounding noise"

    def _find_shifted(self, step: StepGraph) -> set[Node]:
        """Excuse what a drifted offset shifts, and give the normalizations that take it out."""
        moved = self._drift.keys() - {node.parameter for node in step.having("initial_weight")}
        causes: dict[Node, str] = {}
        ends: set[Node] = set()
        previous: list[Node] = []
        for node in step.having("output", None):
            inputs, it = node.inputs if node.knows_inputs else previous, node.difference
            cause = next((causes[each] for each in inputs if each in causes), None)
            if cause and _normalizes(node):
                ends.add(node)
            # Weightless ends, such as a root of the variance, are a part of the normalization.
            is_over = node in ends or any(each in ends and not each.reads for each in inputs)
            given = max((each.error for each in inputs), default=0.0)
            if is_over or node.error > MARGIN * given:
                cause = None
            for name in () if node.is_a(SOFTMAX) else node.reads & moved:
                shift = GROWTH * self._drift[name] * step.number
                usual = max(PRESETS[self._precisions[node]], GROWTH * given)
                if it and it.error.rms <= shift + usual * it.reference.rms:
                    cause = name
            if cause:
                causes[node] = cause
                if node.is_measured and not is_multiple(node):
                    self.reasons[node] = (
                        f"noise has moved {cause}, and a normalization takes that out"
                    )
            previous = [node]
        return ends


def is_multiple(node: Node) -> bool:
    """Whether the sides point the same way or the opposite one, as two draws of noise do not."""
    it = node.judged
    return bool(it and is_factor(it) and abs(it.cosine) > 1 - 1 / MARGIN**2)


def _offsets_before_a_normalization(step: StepGraph) -> Iterator[tuple[Node, float]]:
    """Their gradients, each with the size of the largest gradient in the layers next to it."""
    gradients = [it for it in step.having("gradient") if it.parameter and it.is_measured]
    distances = _distances(step) if gradients else {}
    # Where no output is known to read a weight, any normalization in the step must do.
    unknown = 1 if any(_normalizes(it) or "gamma" in it.name for it in step.nodes) else math.inf
    sizes = [it.difference.reference.rms for it in gradients if it.difference]
    for at, node in enumerate(gradients):
        it, name = node.difference, node.parameter or ""
        distance = distances.get(name, unknown)
        # A few values or mere zeros do not show that they are noise, so the cause must be next.
        looks_random = it and it.size >= FEW and it.candidate.rms
        is_offset = not node.is_matrix or OFFSET.search(name)
        if is_offset and distance < (math.inf if looks_random else 1):
            yield node, max(sizes[max(at - 2, 0) : at + 3])


def _distances(step: StepGraph) -> dict[str, float]:
    """For each parameter, the number of layers with weights between it and a normalization."""
    distances: dict[str, float] = {}
    distance, has_layers_after = math.inf, False
    for node in reversed(step.having(*FORWARD)):
        has_layers_after |= bool(node.reads)
        is_softmax = node.is_a(SOFTMAX) or any(it.endswith("key_bias") for it in node.reads)
        # An attention layer normalizes after its own biases. A classifier's softmax cancels none.
        own = 0 if is_softmax and has_layers_after else distance
        distances |= {name: min(own, distances.get(name, own)) for name in node.reads}
        is_norm = _normalizes(node) and (has_layers_after or not is_softmax)
        distance = 0 if is_norm else distance + bool(node.reads)
    return distances


def _normalizes(node: Node) -> bool:
    undumped = (op.op for side in node.sides for op, _ in side.between or ())
    is_named = node.is_a(NORMALIZATION) or any(map(NORMALIZATION.search, undumped))
    by_weights = any(STATISTIC.fullmatch(name) or name.endswith("key_bias") for name in node.reads)
    return node.role != "loss" and (is_named or by_weights)


def _movement(weight: Node) -> float:
    """With no earlier value, a weight is taken to have moved by a hundredth of its size."""
    is_known = weight.before and weight.update
    return weight.judged.reference.rms / (1 if is_known else MARGIN**2) if weight.judged else 0.0


def _calls(step: StepGraph, stem: str) -> list[Node]:
    """The outputs of the batch normalization whose weights' names start with `stem`."""
    names = {stem + it for it in ("gamma", "beta", "moving_mean", "moving_variance")}
    return [node for node in step.nodes if node.reads & names]


def _is_bessel(variance: Node, calls: Sequence[Sequence[Node]], tolerance: float) -> bool:
    """Keras 2's fused kernel has Bessel's correction, and Keras 3 has none."""
    outputs, judged, whole = (
        [it for each in calls for it in each],
        variance.judged,
        variance.difference,
    )
    if not (outputs and judged and whole) or (variance.update and not all(variance.update.moved)):
        return False
    samples = min(math.prod(it.shape) for it in outputs) / whole.size
    given = ((side.attributes or {}).get("momentum") for side in outputs[0].sides)
    momentum = next((it for it in given if isinstance(it, float) and 0 <= it <= 1), LEAST_MOMENTUM)
    added = whole.reference.rms  # What the batches have added, which is all that can be off.
    if variance.update:
        kept = momentum ** (variance.span * max(map(len, calls)))
        added = judged.reference.rms + (1 - kept) * (whole.reference.rms + judged.reference.rms)
    return samples > 1 and judged.error.rms <= added * (1 / (samples - 1) + tolerance)
