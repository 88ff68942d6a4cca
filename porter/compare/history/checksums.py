"""On one machine: the first step whose checksums differ, and what differed first in it."""

import math
from collections.abc import Container

from porter.compare.diagnosis import DROPOUT
from porter.compare.history.findings import Finding, contrast
from porter.compare.results import Kind
from porter.dumps.history import Row

#: From equal weights and an equal batch, no rounding moves a step's numbers by this share.
BEYOND_ROUNDING = 0.01


class Checksums:
    def __init__(self, identical: Container[int]) -> None:
        """In the `identical` steps, the dumped tensors are equal."""
        self._identical = identical
        self._columns = {"batch_checksum", "weights_checksum"}
        self.equal_steps = 0
        """Those with checksums, before the first difference."""
        self.equal_updates = 0
        """Those of them that prove the machines to compute alike."""
        self.finding: Finding | None = None
        self.is_fault = False
        """Whether the first difference is too large for rounding, and follows equal weights."""
        self._has_equal_weights = False

    def see(self, ours: Row, theirs: Row) -> None:
        if self.finding:
            return
        pairs = {it: (getattr(ours, it), getattr(theirs, it)) for it in self._columns}
        differing = {it for it, pair in pairs.items() if None not in pair and pair[0] != pair[1]}
        if ours.step in self._identical:  # Two programs may keep equal values in other tensors.
            self._columns -= differing
        elif "batch_checksum" in differing:
            reason = "the data differs first: the batches have other checksums"
            self.finding = Finding(ours.step, "data_order", "batch", reason)
        elif differing:
            self.finding = _of_computation(ours, theirs)
            self.is_fault = self._has_equal_weights and _is_far(ours, theirs)
        if not self.finding:
            equal = {it for it, (old, new) in pairs.items() if old is not None and old == new}
            has_moved = ours.update_norm and math.isfinite(ours.update_norm)
            self.equal_steps += bool(equal)
            self._has_equal_weights = bool(has_moved and "weights_checksum" in equal)
            self.equal_updates += self._has_equal_weights


def _is_far(ours: Row, theirs: Row) -> bool:
    pairs = [(getattr(ours, it), getattr(theirs, it)) for it in ("loss", "gradient_norm")]
    return ours.skipped == theirs.skipped and any(
        None not in (old, new) and abs(old - new) > BEYOND_ROUNDING * max(abs(old), abs(new))
        for old, new in pairs
    )


def _of_computation(ours: Row, theirs: Row) -> Finding:
    """The weights differ after this step. The other columns hint at where that began."""
    has_batch = None not in (ours.batch_checksum, theirs.batch_checksum)
    given = "from equal batches, " if has_batch else ""
    reason = f"the computation differs first: {given}the weights get other checksums"
    layout = theirs.layout

    def finding(kind: Kind, name: str, what: str, old: object, new: object) -> Finding:
        return Finding(ours.step, kind, name, reason, cause=f"{what} is {contrast(old, new)}")

    peaks = {part.name: peak for part, peak in zip(ours.layout.layers, ours.peaks, strict=False)}
    for before, part, peak in zip(
        (None, *layout.layers), layout.layers, theirs.peaks, strict=False
    ):
        if peaks.get(part.name, peak) != peak:
            # Under another mask, a dropout often keeps the same largest value.
            dropout = next(
                (it for it in (part, before) if it and DROPOUT.search(it.op or "")), None
            )
            kind: Kind = "dropout_mask" if dropout else "forward"
            what = f"{part.name} is the first layer whose largest value differs. That"
            found = finding(kind, (dropout or part).name, what, peaks[part.name], peak)
            return found._replace(part=dropout or part, role="output")
    if ours.loss != theirs.loss:
        losses = ours.loss, theirs.loss
        return finding("forward", "loss", "the loss", *losses)._replace(part=layout.loss)
    if ours.gradient_norm != theirs.gradient_norm:
        norms = ours.gradient_norm, theirs.gradient_norm
        return finding("gradient", "gradients", "their norm", *norms)._replace(part=layout.loss)
    if ours.update_norm != theirs.update_norm:
        norms = ours.update_norm, theirs.update_norm
        return finding("update", "update", "its norm", *norms)._replace(part=layout.optimizer)
    cause = "the layers' largest values, the loss and the norms still agree to 7 digits"
    return Finding(ours.step, "noise", "weights", reason, layout.optimizer, cause=cause)
