"""What a replay returns. Later versions may add fields, so none is positional."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from porter.dumps.model import Op, Source

Kind = Literal["forward", "gradient", "update"]
Status = Literal["pass", "fail", "inherited", "unpinned", "skipped"]
Verdict = Literal["pass", "fail", "incomplete"]


@dataclass(frozen=True, kw_only=True)
class Layer:
    """The script's own layer around an op."""

    name: str
    source: Source | None


@dataclass(frozen=True, kw_only=True)
class ReplayedTensor:
    """One recorded tensor, against what the recorded tensors just before it give."""

    name: str
    """That of the layer or op."""
    tensor: str
    """Which of its tensors this is, such as "output" or "gradient of kernel"."""
    step: int
    rank: int
    kind: Kind
    op: str | None
    source: Source | None
    stack: tuple[Source, ...] = ()
    """The user's lines that led to `source`, innermost first."""
    lines: tuple[Op, ...] = ()
    """Every op that may have caused the error, if there are several."""
    layer: Layer | None = None
    status: Status
    """A fault that is seen again is "inherited". An overflow that a scaler took is "skipped"."""
    fault: str | None = None
    """The same for all tensors that show one fault."""
    error: float | None = None
    """The relative L2 error."""
    allowance: float | None = None
    """The relative L2 error that rounding allows."""
    score: float | None = None
    """How many times the error is what rounding allows, by the strictest norm. Over 1 fails."""
    precision: str | None = None
    """The float type that it was held to."""
    shape: tuple[int, ...] | None = None
    dtype: str | None = None
    pattern: str | None = None
    """The shape of the error, such as "factor", "channel", "tail" or "overflow"."""
    reason: str | None = None
    """Why the status is not "pass", for people to read."""
    reproducer: Path | None = None
    """The folder with the op's inputs, both results and a script, if that was asked for."""


@dataclass(frozen=True, kw_only=True)
class Sighting:
    """A step and a rank in which a fault shows."""

    step: int
    rank: int


@dataclass(frozen=True, kw_only=True)
class Fault(ReplayedTensor):
    """The first tensor that shows a fault, in a forward pass if any does."""

    reason: str
    """Its size against what rounding allows, and its shape, in full sentences."""
    index: int
    """Its position in the replay's `tensors`."""
    detail: str | None = None
    """The tensor's own `reason`, which gives only the shape."""
    seen: tuple[Sighting, ...] = ()
    """Everywhere that it shows, this step and rank included."""


@dataclass(frozen=True, kw_only=True)
class CallCount:
    """How many of the recorded calls of the replayed steps were checked."""

    checked: int
    total: int


@dataclass(frozen=True, kw_only=True)
class MissedStep:
    """A step of one rank that was asked for and not replayed."""

    step: int
    rank: int
    reason: str


@dataclass(frozen=True, kw_only=True)
class Replay:
    """The verdict on a recording."""

    recording: Path
    steps: tuple[int, ...]
    """Those that were replayed, on one rank at least."""
    ranks: tuple[int, ...]
    faults: tuple[Fault, ...]
    """Each fault once, in execution order."""
    tensors: tuple[ReplayedTensor, ...]
    """In execution order."""
    coverage: Mapping[Kind, CallCount] = field(default_factory=dict)
    precision: Mapping[str, str] = field(default_factory=dict)
    """The float type of each type of op that ran below float32."""
    given_precision: str | None = None
    """The `precision` that was asked for. With None, it was inferred from the recording."""
    missed: tuple[MissedStep, ...] = ()
    warnings: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()
    kept: Path | None = None
    """The folder with the command's log, if it missed a step. The caller may delete it."""

    RENDERERS = "porter.replay.reports"

    @property
    def unpinned(self) -> tuple[ReplayedTensor, ...]:
        """The tensors that could not be computed again."""
        return tuple(tensor for tensor in self.tensors if tensor.status == "unpinned")

    @property
    def verdict(self) -> Verdict:
        """What could not be checked is never a match."""
        if self.faults:
            return "fail"
        has_match = any(tensor.status == "pass" for tensor in self.tensors)
        return "pass" if has_match and not (self.missed or self.unpinned) else "incomplete"

    @property
    def passed(self) -> bool:
        return self.verdict == "pass"

    def __bool__(self) -> bool:
        """Lets `assert replay(...)` fail when it should."""
        return self.passed
