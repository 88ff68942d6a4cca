"""The course of a run: its steps, epochs and optimizers, which decide where it stops."""

from __future__ import annotations

from typing import Any, Collection, Hashable

from .project import ProjectPaths
from .settings import OPTIMIZER_WAIT, Settings
from .sources import Source


class Course:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._last_requested = max(settings.steps)
        self.steps_run = 0
        self.may_stop = settings.stop
        self.stopped = False
        """Whether porter ends the run, and not the script."""
        self._idle: dict[Hashable, Source | None] = {}
        self._stepped: set[Hashable] = set()
        self._undumped: dict[Hashable, tuple[Source | None, int]] = {}
        """Those that have taken steps but no dumped one, each with its first step."""
        self._skipped: list[int] = []
        self._epoch_starts: list[int] | None = None
        self._planned_steps: int | None = None

    def expect_optimizer(self, key: Hashable, source: Source | None) -> None:
        """Note that an optimizer exists. Its steps are counted under the same key."""
        if key not in self._stepped:
            self._idle.setdefault(key, source)

    def forget_optimizer(self, key: Hashable) -> None:
        """Wait no longer for an optimizer that cannot take a step any more."""
        self._idle.pop(key, None)

    def begin_epoch(self) -> None:
        """The next step is the first of a pass over the data."""
        self._epoch_starts = self._epoch_starts or []
        if self.steps_run not in self._epoch_starts[-1:]:
            self._epoch_starts.append(self.steps_run)

    def plan(self, steps: int) -> None:
        """The script has asked for this many more steps."""
        self._planned_steps = self.steps_run + int(steps)

    def skip_update(self) -> None:
        """The loss scaler has skipped the update of the step that is about to be counted."""
        self._skipped.append(self.steps_run)

    def was_skipped(self, step: int) -> bool:
        """For the step that was counted last."""
        return self._skipped[-1:] == [step]

    def wants(self, step: int, optimizers: Collection[Hashable] | None) -> bool:
        if self._settings.replay:
            return True
        is_first = optimizers is None or any(key in self._idle for key in optimizers)
        return step in self._settings.steps or (is_first and self._waits_at(step))

    def count_step(self, optimizers: Collection[Hashable], is_dumped: bool = False) -> int:
        step = self.steps_run
        self.steps_run += 1
        self._stepped.update(optimizers)
        for key in optimizers:
            if key in self._idle:
                self._undumped[key] = self._idle.pop(key), step
            if is_dumped:
                self._undumped.pop(key, None)
        is_done = step >= self._last_requested and not self._waits_at(step + 1)
        self.stopped = self.may_stop and is_done and not self._settings.replay
        return step

    def describe(self, project: ProjectPaths) -> dict[str, Any]:
        return {
            "steps_run": self.steps_run,
            "stopped": self.stopped,
            "planned_steps": self._planned_steps,
            "epoch_starts": self._epoch_starts,
            "skipped_steps": self._skipped,
            "idle_optimizers": [project.locate(source) for source in list(self._idle.values())],
            "undumped_optimizers": [
                {**project.locate(source), "step": step} for source, step in self._undumped.values()
            ],
        }

    def _waits_at(self, step: int) -> bool:
        # A vendor's dumper is told its steps before the run.
        can_wait = self._settings.every_optimizer and self._settings.backend == "porter"
        return can_wait and bool(self._idle) and step < OPTIMIZER_WAIT
