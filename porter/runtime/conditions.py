"""The conditions under which a run was recorded, as its manifest gives them."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

from . import environment
from .project import ProjectPaths
from .settings import Settings
from .sources import Source


@dataclass
class Conditions:
    options: Settings
    replicated_by: str | None = None
    resumed: dict[str, Any] | None = None
    threads: dict[str, int] = field(default_factory=dict)
    notes: dict[str, None] = field(default_factory=dict)
    live_random_ops: dict[tuple[str, str, Source | None], None] = field(default_factory=dict)
    shuffles: dict[tuple[bool, Source | None], None] = field(default_factory=dict)
    history_error: str | None = None
    """The first failure to compute something for the history."""
    dropouts: dict[tuple[float, Source | None], int] = field(default_factory=dict)
    """The first step of each, by its rate and source."""

    def describe(self, project: ProjectPaths) -> dict[str, Any]:
        return {
            "project": str(project.folder),
            "requested_steps": sorted(self.options.steps),
            "replicated_by": self.replicated_by,
            "full": self.options.full,
            "filter": self.options.tensors,
            "backend": self.options.backend,
            "portable": self.options.portable,
            "live_random_ops": [
                {"op": op, "name": name, "source": project.locate(source)["source"]}
                for op, name, source in self.live_random_ops
            ],
            "dropouts": [
                {"rate": rate, "step": step, **project.locate(source)}
                for (rate, source), step in self.dropouts.items()
            ],
            "shuffles": [
                {"reshuffles": reshuffles, "source": project.locate(source)["source"]}
                for reshuffles, source in self.shuffles
            ],
            "frameworks": environment.versions(),
            "threads": {**environment.threads(), **self.threads},
            "deterministic": environment.deterministic_kernels(),
            "resumed": self.resumed,
            "notes": list(map(project.unmirrored, self.notes)),
            "history_error": self.history_error,
        }
