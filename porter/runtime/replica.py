"""What one rank of a recording has of its own: its folder, its dumps and its last weights."""

from __future__ import annotations

from pathlib import Path
from typing import Any, Callable, Iterable, Mapping, Optional, Tuple

from . import journal
from .dump_writer import DumpWriter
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
        self.steps: list[int] = []
        self.last_weights: list[Callable[[], LastWeights]] = []
        self.handed_over: dict[object, tuple[Weight, Any, Op | None]] = {}

    @property
    def path(self) -> Path | None:
        """Its folder, once that is claimed."""
        return self._folder.path if self._folder else None

    def claim(self, owner: Owner, fields: Mapping[str, Any]) -> None:
        self._folder = RankFolder(self._settings.directory, owner, self._manifest(fields))
        self._dumps = DumpWriter(self._folder.path, self._settings, self._project)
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

    def write_final_weights(self, number: int) -> None:
        step = Step()
        for last_weights in (self.handed_over.values, *self.last_weights):
            for weight, value, update in last_weights():
                step.tap_weight("final_weight", weight, value, update)
        if step.taps:
            self.write(number, step)

    def _manifest(self, fields: Mapping[str, Any]) -> dict[str, Any]:
        count = self._dumps.count if self._dumps else 0
        return {**fields, "steps": self.steps, "tensor_count": count}
