"""Finds what would leave the range of float16, and the loss scale that fits the gradients."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from porter.dumps import history
from porter.dumps.layouts import open_dump, read_recording
from porter.dumps.manifest import Manifest
from porter.dumps.model import Source
from porter.dumps.ranges.spectrum import Spectrum
from porter.dumps.ranges.values import Measured, What, of_tensors, of_trace
from porter.runtime.history.statistics import LARGEST_FLOAT16

#: A tensor vanishes if zeros and subnormal numbers give it more than this relative L2 error.
MAX_LOSS = 0.01
#: A loss scale leaves room for gradients that are 2**3 times as large as the largest that was seen.
HEADROOM = 3
_EXPONENTS = range(-24, 41)
_LARGEST_EXPONENT = 24
"""A larger loss scale is recommended only if a gradient needs it."""


@dataclass(frozen=True, kw_only=True)
class Finding:
    kind: Literal["overflow", "underflow"]
    name: str
    what: What
    op: str | None
    source: Source | None
    step: int | None
    value: float
    """The tensor's value of the largest magnitude."""
    share: float | None
    """For an underflow, the share of its nonzero values that would be 0."""
    error: float | None
    """For an underflow, the relative L2 error that it would get."""
    cured_by_scale: bool = False
    """Whether it is a gradient that fits under the recommended loss scale."""


@dataclass(frozen=True, kw_only=True)
class LossScale:
    recommended: float
    least: float | None
    """Below it, a gradient vanishes. None if one does at every scale."""
    most: float
    """Above it, a gradient overflows."""
    largest_gradient: float
    vanishing_unscaled: float
    """The share of the gradients' nonzero values that would be 0 with no loss scale."""
    vanishing_scaled: float


@dataclass(frozen=True, kw_only=True)
class Ranges:
    findings: tuple[Finding, ...]
    loss_scale: LossScale | None
    tensors: int
    history_steps: int
    warnings: tuple[str, ...]


def measure(path: Path) -> Ranges:
    dump = open_dump(path)
    manifests = read_recording(path) if dump.recorded and path.is_dir() else []
    runs = [_Run(it) for it in manifests]
    measured = [it for run in runs for it in run.values()] if runs else [*of_tensors(dump.tensors)]
    gradients = [it for it in measured if it.what == "gradient" and it.spectrum.count]
    scale = _loss_scale(gradients, max((it.growth for it in runs), default=1.0))
    findings: dict[object, Finding] = {}
    for value in measured:
        for it in _findings(value, scale):
            number = it.value if it.what == "constant" else None
            findings.setdefault(
                (it.kind, it.what, it.source, it.name, number, it.cured_by_scale), it
            )
    known = {it.source or it.name for it in findings.values() if it.kind == "overflow"}
    # What a dumped step has shown, such as a mask, reaches later layers in every step.
    late = (it for run in runs for it in run.late if (it.source or it.name) not in known)
    is_half = any({it.dtype, it.half} & {"float16", "bfloat16"} for it in dump.tensors)
    return Ranges(
        findings=(*findings.values(), *{it.name: it for it in reversed(list(late))}.values()),
        loss_scale=scale,
        tensors=sum(it.what != "epsilon" for it in measured),
        history_steps=max((it.steps for it in runs), default=0),
        warnings=(*dump.warnings, *[_IS_HALF] * is_half),
    )


_BATCH = history.Part("batch", "batch", None, None, ())
_IS_HALF = "a part of this run was in half precision, where values may have been lost already"


