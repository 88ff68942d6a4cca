"""One replica's step, with each tensor reduced to what the history keeps of it."""

from __future__ import annotations

import weakref
from contextlib import suppress
from typing import Any, Callable, Hashable, NamedTuple, Sequence, Tuple

from .. import arrays
from ..step import Step, Tap
from . import statistics

#: For each role that a history keeps, the function of `statistics` that reduces it.
FUNCTIONS = {
    "batch": "batch",
    "output": "extremes",
    "loss": "loss",
    "gradient": "gradient",
    "weight": "weight",
}
#: The name of one of those functions, and the tensors to give it.
Job = Tuple[str, Sequence[Any]]


class Scaled(NamedTuple):
    """A tensor, and the loss scale that is in it."""

    tensor: Any
    scale: float = 1.0


class Reduced(NamedTuple):
    """The results of a function of `statistics`, and the loss scale that is in them."""

    results: Sequence[Any]
    scale: float = 1.0


class Summary(NamedTuple):
    step: Step
    """The value of each tap is `Reduced`."""
    whole: Callable[[], Step] | None = None
    """Gives the step for a dump, if its tensors are still at hand."""
    loss_scale: float | None = None
    """Where the gradients do not show it."""


class Reducer:
    """That of one replica. This class reduces on the host."""

    def __init__(self) -> None:
        self._earlier: dict[Hashable, Any] = {}
        """Each weight as its last step has left it."""

    def reduce(self, step: Step) -> Step:
        """The value of each tap is `Scaled`, or `Reduced` already."""
        taps, jobs = [], []
        for tap in step.taps:
            role, weight = tap.label.role, tap.label.weight
            if isinstance(tap.value, Reduced):
                taps.append(tap)
            elif weight and role in ("initial_weight", "weight"):
                earlier = self._swap(weight.key, weight.variable, tap.value.tensor)
                if role == "weight" and self._is_float(tap.value.tensor):
                    taps.append(tap)
                    jobs.append(("weight", [tap.value.tensor, *earlier]))
            elif role == "batch" or self._is_float(tap.value.tensor):
                taps.append(tap)
                jobs.append((FUNCTIONS[role], [tap.value.tensor]))
        results = iter(self._run(jobs))

        def reduced(tap: Tap) -> Reduced:
            value = tap.value
            return value if isinstance(value, Reduced) else Reduced(next(results), value.scale)

        return Step(taps=taps).filled(reduced)

    def _run(self, jobs: Sequence[Job]) -> list[Sequence[Any]]:
        return [getattr(statistics, name)(*map(self._array, tensors)) for name, tensors in jobs]

    def _array(self, tensor: Any) -> Any:
        return arrays.storable(tensor).array

    def _is_float(self, tensor: Any) -> bool:
        return "float" in str(tensor.dtype)

    def _swap(self, key: Hashable, variable: Any, value: Any) -> list[Any]:
        """Keep a weight's value while its variable lives. Gives the earlier one, if any."""
        earlier = [self._earlier[key]] if key in self._earlier else []
        if not earlier:
            with suppress(TypeError):
                weakref.finalize(variable, self._earlier.pop, key, None).atexit = False
        self._earlier[key] = value
        return earlier
