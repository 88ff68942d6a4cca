"""One training step: the names, order, roles, inputs and weights of its tensors.

An adapter calls `tap` where the framework computes a value. A value may be symbolic. The taps of a
graph are then made once, and `Step.filled` gives each of its runs.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, Callable, Hashable, Iterable, NamedTuple, Sequence

from .labels import Label, Op, Weight
from .names import Names
from .replay.trace import Capture

# For each role, the prefix of its names and its part of the step. Within a part, tensors stay in
# the order of their taps.
_ROLES = {
    "initial_weight": ("initial_", 0),
    "batch": ("batch_", 1),
    "output": ("", 2),
    "loss": ("", 2),
    "gradient": ("grad_", 2),
    "weight": ("weight_", 3),
    "final_weight": ("final_", 4),
}
_WEIGHT_VALUES = ("initial_weight", "weight")


@dataclass(eq=False)
class Tap:
    label: Label
    value: Any
    """By the end of the step: an array, a `Stored`, or a function that fetches one."""
    key: Hashable
    """Stands for it in the `inputs` of others. The results of one call share it, and a name."""


class NamedTap(NamedTuple):
    """A tap with its place in the finished step."""

    tap: Tap
    name: str
    inputs: tuple[str, ...]
    weights: tuple[str, ...]
    weight: str | None
    """For a gradient, the name of its weight."""


class Step:
    def __init__(self, weights: Iterable[Weight] = (), taps: Iterable[Tap] = ()) -> None:
        """`weights` get their names even if their values are not tapped, or not yet."""
        self._weights = list(weights)
        self.taps = list(taps)
        """An adapter may amend or drop a tap that later events have put in another light."""
        self.trace: Capture | str | None = None
        """What a replay needs, or why it cannot be had. Of several replicas, the first has it."""

    def tap(self, label: Label, value: Any, key: Hashable = None) -> None:
        self.taps.append(Tap(label, value, object() if key is None else key))

    def tap_results(self, label: Label, values: Iterable[Any], key: Hashable = None) -> None:
        """Take the results of one call."""
        key = object() if key is None else key
        for number, value in enumerate(values):
            self.tap(label._replace(output=number), value, key)

    def tap_gradients(self, gradients: Iterable[tuple[Weight, Any]]) -> None:
        """They are put in backward order."""
        for weight, value in sorted(gradients, key=lambda item: item[0].position)[::-1]:
            self.tap_weight("gradient", weight, value)

    def tap_weight(self, role: str, weight: Weight, value: Any, update: Op | None = None) -> None:
        """Take a weight's value or gradient. `update` is the optimizer that gave it the value."""
        op, source, attributes = update or (None, None, None)
        label = Label(weight.path, role, weight=weight, op=op, attributes=attributes)
        self.tap(label._replace(source=source or weight.source), value)

    def filled(self, value_of: Callable[[Tap], Any]) -> Step:
        """One run of the graph that was tapped."""
        taps = (Tap(tap.label, value_of(tap), tap.key) for tap in self.taps)
        return Step(self._weights, taps)

    def named(self) -> list[NamedTap]:
        """The taps in execution order. The same taps in the same order get the same names."""
        taps = sorted(self.taps, key=lambda tap: _ROLES[tap.label.role][1])
        names = _StepNames(taps, self._weights)
        return [names.of(tap) for tap in taps]


class _StepNames:
    def __init__(self, taps: Sequence[Tap], weights: Sequence[Weight]) -> None:
        self._names = Names()
        self._weights: dict[tuple[str, Hashable], str] = {}
        self._given: dict[Hashable, str] = {}
        # The loss and the weights keep their names beside a layer that is called the same.
        self._first_loss = [self._names.claim("loss")]
        updated = (tap.label.weight for tap in taps if tap.label.role == "weight")
        for weight in filter(None, (*weights, *updated)):
            for role in _WEIGHT_VALUES:
                self._of_weight(weight, role)
        early = [tap for tap in taps if tap.label.precedence is not None]
        early.sort(key=lambda tap: tap.label.precedence or 0)
        self._early = {tap.key: self._claim(tap.label) for tap in early}

    def of(self, tap: Tap) -> NamedTap:
        label = tap.label
        inputs = [self._given[key] for key in label.inputs if key in self._given]
        if len(inputs) < len(label.inputs):  # One of them is not in this step.
            inputs, tap = [], Tap(label._replace(between=None), tap.value, tap.key)
        if not label.output or tap.key not in self._given:
            self._given[tap.key] = self._early.get(tap.key) or self._claim(label)
        weights = tuple(dict.fromkeys(map(self._of_weight, label.weights)))
        is_gradient = label.role == "gradient"
        weight = self._of_weight(label.weight) if label.weight and is_gradient else None
        return NamedTap(tap, self._given[tap.key], tuple(dict.fromkeys(inputs)), weights, weight)

    def _claim(self, label: Label) -> str:
        if label.role == "loss":
            return self._first_loss.pop() if self._first_loss else self._names.claim("loss")
        if label.weight and label.role in _WEIGHT_VALUES:
            return self._of_weight(label.weight, label.role)
        is_backward_op = label.role == "gradient" and not label.weight
        prefix = "" if is_backward_op else _ROLES[label.role][0]
        return self._names.claim(prefix + label.name)

    def _of_weight(self, weight: Weight, role: str = "weight") -> str:
        if (role, weight.key) not in self._weights:
            self._weights[role, weight.key] = self._names.claim(_ROLES[role][0] + weight.path)
        return self._weights[role, weight.key]