class _Run:
    """One rank, with what its history adds to the dumped steps."""

    def __init__(self, manifest: Manifest) -> None:
        self._manifest = manifest
        self._scales: dict[int, float] = {}
        self.steps = 0
        self.late: list[Finding] = []
        """The layers that first leave the range in a step that was not dumped."""
        norms = {True: 0.0, False: 0.0}
        known: set[str] = set()
        for row in history.rows(manifest.course.history) if manifest.course.history else ():
            self.steps += 1
            is_dumped = row.step in manifest.steps
            self._scales |= {row.step: row.loss_scale or 1.0} if is_dumped else {}
            if row.gradient_norm and math.isfinite(row.gradient_norm):
                norms[is_dumped] = max(norms[is_dumped], row.gradient_norm)
            peaks = [
                (_BATCH, row.batch_peak or 0),
                *zip(row.layout.layers, row.peaks, strict=False),
            ]
            new = [
                it for it in peaks if LARGEST_FLOAT16 < it[1] < math.inf and it[0].name not in known
            ]
            known.update(layer.name for layer, _ in new)
            for (name, role, op, source, _), peak in [] if is_dumped else new[:1]:
                what: What = "input" if role == "batch" else "output"
                value = Measured(name, what, op, source, row.step, Spectrum([peak]))
                self.late += _findings(value)
        self.growth = max(1.0, norms[False] / norms[True]) if norms[True] else 1.0
        """How much larger the gradients get than in any dumped step."""

    def values(self) -> Iterator[Measured]:
        manifest = self._manifest
        for step in sorted({it.key.place.step or 0 for it in manifest.tensors}):
            tensors = [it for it in manifest.tensors if it.key.place.step == step]
            traced = (
                of_trace(manifest, step, self._scales.get(step, 1.0))
                if step in manifest.steps
                else None
            )
            if traced is None:
                yield from of_tensors(tensors)
            else:
                yield from traced
                # A trace may hold an optimizer's settings as variables, and has no final weights.
                found = of_tensors([it for it in tensors if it.role in ("weight", "final_weight")])
                yield from (
                    it for it in found if it.what == "epsilon" or tensors[-1].role == "final_weight"
                )


def _findings(value: Measured, scale: LossScale | None = None) -> Iterator[Finding]:
    spectrum = value.spectrum
    is_number = value.what in ("constant", "epsilon")
    # A gradient is judged under the loss scale, unless that cures it.
    exponent = round(math.log2(scale.recommended)) if scale and value.what == "gradient" else 0
    is_cured = spectrum.loss(exponent) <= MAX_LOSS < spectrum.loss()
    exponent = 0 if is_cured else exponent
    lost, error = spectrum.vanishing(exponent), spectrum.loss(exponent)
    is_lost = lost == spectrum.count > 0 if is_number else error > MAX_LOSS
    is_large = spectrum.peak > LARGEST_FLOAT16
    if is_large or (is_lost and not value.may_vanish):
        yield Finding(
            kind="overflow" if is_large else "underflow",
            name=value.name,
            what=value.what,
            op=value.op,
            source=value.source,
            step=value.step,
            value=spectrum.extreme,
            share=None if is_large else lost / spectrum.count,
            error=None if is_large else error,
            cured_by_scale=is_cured
            or (is_large and spectrum.peak * 2.0**exponent <= LARGEST_FLOAT16),
        )


def _loss_scale(gradients: Sequence[Measured], growth: float) -> LossScale | None:
    if not gradients:
        return None
    largest = max(it.spectrum.peak for it in gradients) * growth
    most = math.floor(math.log2(LARGEST_FLOAT16 / largest))
    needed = [it.spectrum for it in gradients if not it.may_vanish]
    least = next((it for it in _EXPONENTS if all(one.loss(it) <= MAX_LOSS for one in needed)), None)
    roomy = min(most - HEADROOM, _LARGEST_EXPONENT)
    chosen = roomy if least is None else min(most, max(roomy, least))
    spectra = [it.spectrum for it in gradients]
    return LossScale(
        recommended=2.0**chosen,
        least=None if least is None else 2.0**least,
        most=2.0**most,
        largest_gradient=largest,
        vanishing_unscaled=_vanishing(spectra, 0),
        vanishing_scaled=_vanishing(spectra, chosen),
    )


def _vanishing(spectra: Iterable[Spectrum], exponent: int) -> float:
    counts = [(it.vanishing(exponent), it.count) for it in spectra]
    return sum(lost for lost, _ in counts) / sum(total for _, total in counts)
