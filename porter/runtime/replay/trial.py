"""Runs one check, exactly and with rounding, and measures each target's error and allowance."""

from __future__ import annotations

import math
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any, Iterator, Mapping, Sequence

from .. import arrays
from . import dataflow
from .checks import Check, Target
from .deviation import (
    UNBOUNDED,
    Size,
    distance,
    has_only_nans,
    have_same_form,
    is_finite,
    size_of,
    split_by_value,
)
from .precision import FLOAT32, Precision
from .rounding import HalfOperands, HalfProducts, Noise, Rounding
from .storage import Recorded
from .trace import Capture, Node, Value

#: How many times what rounding has done in a trial an error may be.
MARGIN = 4
NOISE_SAMPLES = 8
_MAX_SCALED = 32
# An update is small beside its weight, and cancels in terms such as 1 - beta ** step. It has no
# long sums, so devices agree more closely on it.
_IN_UPDATES = FLOAT32._replace(unit=2.0**-22)


class UnpinnedError(Exception):
    """A check cannot be run on recorded values alone."""


@dataclass
class Sides:
    """Where a trial takes its values from."""

    own: Capture
    recorded: Recorded
    gradients: set[Value]
    """The recorded ones."""
    scale: float = 1.0
    """The recording's loss scale, as a multiple of the script's own."""

    _constants: dict[Value, Any] = field(default_factory=dict)

    def own_array(self, value: Value) -> Any:
        if value not in self._constants:
            found = None if value.role == "input" else self.own.array(value)
            self._constants[value] = None if found is None else arrays.storable(found).array
        return self._constants[value]

    def recorded_array(self, value: Value, phase: str) -> Any:
        array = self.recorded.array(value)
        if self.scale != 1 and phase != "gradient" and value in self.gradients:
            return arrays.unscaled(array, self.scale).array
        return array


@dataclass
class Reading:
    """What is known of one target."""

    target: Target
    error: Size = UNBOUNDED
    size: Size = field(default_factory=Size)
    """That of the right value, or for a weight that of its change."""
    resolution: Size = field(default_factory=Size)
    """For a weight, the distance between neighbouring numbers. Also what a race may change."""
    count: int = 0
    is_void: bool = False
    """Whether the right value is all NaN, so that a match proves nothing."""
    remainder: Size | None = None
    """The error that is left where an emulation has reproduced the rounding, if that is a fault."""
    held: Precision = FLOAT32
    moved: dict[Precision, Size] = field(default_factory=dict)
    """The furthest that rounding in each precision has moved it, times its margin."""

    def allowance(self, precision: Precision | None = None) -> Size:
        precision = precision or self.held
        unit = precision.unit if self.target.link.own.is_float else 0.0
        moved = self.moved.get(precision, Size())
        moved = moved.plus(
            Size(math.sqrt(self.count), 1), MARGIN / 2 * precision.smallest * bool(unit)
        )
        return moved.plus(self.size, MARGIN * unit / 2).plus(self.resolution, MARGIN)

    def widen(self, precision: Precision, moved: Size, margin: float) -> None:
        if math.isfinite(moved.l2):
            self.moved[precision] = (
                Size().plus(moved, margin).widest(self.moved.get(precision, Size()))
            )

    def score(self, precision: Precision | None = None) -> float:
        """Above 1, rounding does not explain the error."""
        error, allowance = self.verdict(precision)
        return error.against(allowance)

    def verdict(self, precision: Precision | None = None) -> tuple[Size, Size]:
        """The error that counts, and what it is held to."""
        if self.remainder:
            return self.remainder, self.allowance(FLOAT32)
        return self.error, self.allowance(precision)


