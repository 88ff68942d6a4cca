"""Appends a row to a rank's history for each of its steps."""

from __future__ import annotations

import functools
import json
import math
from pathlib import Path
from typing import Any, Dict, Hashable, Iterable, NamedTuple, Sequence

from ..labels import Label
from ..project import ProjectPaths
from ..step import Step, Tap
from .checksums import checksum, sketch
from .overflows import Extremes, Overflow, OverflowFinder
from .summary import Summary

FILE_NAME = "history.jsonl"
# A loop in Python may run other layers in each step.
_MAX_LAYOUTS = 256
Row = Dict[str, Any]


class _Layout(NamedTuple):
    """What the steps with the same taps have in common."""

    number: int
    optimizer: int
    order: list[int]
    """The positions of the taps, in execution order."""
    labels: dict[str, Label]
    """By their names, in the same order."""


class HistoryWriter:
    def __init__(self, folder: Path, project: ProjectPaths) -> None:
        self._path = folder / FILE_NAME
        self._locate = functools.lru_cache(maxsize=None)(project.locate)
        self._finder = OverflowFinder()
        self._layouts: dict[Hashable, _Layout] = {}
        self._layout_count = 0
        self._optimizers: dict[Hashable, int] = {}
        self._last_optimizer = 0

    def write(self, number: int, was_skipped: bool, summary: Summary | None) -> Overflow | None:
        """Gives the step's overflow, if it has one."""
        row: Row = {"step": number, "skipped": was_skipped}
        overflow = self._fill(row, summary) if summary else None
        with open(self._path, "ab", buffering=0) as file:  # A kill loses at most this row.
            file.write(json.dumps(row, separators=(",", ":")).encode() + b"\n")
        return overflow

    def _fill(self, row: Row, summary: Summary) -> Overflow | None:
        described: Row = {}
        layout = self._layout_of(summary.step, described)
        taps = [summary.step.taps[position] for position in layout.order]
        row.update(optimizer=layout.optimizer, **_totals(taps, summary.loss_scale))
        tensors = [_extremes(name, tap) for name, tap in zip(layout.labels, taps)]
        layers = [it for it in tensors if it.role == "output"]
        row.update(layout=layout.number, peaks=[_short(it.peak) for it in layers])
        if any(it.non_finite for it in layers):
            row["non_finite"] = [it.non_finite for it in layers]
        overflow = self._finder.find(tensors, row["skipped"])
        if overflow:
            tensor, kind, is_harmful = overflow
            count = tensor.non_finite if tensor.role in ("output", "gradient") else None
            about = self._describe(tensor.name, layout.labels[tensor.name])
            row["overflow"] = {**about, "kind": kind, "count": count, "harmful": is_harmful}
        row.update(described)
        return overflow

    def _layout_of(self, step: Step, described: Row) -> _Layout:
        """A new one is described in the row of its first step."""
        key = tuple((tap.label[:3], tap.label.op) for tap in step.taps)
        if key not in self._layouts:
            if len(self._layouts) == _MAX_LAYOUTS:
                del self._layouts[next(iter(self._layouts))]
            self._layouts[key] = layout = self._new_layout(step)
            layers = [it for it in layout.labels.items() if it[1].role == "output"]
            described["layers"] = [self._describe(*it) for it in layers]
            for column, role in (("loss_at", "loss"), ("optimizer_at", "weight")):
                found = [it for it in layout.labels.items() if it[1].role == role]
                found.sort(key=lambda it: not it[1].op)
                described[column] = self._describe(*found[0]) if found else None
        self._last_optimizer = self._layouts[key].optimizer
        return self._layouts[key]

    def _new_layout(self, step: Step) -> _Layout:
        positions = iter(range(len(step.taps)))
        order, labels = [], {}
        for tap, name, *_ in step.filled(lambda _: next(positions)).named():
            order.append(tap.value)
            output = f":{tap.label.output}" if tap.label.output else ""
            # Without its weights, which would keep a model alive.
            labels[name + output] = tap.label._replace(weight=None, weights=(), inputs=())
        updated = frozenset(name for name, it in labels.items() if it.role == "weight" and it.op)
        optimizer = self._last_optimizer  # A loss scaler may have left it out.
        if updated:
            optimizer = self._optimizers.setdefault(updated, len(self._optimizers))
        self._layout_count += 1
        return _Layout(self._layout_count - 1, optimizer, order, labels)

    def _describe(self, name: str, label: Label) -> Row:
        return {"name": name, "role": label.role, "op": label.op, **self._locate(label.source)}


def _totals(taps: Sequence[Tap], loss_scale: float | None) -> Row:
    """The columns that stand for the step as a whole."""
    batches, losses, gradients, weights = (
        [tap for tap in taps if tap.label.role == role]
        for role in ("batch", "loss", "gradient", "weight")
    )
    data = [tap.value.results for tap in batches if tap.value.results[0].size > 2]
    updated = [tap for tap in weights if tap.label.op] or weights
    found = (tap.label.attributes.get("learning_rate") for tap in updated if tap.label.attributes)
    rates = [_short(rate) for rate in dict.fromkeys(found) if rate is not None]
    scale = max((tap.value.scale for tap in gradients), default=1)
    loss = sum(tap.value.results[0] / tap.value.scale for tap in losses)
    row = {
        "loss": _short(loss) if losses else None,
        "learning_rate": rates[0] if rates else None,
        "loss_scale": loss_scale or (None if scale == 1 else float(scale)),
        "gradient_norm": _norm(tap.value.results[2] / tap.value.scale for tap in gradients),
        "update_norm": _norm(map(_change, updated)),
        "batch_peak": _short(max(it[3] for it in data)) if data else None,
        "batch_checksum": checksum(it[0] for it in data) if data else None,
        "weights_checksum": checksum(tap.value.results[0] for tap in weights) if weights else None,
        "batch_sketch": [list(map(_short, sketch(it[1], int(it[2])))) for it in data],
    }
    return {**row, "learning_rates": rates} if len(rates) > 1 else row


def _extremes(name: str, tap: Tap) -> Extremes:
    role, results = tap.label.role, tap.value.results
    if role in ("output", "gradient"):
        return Extremes(name, role, float(results[0]), int(results[1]), tap.value.scale != 1)
    # Of the others, one number shows whether they are finite.
    number = results[1].sum() if role == "batch" else results[0] if role == "loss" else _change(tap)
    size = abs(float(number or 0))
    return Extremes(name, role, size, int(not math.isfinite(size)))


def _change(weight: Tap) -> float | None:
    return next(iter(weight.value.results[1:]), None)


def _norm(parts: Iterable[float | None]) -> float | None:
    """None unless all its parts are known."""
    norms = [None if it is None else float(it) for it in parts]
    known = [it for it in norms if it is not None]
    return _short(math.sqrt(sum(it * it for it in known))) if known and None not in norms else None


def _short(number: float) -> float:
    return float(f"{float(number):.7g}")
