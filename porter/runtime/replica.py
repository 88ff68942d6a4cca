"""What one rank of a recording has of its own: its folder, its dumps and its last weights."""

from __future__ import annotations

from contextlib import suppress
from pathlib import Path
from typing import Any, Callable, Iterable, Mapping, Optional, Tuple

from . import journal
from .dump_writer import DumpWriter
from .history.summary import Summary
from .history.writer import HistoryWriter
from .labels import Op, Weight
from .project import ProjectPaths
from .rank_folders import Owner, RankFolder
from .settings import Settings
from .step import Step

#: Weights with their values, and the optimizer that updated each of them last.
LastWeights = Iterable[Tuple[Weight, Any, Optional[Op]]]


class Replica:
    def __init__(self, options: Settings, project: ProjectPaths) -> None:
        self._settings = options
        self._project = project
        self._folder: RankFolder | None = None
        self._dumps: DumpWriter | None = None
        self._history: HistoryWriter | None = None
        self.steps: list[int] = []
        self.has_diverged = False
        """Whether its loss or its weights have been infinite or NaN."""
        self._has_overflowed = False
        self._overflow_step: int | None = None
        """That of its first overflow, if only the overflow has had it dumped."""
        self.last_weights: list[Callable[[], LastWeights]] = []
        self.handed_over: dict[object, tuple[Weight, Any, Op | None]] = {}

    @property
    def path(self) -> Path | None:
        """Its folder, once that is claimed."""
        return self._folder.path if self._folder else None

    def claim(self, owner: Owner, fields: Mapping[str, Any]) -> None:
        self._folder = RankFolder(self._settings.directory, owner, self._manifest(fields))
        self._dumps = DumpWriter(self._folder.path, self._settings, self._project)
        if self._settings.history:
            self._history = HistoryWriter(self._folder.path, self._project)
        journal.write("recording", self._folder.path.name)

    def save(self, fields: Mapping[str, Any]) -> None:
        if self._folder:
            self._folder.save(self._manifest(fields))

    @property
    def rank(self) -> int:
        assert self.path
        return int(self.path.name.rpartition("_")[2])

    def write(self, number: int, step: Step, traced_by: int | None = None) -> None:
        """`traced_by` is the rank whose trace covers this replica too."""
        if self._dumps:
            self._dumps.write(number, step.named(), step.trace or traced_by)

    def add_to_history(self, number: int, was_skipped: bool, summary: Summary | None) -> None:
        """The step of the first overflow is dumped too, if its tensors are still at hand."""
        overflow = self._history and self._history.write(number, was_skipped, summary)
        if not overflow:
            return
        self.has_diverged |= overflow.is_harmful
        is_first, self._has_overflowed = not self._has_overflowed, True
        if is_first and summary and summary.whole and self.steps[-1:] != [number]:
            with suppress(OSError):  # Nobody has asked for it, so it need not fit.
                self.write(number, summary.whole())
                self._overflow_step = number

    def write_final_weights(self, number: int) -> None:
        step = Step()
        for last_weights in (self.handed_over.values, *self.last_weights):
            for weight, value, update in last_weights():
                step.tap_weight("final_weight", weight, value, update)
        if step.taps:
            self.write(number, step)

    def _manifest(self, fields: Mapping[str, Any]) -> dict[str, Any]:
        count = self._dumps.count if self._dumps else 0
        return {
            **fields,
            "steps": self.steps,
            "overflow_step": self._overflow_step,
            "tensor_count": count,
        }
