"""What a dump holds, whichever tool wrote it."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path, PurePath
from typing import Literal, NamedTuple

Direction = Literal["output", "input"]
Scheme = Literal[
    "porter", "tensorflow", "tensordump", "mindspore", "ascend-converted", "ascend-raw", "plain"
]


@dataclass(frozen=True, kw_only=True)
class Source:
    """The line of the training script that created a tensor's layer or op."""

    file: str
    line: int


@dataclass(frozen=True, kw_only=True)
class RandomOp:
    """A random op of the framework that a portable run could not take out."""

    op: str
    """Its type, such as "RandomUniform"."""
    name: str
    source: Source | None


@dataclass(frozen=True, kw_only=True)
class Op:
    """An op that ran between two compared tensors."""

    op: str
    """Its type, such as "LeakyRelu"."""
    source: Source | None


Attributes = Mapping[str, object]


class Dropout(NamedTuple):
    """A dropout that a portable run switched off."""

    rate: float
    step: int
    """The first step in which it was seen."""
    source: Source | None
    stack: tuple[Source, ...]


@dataclass(frozen=True, kw_only=True)
class Course:
    """How one rank's training went. None stands for what its recording does not say."""

    rank: int
    steps_run: int
    stopped: bool
    """Whether porter ended the run, and not the script."""
    planned_steps: int | None
    epoch_starts: tuple[int, ...] | None
    skipped_steps: frozenset[int] | None
    """Those whose update a loss scaler skipped."""
    idle_optimizers: tuple[Source | None, ...]
    undumped_optimizers: tuple[tuple[Source | None, int], ...]
    """Those that have taken steps but no dumped one, each with its first step."""
    dropouts: tuple[Dropout, ...] | None
    shuffles: tuple[tuple[bool, Source | None], ...]
    """Those that portable mode has fixed, each with whether it asked for a new order each epoch."""
    replicated_by: str | None
    """The mechanism that keeps its weights equal to those of other ranks."""
    process: tuple[object, ...] | None
    """The same for the ranks that one process runs together."""
    history: History | None
    history_error: str | None
    """Why porter could not compute all that the history should have."""
    overflow_step: int | None
    """A step that was dumped only because it has the first overflow."""


class History(NamedTuple):
    """The file with a row for each step of one rank."""

    path: Path
    rank: int
    project: str
    """The folder that its source paths start from."""


class RankStep(NamedTuple):
    """Where in a training run something belongs. `step` is None if nothing tells it."""

    rank: int = 0
    step: int | None = None


class Key(NamedTuple):
    """What makes a tensor the same tensor in another run."""

    place: RankStep
    name: str
    output: int
    occurrence: int = 0
    direction: Direction = "output"
    """With "input", `output` counts the op's inputs."""


class RawStorage(NamedTuple):
    """Where and how a raw Ascend file holds one of its tensors."""

    direction: Direction
    number: int
    offset: int
    size: int
    """In bytes."""
    dtype: str
    shape: tuple[int, ...]
    format: str
    original_shape: tuple[int, ...] | None
    original_format: str | None
    groups: int
    """Of a grouped convolution's filter."""
    origin: tuple[str, int] | None
    """The op and output that it stands for in the framework's graph."""


class Tensor(NamedTuple):
    """One dumped tensor. Its values stay on disk."""

    key: Key
    path: Path
    scheme: Scheme = "porter"
    spelling: str | None = None
    """Its name as the file has it, if the key has a cleaned one."""
    order: int = 0
    """Its position in execution order, within its rank and step."""
    dtype: str | None = None
    """Its type in the training process, if that is known apart from the file."""
    role: str | None = None
    source: Source | None = None
    op: str | None = None
    inputs: tuple[str, ...] = ()
    """The names of the nearest dumped tensors that it was computed from, where known."""
    weight: str | None = None
    """For a gradient, the name of its weight's tensor."""
    shape: tuple[int, ...] | None = None
    stack: tuple[Source, ...] = ()
    """The user's lines that led to `source`, innermost first."""
    line_crc: int | None = None
    """A checksum of the text at `source`."""
    attributes: Attributes | None = None
    """The settings of its op, layer or optimizer."""
    weights: tuple[str, ...] = ()
    """The names of the weights that its op or layer reads."""
    between: tuple[tuple[Op, Attributes], ...] | None = None
    """The ops that ran after `inputs` and were not dumped. With None, `inputs` may lack some."""
    half: str | None = None
    """The half type in which it was computed, whatever its own type is."""
    stored: RawStorage | None = None
    """None for a `.npy` file."""
    layout: str | None = None
    """The format that the name of a `.npy` file gives, such as NC1HWC0."""
    fault: str | None = None
    """Why it cannot be read, if listing it already showed that."""

    @property
    def name(self) -> str:
        """The name to show."""
        return self.spelling or self.key.name

    def moved(self, place: RankStep) -> Tensor:
        return self._replace(key=self.key._replace(place=place))


@dataclass(frozen=True, kw_only=True)
class Dump:
    """The tensors under one path. No two have the same key."""

    path: Path
    tensors: tuple[Tensor, ...]
    scheme: Scheme = "plain"
    """How most of its files are named."""
    ordered: bool = True
    """Whether `order` is the order of execution, and not only that of the alphabet."""
    notes: tuple[str, ...] = ()
    """What the recorder had to say."""
    warnings: tuple[str, ...] = ()
    portable: bool | None = None
    """Whether it was recorded with `--portable`. None if another tool wrote it."""
    live_random_ops: tuple[RandomOp, ...] = ()
    courses: tuple[Course, ...] = ()
    """Of a recording, one for each rank."""
    backend: str | None = None
    """The vendor's dumper whose files are among a recording's tensors."""
    filter: tuple[str, ...] = ()
    """The patterns that a recording's tensors were chosen by, if it does not have them all."""
    replayable: bool = False
    """Whether it is a recording with the trace of a step."""
    command: tuple[str, ...] = ()
    """The training command of a recording, if porter ran it."""

    @property
    def recorded(self) -> bool:
        """Whether it is a porter recording, whose manifests give roles and inputs."""
        return self.scheme == "porter"


def distinct_ops(ops: Iterable[RandomOp]) -> tuple[RandomOp, ...]:
    """Each op once, though it is on every rank, and its script in another folder elsewhere."""
    found: dict[object, RandomOp] = {}
    for op in ops:
        line = op.source and (PurePath(op.source.file).name, op.source.line)
        found.setdefault((op.op, op.name, line), op)
    return tuple(found.values())


def numbered(in_execution_order: Iterable[Tensor]) -> tuple[Tensor, ...]:
    """Give each tensor its position in its step, and tell repeats of one name apart."""
    positions: dict[RankStep, int] = defaultdict(int)
    repeats: dict[Key, int] = defaultdict(int)
    tensors = []
    for tensor in in_execution_order:
        key = tensor.key
        counted = key._replace(occurrence=repeats[key]) if key in repeats else key
        tensors.append(tensor._replace(key=counted, order=positions[key.place]))
        positions[key.place] += 1
        repeats[key] += 1
    return tuple(tensors)
