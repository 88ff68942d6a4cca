"""Replays each recorded step with the first of the script's steps that can stand for it.

A replay that finds nothing wrong is final. One that does may have used a step of another model or
stage, so it is repeated if a better step comes. No tensor is kept in the meantime.
"""

from __future__ import annotations

import json
import os
import time
import weakref
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Dict, Hashable, Iterator

from .. import process
from ..lazy_modules import np
from ..project import ProjectPaths
from ..settings import OPTIMIZER_WAIT, Settings
from . import precision, storage
from .collectives import Reductions
from .judge import Judge
from .matching import OTHER_WEIGHTS, Match, for_batch, match
from .results import Results
from .scalars import Scalars
from .sharing import Lockstep, RecordedRank, Share, recorded_ranks, write_whole
from .step_replay import StepReplay
from .storage import Recorded
from .trace import Capture, Trace

FOLDER = "replayed"
#: How many more steps the script takes in search of a better match for a recorded step.
PATIENCE = 12
_NO_MATCH = Match(False, 0.0)
Result = Dict[str, Any]


@dataclass(eq=False)
class _Pending:
    rank: RecordedRank
    step: int
    best: Match = _NO_MATCH
    last: int = 0
    """The last of the script's steps that is worth waiting for, once there is a match."""
    result: Result = field(default_factory=lambda: _unavailable(OTHER_WEIGHTS))
    seconds: float = 0.0
    tried: weakref.WeakSet[Trace] = field(default_factory=weakref.WeakSet)


