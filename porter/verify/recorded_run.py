"""One of the recordings that a verification compares."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

from porter.dumps.manifest import Manifest


class RecordedRun(NamedTuple):
    name: str
    """What messages call it."""
    folder: Path
    manifests: Sequence[Manifest]

    @property
    def ranks(self) -> list[int]:
        return sorted(manifest.rank for manifest in self.manifests)

    @property
    def steps(self) -> set[int]:
        """Those that any rank has dumped."""
        return {step for manifest in self.manifests for step in manifest.steps}

    def missed(self, steps: Iterable[int]) -> set[int]:
        """Those among `steps` that some rank has not dumped."""
        return {step for step in steps for manifest in self.manifests if step not in manifest.steps}
