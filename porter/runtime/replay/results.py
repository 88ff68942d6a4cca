"""What a replayed step has shown, as the entries that `porter replay` reads."""

from __future__ import annotations

import math
from pathlib import Path
from typing import Any, Dict, Iterable, Iterator

from ..project import ProjectPaths
from . import patterns, reproducer, storage
from .blame import Blame, Place
from .collectives import Reduction
from .deviation import UNBOUNDED, is_finite
from .precision import FLOAT32
from .step_replay import StepReplay
from .trace import PHASES, Call, Node
from .trial import MARGIN, Reading, Trial

Entry = Dict[str, Any]
_BLANK = dict.fromkeys(
    ("fault", "error", "allowance", "score", "precision", "shape", "dtype", "pattern", "reason"),
)
_VOID = (
    "it is all NaN on both sides, which proves nothing. Either the script makes the NaN itself, "
    "or an earlier step has to be recorded"
)
_UNDER_ROUNDING = "wrong by an amount that depends on its value, apart from the product's rounding"


class Results:
    def __init__(
        self,
        replay: StepReplay,
        project: ProjectPaths,
        rank: int,
        was_skipped: bool,
        reductions: Iterable[Reduction],
    ) -> None:
        """`was_skipped` if a loss scaler has skipped the update of this step."""
        self._replay = replay
        self._rank = rank
        self._was_skipped = was_skipped
        self._blame = Blame(
            replay.own.trace, replay.recorded, replay.origins, replay.pairs, project
        )
        self._order = {call: n for n, call in enumerate(replay.origins[1].leaves)}
        self._faults: dict[str, tuple[Entry, Trial | None, Reading | None]] = {}
        self._draws: dict[str, Call] = {}
        """Those that are faults."""
        self._faulty: dict[Node, str] = {}
        self._overflow: str | None = None
        self._last_position = 0
        self._covered: set[tuple[Call, bool]] = set()
        self._reported: set[tuple[Call, bool]] = set()
        self.entries = [*self._of_draws()]
        for check in replay.excused:
            is_gradient = check.group.phase == "gradient"
            self._covered.update((call, is_gradient) for it in check.targets for call in it.calls)
        for trial in replay.trials:
            self.entries += (self._of_reading(trial, reading) for reading in trial.readings)
            trial.release()
        self.entries += map(self._of_reduction, reductions)
        self.entries += self._of_the_rest()
        storage.release()
        self.entries.sort(key=lambda entry: entry.pop("order"))

    def coverage(self) -> dict[str, list[int]]:
        """For each phase, how many of the recorded calls were checked, and how many there are."""
        found = {phase: [0, 0] for phase in PHASES}
        checked = self._covered - self._reported
        for call, is_gradient in self._replay.origins[1].work():
            counts = found[self._phase(call, is_gradient)]
            counts[0] += (call, is_gradient) in checked
            counts[1] += 1
        return found

    def write_reproducers(self, folder: Path, written: dict[str, str]) -> None:
        """`written` holds the folder of each fault that has one already."""
        for fault, (entry, trial, reading) in self._faults.items():
            if fault not in written and trial and reading:
                written[fault] = str(reproducer.write(folder, entry, trial, reading))
                trial.release()
            elif fault not in written and fault in self._draws:
                drawing = self._replay.drawing(self._draws[fault])
                path = drawing and reproducer.write_draw(folder, entry, drawing)
                written.update({fault: str(path)} if path else {})
            entry["reproducer"] = written.get(fault)

    def _of_draws(self) -> Iterator[Entry]:
        for call, sampling in self._replay.samplings():
            layer = self._blame.layer_of(call)
            place = layer if layer and layer.call.is_leaf else self._blame.place(call)
            entry = self._entry(place, "forward", "mask" if call.op == "mask" else "random numbers")
            score = sampling.error / sampling.allowance
            entry.update(error=sampling.error, allowance=sampling.allowance, score=score)
            if score > 1:
                entry.update(pattern="distribution", reason=sampling.reason)
                self._draws.setdefault(self._identity(place), call)
                self._fail(entry, self._identity(place), None, None)
            yield entry

    def _of_reduction(self, reduction: Reduction) -> Entry:
        call, error, allowance, reason = reduction
        place = self._blame.place(call)
        entry = self._entry(place, self._phase(call, False), "output")
        entry.update(error=error, allowance=allowance, score=error / allowance)
        if error > allowance:
            entry["reason"] = reason
            self._fail(entry, self._identity(place), None, None)
        return entry

    def _of_reading(self, trial: Trial, reading: Reading) -> Entry:
        check, target = trial.check, reading.target
        phase, recorded = check.group.phase, target.link.recorded
        work = {(call, phase == "gradient") for call in target.calls}
        score = reading.score()
        unpinned = trial.unpinned or (self._doubt(trial) if score > 1 else None)
        suspects = self._blame.suspects(check, target) if score > 1 and not unpinned else []
        if phase == "forward" and len(suspects) > 1 and self._replay.recorded.trace.has_gaps:
            lines = {
                self._blame.place(it.call).stack for it in trial.scaled_wrongly(reading) if it.call
            }
            suspects = [it for it in suspects if it.stack in lines] or suspects
        if phase == "gradient":  # Of the calls that add to it, one may be known to be wrong.
            suspects.sort(key=lambda it: self._identity(it) not in self._faults)
        place = next(iter(suspects), None) or self._blame.nearest(check, target)
        what = target.link.what
        pair = check.group.pair
        is_elsewhere = (
            pair and place and place.call is not pair.recorded and what.startswith("input")
        )
        if is_elsewhere or (pair and check.group.entry is None and target.calls):
            # It is named after the call that it comes from, and not the one that it goes into.
            what = "gradient of input" if phase == "gradient" else "output"
        entry = self._entry(place, phase, what)
        entry.update(shape=self._replay.recorded.shape(recorded), dtype=recorded.dtype)
        if unpinned:
            self._reported |= work
            return {**entry, "status": "unpinned", "reason": unpinned}
        self._covered |= work
        whole = reading.size.l2 or reading.error.l2 or 1.0
        error, allowance = (size.l2 / whole for size in reading.verdict())
        entry.update(error=_plain(error), allowance=allowance, score=_plain(score))
        entry["precision"] = (FLOAT32 if reading.remainder else reading.held).name
        if reading.is_void and score <= 1 and not (self._overflow or self._was_skipped):
            self._reported |= work
            entry.update(status="unpinned", reason=_VOID)
        if score > 1:
            if len(suspects) > 1:
                entry["lines"] = list(map(self._blame.describe, suspects))
            self._explain(entry, trial, reading, place)
        return entry

    def _explain(self, entry: Entry, trial: Trial, reading: Reading, place: Place | None) -> None:
        check, recorded = trial.check, trial.recorded(reading)
        exact = trial.exact()[trial.readings.index(reading)]
        is_overflow = not is_finite(recorded) and reading.error is UNBOUNDED
        is_left = reading.target.base is not None and not is_finite(exact)
        if self._was_skipped and (is_overflow or check.group.phase == "update"):
            entry.update(status="skipped", reason="the loss scaler has skipped this step")
        elif (is_left or reading.error is UNBOUNDED) and not trial.has_finite_inputs():
            # Devices differ in what they make of a NaN.
            status = "inherited" if self._overflow else "skipped"
            entry.update(status=status, fault=self._overflow, reason="its inputs are not finite")
        else:
            base = reading.target.base
            if base and recorded.shape == exact.shape:
                recorded, exact = (it - trial.before(reading) for it in (recorded, exact))
                entry["tensor"] = f"change of {entry['tensor']}"
            noise = entry["allowance"] / MARGIN
            is_weight = base is not None or not entry["tensor"].split()[-1].endswith("put")
            pattern = patterns.describe(recorded, exact, noise, batched=not is_weight)
            if reading.remainder:
                pattern = patterns.Pattern("function", _UNDER_ROUNDING)
            pair = check.group.pair if check.group.entry is not None else None
            causes = list(self._replay.scalars.differences(pair)) if pair else []
            entry.update(pattern=pattern.kind, reason="; ".join([pattern.text, *causes]))
            nodes = [it for it in check.nodes_of(reading.target) if it.outputs[0].is_float]
            earlier = next((self._faulty[node] for node in nodes if node in self._faulty), None)
            fault = self._identity(place)
            self._fail(entry, fault if fault in self._faults else earlier or fault, trial, reading)
            self._faulty.update(
                (node, entry["fault"]) for node in nodes if node not in self._faulty
            )
            self._overflow = entry["fault"] if is_overflow else self._overflow

    def _fail(self, entry: Entry, fault: str, trial: Trial | None, reading: Reading | None) -> None:
        entry.update(status="inherited" if fault in self._faults else "fail", fault=fault)
        self._faults.setdefault(fault, (entry, trial, reading))

    def _doubt(self, trial: Trial) -> str | None:
        """Why a difference proves nothing."""
        check, doubts = trial.check, self._replay.scalars.doubts
        if any(call in self._replay.unmatched for it in check.targets for call in it.calls):
            return (
                "it depends on values from other ranks, which the script's own step does not "
                "exchange. Replay with the script that was recorded"
            )
        for value in check.cone.given:
            is_setting = value.is_float and not value.shape
            if value.role == "state" and value not in check.pins and not is_setting:
                return f"the recording holds nothing for {value.name}"
            if value in doubts:
                return doubts[value]
        return None

    def _of_the_rest(self) -> Iterator[Entry]:
        for call, is_gradient in self._replay.origins[1].work() - self._covered - self._reported:
            what = "gradient" if is_gradient else "output"
            entry = self._entry(self._blame.place(call), self._phase(call, is_gradient), what)
            reason = "the script's own step has nothing that stands for it"
            yield {**entry, "status": "unpinned", "reason": reason}

    def _entry(self, place: Place | None, phase: str, tensor: str) -> Entry:
        layer = place and self._blame.layer_of(place.call)
        position = self._order.get(place.call) if place else None
        if position is None:  # It goes with the one before it.
            position = self._last_position
        self._last_position = position
        is_early = phase == "update" and place is not None and place.call.kind == "layer"
        return {
            "name": place.call.name if place else "step",
            "tensor": tensor,
            "rank": self._rank + (place.call.replica if place else 0),
            "kind": phase,
            **self._blame.describe(place),
            "lines": [],
            "layer": layer and {"name": layer.call.name, **self._blame.describe(layer)},
            "status": "pass",
            **_BLANK,
            "reproducer": None,
            "order": (
                0 if is_early else PHASES.index(phase),
                -position if phase == "gradient" else position,
            ),
        }

    def _identity(self, place: Place | None) -> str:
        """The ops of one statement are one place to look at, and so is an optimizer."""
        if place is None or place.call.kind == "layer" or not place.stack:
            return place.call.name if place else "step"
        layer = self._blame.layer_of(place.call)
        lines = " ".join(f"{it.file}:{it.line}" for it in place.stack[: 1 if layer else None])
        return f"{layer.call.name} {lines}" if layer else lines

    def _phase(self, call: Call, is_gradient: bool) -> str:
        return "gradient" if is_gradient else self._replay.origins[1].phase_of(call)


def _plain(number: float) -> float | None:
    return number if math.isfinite(number) else None