class Replayer:
    def __init__(self, settings: Settings, project: ProjectPaths, claimed: int) -> None:
        """`claimed` is the number of this process's own rank folder."""
        self._settings = settings
        self._project = project
        self._folder = settings.directory / FOLDER
        self._lockstep = Lockstep(self._folder)
        self._share = Share(settings, claimed)
        self._pending = [
            _Pending(rank, step)
            for rank in self._share.ranks
            for step in rank.traced(settings.steps)
        ]
        self._recorded: dict[int, dict[int, Recorded | str]] = {}
        """The steps of each rank that has one pending, or why they cannot be read."""
        try:
            text = os.environ.get("PORTER_PRECISION", "").strip()
            self._judge = Judge(precision.parse(text) if text else {})
        except ValueError as error:
            process.fail(f"PORTER_PRECISION: {error}")
        self._reductions = Reductions([it.folder for it in recorded_ranks(settings.replay)])
        self._reproducers: dict[str, str] = {}
        self._confirmed: set[str] = set()
        """The findings of the results that are final."""
        self._has_matched = False

    def offer(self, number: int, own: Capture | str | None) -> None:
        """Take a step of the script's own, or the reason why it has no trace."""
        self._lockstep.begin()
        for pending in list(self._pending):
            start = time.process_time()
            try:
                is_final = self._advance(pending, number, own)
            except Exception as error:  # The other steps may still be replayed.
                cause = f"{type(error).__name__}: {error}".rstrip(": ")
                pending.result, is_final = _unavailable(f"its replay failed with {cause}"), True
            pending.seconds += time.process_time() - start
            if is_final:
                self._conclude(pending)
        self._lockstep.end(number, is_done=not self._pending)

    def awaited_batches(self) -> Iterator[tuple[Hashable, list[Any]]]:
        """Those of the steps for which the script's own data has given no step like them."""
        for pending in list(self._pending):
            is_missed = pending.best.likeness < 1 and pending.result["unavailable"] != OTHER_WEIGHTS
            recorded = self._read(pending.rank)[pending.step] if is_missed else None
            if isinstance(recorded, Recorded):
                yield from ((pending, list(map(recorded.at, it))) for it in recorded.batches)

    def may_stop(self, number: int, is_replica: bool) -> bool:
        """Whether no process needs this one to train beyond a step."""
        if self._pending or (is_replica and self._lockstep.is_step_needed(number)):
            return False
        steps = self._settings.steps
        paths = (self._path(it, step) for it in self._share.later for step in it.traced(steps))
        return all(it.was_stopped for it in self._share.ranks) or all(map(Path.exists, paths))

    def finish(self) -> None:
        """The script has taken its last step."""
        for pending in list(self._pending):
            self._conclude(pending)
        self._lockstep.end(0, is_done=True)

    def _advance(self, pending: _Pending, number: int, own: Capture | str | None) -> bool:
        """Whether its result is final."""
        recorded = self._read(pending.rank)[pending.step]
        if isinstance(recorded, str):
            pending.result = _unavailable(recorded)
            return True
        found = own if not isinstance(own, Capture) else None
        if isinstance(own, Capture) and (own.trace not in pending.tried or number == pending.step):
            pending.tried.add(own.trace)
            found = self._try(pending, number, for_batch(own, recorded), recorded)
        if pending.best != _NO_MATCH:
            return number >= pending.last or _findings(pending.result) <= self._confirmed
        if found and found != OTHER_WEIGHTS:
            pending.result = _unavailable(found)
        # With other data, the right command may come later to a second model than the recording.
        is_later = self._has_matched and pending.result["unavailable"] == OTHER_WEIGHTS
        return number >= pending.step + (OPTIMIZER_WAIT if is_later else PATIENCE)

    def _try(self, pending: _Pending, number: int, own: Capture, recorded: Recorded) -> str | None:
        """Replay it if this step is the best so far. Gives the reason if it is no match at all."""
        found = match(own, recorded)
        if isinstance(found, str):
            return found
        if found > pending.best or (found == pending.best and number == pending.step):
            self._has_matched = True
            pending.best, pending.last = found, _last_to_wait_for(found, number, pending.step)
            with np.errstate(all="ignore"):
                pending.result = self._replay(pending, number, own, recorded)
        return None

    def _replay(self, pending: _Pending, number: int, own: Capture, recorded: Recorded) -> Result:
        rank = pending.rank
        steps = {n: it for n, it in self._read(rank).items() if isinstance(it, Recorded)}
        scalars = Scalars(own, recorded, list(steps.values()), number in steps)
        replay = StepReplay(own, recorded, scalars)
        replay.run(self._judge)
        reductions = self._reductions.check(recorded, pending.step)
        was_skipped = pending.step in rank.skipped_steps
        results = Results(replay, self._project, rank.number, was_skipped, reductions)
        if os.environ.get("PORTER_REPRODUCER"):
            results.write_reproducers(Path(os.environ["PORTER_REPRODUCER"]), self._reproducers)
        notes = list(dict.fromkeys(scalars.notes))
        if recorded.trace.has_outside_update():
            notes.append(
                "The gradients leave the framework on their way to the weights, as for NumPy. "
                "What is computed out there was not checked."
            )
        if replay.sides.scale != 1:
            notes.append(
                f"The recording's loss scale is {replay.sides.scale:.6g} times the script's."
            )
        return {
            "unavailable": None,
            "precision": self._judge.precisions,
            "notes": notes,
            "coverage": results.coverage(),
            "tensors": results.entries,
        }

    def _conclude(self, pending: _Pending) -> None:
        """Where two processes have tried a step, the one with the better match has its model."""
        self._pending.remove(pending)
        self._confirmed |= _findings(pending.result)
        if all(it.rank != pending.rank for it in self._pending):
            self._recorded.pop(pending.rank.number, None)
        path = self._path(pending.rank, pending.step)
        with suppress(FileNotFoundError):
            if Match(*json.loads(path.read_text())["match"]) >= pending.best:
                return
        where = {"rank": pending.rank.number, "step": pending.step}
        how = {"match": pending.best, "seconds": pending.seconds}
        project = str(self._project.folder)
        write_whole(path, json.dumps({**where, **how, "project": project, **pending.result}))

    def _read(self, rank: RecordedRank) -> dict[int, Recorded | str]:
        if rank.number not in self._recorded:
            self._recorded[rank.number] = {step: _read(rank.folder, step) for step in rank.steps}
        return self._recorded[rank.number]

    def _path(self, rank: RecordedRank, step: int) -> Path:
        return self._folder / f"rank_{rank.number}.step_{step}.json"


def _last_to_wait_for(found: Match, number: int, step: int) -> int:
    """`number` is that of the script's step, which has stood for the recorded `step`."""
    if not found.is_same_training:
        return max(number, step) + PATIENCE
    if step <= number + PATIENCE:
        return max(number, step)
    return number if found.likeness == 1 else number + PATIENCE


def _findings(result: Result) -> set[str]:
    doubted = (it for it in result["tensors"] if it["status"] not in ("pass", "skipped"))
    return {it["fault"] or it["name"] for it in doubted}


def _unavailable(reason: str) -> Result:
    return {"unavailable": reason, "precision": {}, "notes": [], "coverage": {}, "tensors": []}


def _read(folder: Path, step: int) -> Recorded | str:
    path = folder / f"step_{step}" / storage.STRUCTURE
    try:
        return storage.read(folder, step) or f"{path} holds no trace"
    except (ValueError, TypeError, LookupError) as error:
        return f"{path} is damaged: {type(error).__name__}: {error}"
