"""The values of a dump that a port would compute in float16, each with its line."""

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from itertools import product
from typing import Any, Literal, NamedTuple

import numpy as np

from porter.dumps.loading import open_array
from porter.dumps.manifest import Manifest
from porter.dumps.model import Source, Tensor
from porter.dumps.names import ROLES
from porter.dumps.npy import UnreadableError
from porter.dumps.ranges.spectrum import Spectrum
from porter.dumps.traces import check_trace
from porter.errors import PorterError
from porter.runtime.history.statistics import LARGEST_FLOAT16
from porter.runtime.replay import storage
from porter.runtime.replay.origins import Origins
from porter.runtime.replay.trace import Call, Value

What = Literal["input", "output", "constant", "epsilon", "weight", "gradient"]
_EPSILON = re.compile(r"eps(ilon)?")
_WHAT: dict[str | None, What] = {
    "batch": "input",
    "gradient": "gradient",
    **dict.fromkeys(("initial_weight", "weight", "final_weight"), "weight"),
}


class Measured(NamedTuple):
    name: str
    what: What
    op: str | None
    source: Source | None
    step: int | None
    spectrum: Spectrum
    may_vanish: bool = False
    """Whether it may be nothing but rounding noise, as the gradient of a bias before a norm is."""


def of_trace(manifest: Manifest, step: int, loss_scale: float) -> Iterator[Measured] | None:
    """Each op between the layers too, and each gradient. None if the step has no trace."""
    try:
        recorded = storage.read(manifest.folder, step)
    except (ValueError, TypeError, LookupError) as error:
        raise PorterError(f"the trace of step {step} in {manifest.folder} is damaged") from error
    if recorded is None:
        return None
    check_trace(manifest, step)
    return _Trace(recorded, manifest.project, step, loss_scale).values()


class _Trace:
    def __init__(self, recorded: storage.Recorded, project: str, step: int, scale: float) -> None:
        self._recorded, self._project, self._step, self._scale = recorded, project, step, scale
        self._origins = Origins(recorded.trace)
        self._seen: set[Value] = set()
        self._too_large: set[Value] = set()

    def values(self) -> Iterator[Measured]:
        calls = [it for it in self._origins.leaves if not it.is_given]
        for call in calls:
            yield from self._forward(call)
        for call in reversed([it for it in calls if self._origins.phase_of(it) != "update"]):
            yield from self._backward(call)
        storage.release()

    def _forward(self, call: Call) -> Iterator[Measured]:
        """An overflow is reported where it arises, and not at each op that hands it on."""
        for spectrum in _epsilons(call.attributes):
            yield self._measured(call, "epsilon", spectrum)
        is_update = self._origins.phase_of(call) == "update"
        given: dict[str, What] = {"constant": "constant", "number": "constant"}
        given |= {} if is_update else {"input": "input", "state": "weight"}
        for value in (*call.inputs, *call.weights):
            if value.role in given and call.kind != "update":
                yield from self._of_value(call, value, given[value.role])
            elif not (
                is_update or value in self._too_large
            ):  # An op out of reach may have made it.
                yield from self._of_value(call, value, "input")
        if not self._too_large.isdisjoint((*call.inputs, *call.weights)):
            found = ((it, self._spectrum(it)) for it in call.outputs)
            self._too_large.update(value for value, it in found if it and it.peak > LARGEST_FLOAT16)
        elif not is_update:
            for value in call.outputs:
                is_constant = call.kind == "op" and all(
                    it.role in ("constant", "number") for it in call.inputs
                )
                yield from self._of_value(call, value, "constant" if is_constant else "output")

    def _of_value(self, call: Call, value: Value, what: What) -> Iterator[Measured]:
        spectrum = self._spectrum(value) if what == "constant" or value not in self._seen else None
        self._seen.add(value)
        if spectrum:
            self._too_large.update([value] if spectrum.peak > LARGEST_FLOAT16 else [])
            yield self._measured(call, what, spectrum)._replace(may_vanish=what == "weight")

    def _backward(self, call: Call) -> Iterator[Measured]:
        """Without the gradient of a single number, such as the loss, which stays in float32."""
        values = [it for it in (*call.weights, *call.inputs) if it.role == "state"]
        for backward, value in product(self._recorded.trace.backward, [*call.outputs, *values]):
            gradient = backward.gradients.get(value)
            if not gradient or gradient in self._seen:
                continue
            self._seen.add(gradient)
            spectrum = self._spectrum(gradient, self._scale)
            if spectrum and (shape := self._recorded.shape(gradient)):
                is_offset = value.role == "state" and (len(shape) < 2 or "bias" in value.name)
                yield self._measured(call, "gradient", spectrum)._replace(may_vanish=is_offset)

    def _spectrum(self, value: Value, scale: float = 1.0) -> Spectrum | None:
        if "float" not in value.dtype or value not in self._recorded.places:
            return None
        array = self._recorded.array(value)
        return Spectrum(array if scale == 1 else array / np.float64(scale))

    def _measured(self, call: Call, what: What, spectrum: Spectrum) -> Measured:
        line = call.source
        source = line and Source(file=os.path.join(self._project, line.file), line=line.line)
        return Measured(call.name, what, call.op, source, self._step, spectrum)


def of_tensors(tensors: Sequence[Tensor]) -> Iterator[Measured]:
    """For dumps that have no trace."""
    too_large: set[tuple[object, str]] = set()
    for tensor in tensors:
        named = ROLES.match(tensor.name)
        role = tensor.role or (named.lastgroup if named else None)
        place, what = tensor.key.place, _WHAT.get(role, "output")
        for spectrum in _epsilons(tensor.attributes or {}):
            name = tensor.op if what == "weight" and tensor.op else tensor.name
            yield Measured(name, "epsilon", tensor.op, tensor.source, place.step, spectrum)
        try:
            array = open_array(tensor)
            blocks = list(map(np.array, array.blocks()))
        except UnreadableError as error:
            raise PorterError(f"cannot read {tensor.name}: {error}") from error
        if not blocks or blocks[0].dtype.kind != "f":
            continue
        spectrum = Spectrum(np.concatenate(blocks))
        too_large.update([(place, tensor.name)] if spectrum.peak > LARGEST_FLOAT16 else [])
        if not any((place, name) in too_large for name in tensor.inputs):
            may_vanish = what == "weight" or (what == "gradient" and len(array.shape) < 2)
            yield Measured(
                tensor.name, what, tensor.op, tensor.source, place.step, spectrum, may_vanish
            )


def _epsilons(attributes: Mapping[str, Any]) -> Iterator[Spectrum]:
    found = (value for key, value in attributes.items() if _EPSILON.fullmatch(key))
    return (Spectrum(np.array(it)) for it in found if isinstance(it, float))