class Trial:
    def __init__(self, check: Check, sides: Sides) -> None:
        self.check = check
        self.readings = [Reading(target) for target in check.targets]
        self.unpinned: str | None = None
        """Why the check has no verdict."""
        self.tensors = sides.own.tensors
        self._sides = sides
        self._exact: list[Any] | None = None
        self._loaded: dict[Value, Any] = {}
        self._samples: dict[Precision, Iterator[tuple[Rounding, float]]] = {}

    def measure(self) -> None:
        """Raises `UnpinnedError`."""
        for reading, exact in zip(self.readings, self.exact()):
            reading.error = distance(self.recorded(reading), exact)
            reading.size, reading.count = size_of(exact), exact.size
            reading.is_void = not reading.size.l2 and has_only_nans(exact)
            base = reading.target.base
            if base and reading.target.link.own.is_float:
                before = self._sides.recorded.array(base)
                if before.shape == exact.shape:
                    reading.resolution = Size().plus(reading.size, 2.0**-24)
                    reading.size = size_of(exact - before)
        for reading, exact, other in zip(self.readings, self.exact(), self._in_other_order()):
            reading.resolution = reading.resolution.plus(distance(other, exact), 1)

    def exact(self) -> list[Any]:
        if self._exact is None:
            self._exact = self._compute(None)
        return self._exact

    def recorded(self, reading: Reading) -> Any:
        return self._array(reading.target.link.recorded)

    def before(self, reading: Reading) -> Any:
        """What a weight's change is measured from. It is 0 for other tensors."""
        before = reading.target.base and self._sides.recorded.array(reading.target.base)
        return before if before is not None and before.shape == self.recorded(reading).shape else 0

    def given(self) -> Iterator[tuple[Value, Any]]:
        """What the nodes start from."""
        return ((value, self._given(value)) for value in self.check.cone.given)

    def has_finite_inputs(self) -> bool:
        copies = (self._array(it.copy_of) for it in self.check.targets if it.copy_of)
        return all(map(is_finite, (*copies, *(array for _, array in self.given()))))

    def passes(self, readings: Sequence[Reading], precision: Precision, samples: int) -> bool:
        """Whether the errors are within a precision, after so many more runs with rounding."""
        while any(reading.score(precision) > 1 for reading in readings):
            is_hopeless = all(it.error is UNBOUNDED or it.score(precision) <= 1 for it in readings)
            if is_hopeless or not samples or self.sample(precision) is None:
                return False
            samples -= 1
        return True

    def sample(self, precision: Precision) -> list[Any] | None:
        """Run with the next rounding of a precision, if one is left. The first is an emulation."""
        if precision not in self._samples:
            self._samples[precision] = self._roundings(precision)
        rounding, margin = next(self._samples[precision], (None, 0.0))
        if rounding is None:
            return None
        results = self._rounded(rounding)
        for reading, result, exact in zip(self.readings, results, self.exact()):
            reading.widen(precision, distance(result, exact), margin)
        return results

    def allow_half_operands(self, reading: Reading, precision: Precision) -> bool:
        """Allow what ops on tensors of a half type may round, if that explains an error."""
        rounding = HalfOperands(self.tensors, precision, self.check.group.phase == "update")
        index = self.readings.index(reading)
        moved = distance(self._rounded(rounding)[index], self.exact()[index])
        wider = replace(reading, moved=dict(reading.moved))
        wider.widen(reading.held, moved, MARGIN / 2)
        if wider.score() <= 1:
            reading.moved = wider.moved
        return reading.score() <= 1

    def look_under_rounding(self, reading: Reading) -> None:
        """Find a wrong activation that is smaller than the rounding of the product before it."""
        index, recorded = self.readings.index(reading), self.recorded(reading)
        for rounds_results in (True, False):
            rounding = HalfProducts(self.tensors, reading.held, rounds_results)
            emulated = self._compute(rounding)[index]
            left = distance(recorded, emulated)
            if left.l2 <= reading.allowance(FLOAT32).l2:
                return
            explained, noise = split_by_value(recorded, emulated)
            if noise * left.l2 < min(
                distance(emulated, self.exact()[index]).l2 / 4, explained * left.l2
            ):
                reading.remainder = left
                return

    def scaled_wrongly(self, reading: Reading) -> list[Node]:
        """The nodes of which a wrong factor would give the error its exact form."""
        index, recorded = self.readings.index(reading), self.recorded(reading)
        exact, check, found = self.exact()[index], self.check, []
        nodes = [it for it in check.nodes_of(reading.target) if not it.is_exact]
        for node in nodes if len(nodes) <= _MAX_SCALED and reading.error is not UNBOUNDED else ():
            value = node.outputs[0]
            with suppress(UnpinnedError):
                [result] = self._run(dataflow.cone([value], check.pins), None, {}).values()
                if value.is_float and value not in check.cone.wanted:
                    rest = dataflow.cone(check.cone.wanted, {*check.cone.given, value})
                    moved = self._of_targets(self._run(rest, None, {value: result * 1.01}))[index]
                else:
                    moved = exact * 1.01 if value is reading.target.link.own else exact
                found += [node] if have_same_form(recorded, moved, exact) else []
        return found

    def release(self) -> None:
        """Free the arrays. They are computed again if they are needed."""
        self._exact, self._loaded = None, {}

    def _roundings(self, precision: Precision) -> Iterator[tuple[Rounding, float]]:
        tensors, is_half = self.tensors, precision > FLOAT32
        if is_half and self.check.products:
            yield HalfProducts(tensors, precision), MARGIN
        if not is_half and self.check.group.phase == "update":
            precision = _IN_UPDATES
        # Noise in every operand and result is more than a device has, so it gets less of a margin.
        for sample in range(NOISE_SAMPLES if self.check.cone.nodes else 0):
            yield Noise(tensors, precision, sample), MARGIN / 2

    def _rounded(self, rounding: Rounding) -> list[Any]:
        try:
            return self._compute(rounding)
        except UnpinnedError:  # Noise may take a value out of the range that an op accepts.
            return self.exact()

    def _in_other_order(self) -> list[Any]:
        """The results if each race between a read and a write had ended the other way."""
        check = self.check
        racing = {seen: it for node in check.cone.nodes for seen, it in node.racing.items()}
        if racing:
            with suppress(UnpinnedError):
                others = self._run(dataflow.cone(set(racing.values()), check.pins), None, {})
                given = {seen: others[other] for seen, other in racing.items()}
                cone = dataflow.cone(check.cone.wanted, {*check.cone.given, *given})
                return self._of_targets(self._run(cone, None, given))
        return []

    def _compute(self, rounding: Rounding | None) -> list[Any]:
        return self._of_targets(self._run(self.check.cone, rounding, {}))

    def _of_targets(self, results: Mapping[Value, Any]) -> list[Any]:
        targets = self.check.targets
        return [self._array(it.copy_of) if it.copy_of else results[it.link.own] for it in targets]

    def _run(
        self, cone: dataflow.Cone, rounding: Rounding | None, given: Mapping[Value, Any]
    ) -> dict[Value, Any]:
        def tensor_of(value: Value) -> Any:
            array = given[value] if value in given else self._given(value)
            return self.tensors.tensor(array, value.dtype)

        drawn = next((node for node in cone.nodes if node.is_drawn), None)
        if drawn:
            raise UnpinnedError(f"the recording does not hold the result of {drawn.kind}")
        try:
            return dict(zip(cone.wanted, map(self.tensors.array, cone.run(tensor_of, rounding))))
        except (UnpinnedError, OSError, MemoryError):
            raise
        except Exception as error:  # Each framework has errors of its own.
            cause = next(iter(str(error).strip().splitlines()), type(error).__name__)
            raise UnpinnedError(
                f"it cannot be computed from the recorded values: {cause}"
            ) from error

    def _given(self, value: Value) -> Any:
        pinned = self.check.pins.get(value)
        if pinned:
            return self._array(pinned)
        own = self._sides.own_array(value)
        if own is None:
            raise UnpinnedError(
                f"the recording holds nothing for {value.name or 'one of its inputs'}"
            )
        return own

    def _array(self, recorded: Value) -> Any:
        if recorded not in self._loaded:
            self._loaded[recorded] = self._sides.recorded_array(recorded, self.check.group.phase)
        return self._loaded[recorded]
