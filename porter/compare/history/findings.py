"""The step at which two runs part, as one kind of evidence shows it."""

from typing import NamedTuple

from porter.compare.results import Kind, TensorResult
from porter.dumps.history import Part


class Finding(NamedTuple):
    step: int
    kind: Kind
    name: str
    reason: str
    part: Part | None = None
    """What gives it a line."""
    role: str | None = None
    cause: str | None = None

    def failure(self, rank: int) -> TensorResult:
        return TensorResult(
            name=self.name,
            output=0,
            occurrence=0,
            step=self.step,
            rank=rank,
            role=self.role,
            source=self.part and self.part.source,
            stack=self.part.stack if self.part else (),
            status="fail",
            reason=self.reason,
            cause=self.cause,
            kind=self.kind,
            metrics=None,
            reference=None,
            candidate=None,
        )


def contrast(reference: object, candidate: object) -> str:
    return f"{candidate} in the candidate, but {reference} in the reference"
