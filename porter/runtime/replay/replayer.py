"""Waits for steps of the script that have the structure of the recorded ones, and replays those."""

from __future__ import annotations

import json
import os
import time
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Iterator

from .. import process, ranks
from ..lazy_modules import np
from ..project import ProjectPaths
from ..settings import OPTIMIZER_WAIT, Settings
from . import precision, storage
from .judge import Judge
from .links import flattened
from .pairing import may_be_same
from .results import Results
from .scalars import Scalars
from .step_replay import StepReplay, pairing_of
from .storage import Recorded
from .trace import Capture, Trace, Value, walk

FOLDER = "replayed"
#: How many more steps the script takes in search of a better match for a recorded step.
PATIENCE = 12


@dataclass
class _Pending:
    rank: int
    step: int
    recorded: Recorded
    was_skipped: bool
    best: tuple[float, int, Capture] | None = None
    """The likeness and the number of the script's best step so far, and that step."""
    obstacle: str = "no step of the command updates the weights that the recorded step does"
    tried: set[Trace] = field(default_factory=set)


class Replayer:
    def __init__(self, settings: Settings, project: ProjectPaths) -> None:
        self._settings = settings
        self._project = project
        self._recorded: dict[int, dict[int, Recorded]] = {}
        self._pending = list(self._read())
        try:
            text = os.environ.get("PORTER_PRECISION", "").strip()
            self._judge = Judge(precision.parse(text) if text else {})
        except ValueError as error:
            process.fail(f"PORTER_PRECISION: {error}")
        self._reproducers: dict[str, str] = {}

    @property
    def is_done(self) -> bool:
        return not self._pending

    def offer(self, number: int, own: Capture | str | None) -> None:
        """Take a step of the script's own, or the reason why it has no trace."""
        for pending in list(self._pending):
            if isinstance(own, Capture):
                self._consider(pending, number, own)
            elif own:
                pending.obstacle = own
            likeness, since, _ = pending.best or (0.0, 0, None)
            is_sure = likeness == 1 or (since == number == pending.step and likeness > 0)
            last = min(since + PATIENCE, max(since, pending.step)) if pending.best else None
            if is_sure or number >= (last or min(pending.step, OPTIMIZER_WAIT) + PATIENCE):
                self._replay(pending)

    def finish(self) -> None:
        """The script has taken its last step."""
        for pending in list(self._pending):
            self._replay(pending)

    def _read(self) -> Iterator[_Pending]:
        """A job with fewer ranks than the recording shares those out."""
        own, found = ranks.declared(), []
        for folder in Path(self._settings.replay).glob("rank_*"):
            manifest = json.loads((folder / "manifest.json").read_text())
            steps = {step: storage.read(folder, step) for step in self._settings.steps}
            if any(steps.values()):
                found.append((int(manifest["rank"]), manifest, folder))
        for rank, manifest, folder in sorted(found, key=lambda it: it[0])[own.number :: own.size]:
            steps = {step: storage.read(folder, step) for step in manifest["steps"]}
            self._recorded[rank] = {step: it for step, it in steps.items() if it}
            for step, recorded in self._recorded[rank].items():
                if step in self._settings.steps:
                    yield _Pending(rank, step, recorded, step in manifest["skipped_steps"])

    def _consider(self, pending: _Pending, number: int, own: Capture) -> None:
        if own.trace in pending.tried and number != pending.step:
            return
        pending.tried = {own.trace}
        likeness = self._likeness(pending, own)
        best = pending.best[0] if pending.best else 0.0
        if likeness > best or (likeness and number == pending.step):
            pending.best = likeness, number, own

    def _likeness(self, pending: _Pending, own: Capture) -> float:
        """1 for the same calls, and 0 for a step that cannot stand for the recorded one."""
        recorded = pending.recorded
        left, right = _trained(own.trace), _trained(recorded.trace)
        if 2 * sum((left & right).values()) <= sum((left | right).values()):
            return 0.0
        for name, flag in recorded.trace.flags.items():
            if own.trace.flags.get(name, flag) != flag:
                pending.obstacle = f"it ran with {name} = {flag}, unlike the command's first steps"
                return 0.0
        pairing = pairing_of(own, recorded)
        pairs = list(flattened(pairing.pairs()))
        for value, other in _inputs(own.trace, recorded):
            actual = Value(other.role, other.dtype, recorded.shape(other))
            if not may_be_same(value, actual):
                pending.obstacle = (
                    f"its batch has a tensor of shape {list(actual.shape or ())}, and the "
                    f"command's steps are built for {list(value.shape or ())}"
                )
                return 0.0
        if pairing.is_exact():
            return 1.0
        counts = (sum(1 for _ in walk(t.calls)) for t in (own.trace, recorded.trace))
        return (len(pairs) + 1) / (max(counts) + 2)

    def _replay(self, pending: _Pending) -> None:
        self._pending.remove(pending)
        start = time.process_time()
        found: dict[str, Any] = {"precision": {}, "notes": [], "coverage": {}, "tensors": []}
        if pending.best:
            with np.errstate(all="ignore"):
                found = self._results(pending, *pending.best[1:])
        found.update(rank=pending.rank, step=pending.step, project=str(self._project.folder))
        found["unavailable"] = None if pending.best else pending.obstacle
        found["seconds"] = time.process_time() - start
        path = self._settings.directory / FOLDER / f"rank_{pending.rank}.step_{pending.step}.json"
        path.parent.mkdir(exist_ok=True)
        draft = path.with_suffix(f".{os.getpid()}")
        draft.write_text(json.dumps(found))
        draft.replace(path)

    def _results(self, pending: _Pending, number: int, own: Capture) -> dict[str, Any]:
        steps = self._recorded[pending.rank]
        scalars = Scalars(own, pending.recorded, list(steps.values()), number in steps)
        replay = StepReplay(own, pending.recorded, scalars)
        replay.run(self._judge)
        results = Results(replay, self._project, pending.rank, pending.was_skipped)
        if os.environ.get("PORTER_REPRODUCER"):
            results.write_reproducers(Path(os.environ["PORTER_REPRODUCER"]), self._reproducers)
        notes = list(dict.fromkeys(scalars.notes))
        if replay.sides.scale != 1:
            notes.append(
                f"The recording's loss scale is {replay.sides.scale:.6g} times the script's."
            )
        return {
            "precision": self._judge.precisions,
            "notes": notes,
            "coverage": results.coverage(),
            "tensors": results.entries,
        }


def _trained(trace: Trace) -> Counter[Any]:
    """The shapes of its weights. If Python updates them, the trace has only their gradients."""
    derived = (value for it in trace.backward for value in it.gradients if value.role == "state")
    return Counter(it.shape for it in [change.before for change in trace.changes] or derived)


def _inputs(own: Trace, recorded: Recorded) -> list[tuple[Value, Value]]:
    """The data of both sides, if they have the same number of tensors."""
    left, right = ([it for it in t.values() if it.role == "input"] for t in (own, recorded.trace))
    if [(it.is_float, len(it.shape or ())) for it in left] != [
        (it.is_float, len(it.shape or ())) for it in right
    ]:
        return []
    return [(value, other) for value, other in zip(left, right) if other in recorded.places]
