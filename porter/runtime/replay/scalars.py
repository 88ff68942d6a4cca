"""Small values that differ between the sides. One may be a wrong setting, or follow a schedule."""

from __future__ import annotations

import re
from typing import Any, Iterable, Iterator, Sequence

from .. import arrays
from ..lazy_modules import np
from .pairing import Pair, frames, may_be_same
from .storage import Recorded
from .trace import Call, Capture, Value, walk

_SCHEDULED = re.compile(r"learning_?rate|(^|[\W_])lr($|[\W_])|scale", re.IGNORECASE)
_MAY_CHANGE = "which a schedule or the data could explain. Record more steps, with step 0, to tell"


class Scalars:
    def __init__(
        self, own: Capture, recorded: Recorded, steps: Sequence[Recorded], is_met: bool
    ) -> None:
        """`steps` are all of this rank's. `is_met` if one has the number of the script's own."""
        self._own = own
        self._recorded = recorded
        self._steps = steps
        self._is_met = is_met
        self.doubts: dict[Value, str] = {}
        """The script's own values that may or may not be right for the recorded step."""
        self.notes: list[str] = []

    def amend(self, roots: dict[Value, Value], pairs: Iterable[Pair]) -> None:
        """Pin the numbers that change in the course of training, and unpin the fixed settings."""
        for pair in pairs:
            if pair.own.kind == "update":
                self._unpin_settings(roots, pair)
            if len(pair.own.inputs) == len(pair.recorded.inputs):
                for own, recorded in zip(pair.own.inputs, pair.recorded.inputs):
                    if (
                        own.role == "number"
                        and recorded.role != "result"
                        and may_be_same(own, recorded)
                    ):
                        self._choose(roots, own, recorded, pair.recorded)

    def differences(self, pair: Pair) -> Iterator[str]:
        """The settings and constants of a call that are not those of the script."""
        own, recorded = pair.own.attributes, pair.recorded.attributes
        for key in sorted(own.keys() & recorded.keys()):
            if np.asarray(own[key]).tolist() != recorded[key]:
                yield f"{key} is {_text(recorded[key])} in the recording and {_text(own[key])} here"
        for left, right in zip(pair.own.inputs, pair.recorded.inputs):
            if {left.role, right.role} <= {"constant", "number"} and self._differ(left, right):
                yield self._difference("a constant", left, right)

    def _choose(self, roots: dict[Value, Value], own: Value, recorded: Value, call: Call) -> None:
        if not self._differ(own, recorded):
            return
        if recorded.role in ("input", "state") or self._varies(recorded, call):
            roots[own] = recorded
        elif recorded.role == "number" and not self._is_known_to_be_fixed(recorded, call):
            difference = self._difference("a number from Python", own, recorded)
            self.doubts[own] = f"{difference}, {_MAY_CHANGE}"

    def _unpin_settings(self, roots: dict[Value, Value], pair: Pair) -> None:
        """Older optimizers keep their settings in variables."""
        weights = {change.before for change in self._own.trace.changes}
        for own in pair.own.weights:
            recorded = roots.get(own)
            is_setting = own.is_float and not own.shape and own not in weights
            if not (is_setting and recorded and recorded in pair.recorded.weights):
                continue
            if not self._differ(own, recorded) or self._varies(recorded, pair.recorded):
                continue
            difference = self._difference(own.name, own, recorded)
            if _SCHEDULED.search(own.name):
                if self._is_met:
                    self.notes.append(f"{difference}. The recorded value was used.")
            elif self._is_met:
                del roots[own]
            elif own.is_read_only:
                del roots[own]
                self.doubts[own] = f"{difference}, {_MAY_CHANGE}"

    def _is_known_to_be_fixed(self, value: Value, call: Call) -> bool:
        return self._is_met and sum(1 for _ in self._in_each_step(value, call)) > 1

    def _varies(self, value: Value, call: Call) -> bool:
        here = self._recorded.array(value)
        return any(not np.array_equal(it, here) for it in self._in_each_step(value, call))

    def _in_each_step(self, value: Value, call: Call) -> Iterator[Any]:
        """What the same call has read in its place."""
        place = [*call.inputs, *call.weights].index(value)
        for step in self._steps:
            for other in walk(step.trace.calls):
                is_same = other.name == call.name and frames(other)[:1] == frames(call)[:1]
                reads = [*other.inputs, *other.weights][place : place + 1] if is_same else []
                yield from (step.array(read) for read in reads if read in step.places)

    def _differ(self, own: Value, recorded: Value) -> bool:
        if recorded not in self._recorded.places or self._own.array(own) is None:
            return False
        there = self._recorded.array(recorded)
        return not np.array_equal(self._array(own).astype(there.dtype), there)

    def _difference(self, what: str, own: Value, recorded: Value) -> str:
        there, here = _text(self._recorded.array(recorded)), _text(self._array(own))
        return f"{what} is {there} in the recording and {here} here"

    def _array(self, own: Value) -> Any:
        return arrays.storable(self._own.array(own)).array


def _text(value: Any) -> str:
    plain = np.asarray(value).tolist()
    return f"{plain:.6g}" if isinstance(plain, float) else str(plain)
