"""What to run and what to dump, checked before any time is spent on it."""

import math
import os
from collections.abc import Iterable, Mapping, Sequence
from itertools import groupby, islice
from numbers import Integral, Real
from pathlib import Path

from porter.dumps.paths import StrPath
from porter.errors import PorterError
from porter.runtime.settings import BACKENDS, MAX_STEPS

DEFAULT_STEPS = (0, 1, 9)
_REPLAY_VARIABLES = ("PORTER_REPLAY", "PORTER_PRECISION", "PORTER_REPRODUCER")


class Job:
    """The arguments are those of `porter.record`."""

    verb = "dumped"
    """What the job does with its steps, for messages."""

    def __init__(
        self,
        command: Sequence[StrPath],
        *,
        steps: Iterable[int] | None,
        full: bool | None,
        portable: bool,
        tensors: Iterable[str] | str | None,
        backend: str | None,
        timeout: float | None,
        max_bytes: int | None,
        in_place: bool,
        cwd: StrPath | None,
        env: Mapping[str, str] | None,
        replayable: bool = True,
        history: bool = False,
    ) -> None:
        self.env = {**os.environ, **(env or {})}
        backend = backend or self.env.get("PORTER_BACKEND", "").strip() or BACKENDS[0]
        if backend not in BACKENDS:
            raise PorterError(f"the back end is one of {', '.join(BACKENDS)}, not {backend!r}")
        if timeout is not None and not (isinstance(timeout, Real) and 0 < timeout < math.inf):
            raise PorterError(f"the time limit is a number of seconds above 0, not {timeout!r}")
        if max_bytes is not None and not (isinstance(max_bytes, Integral) and max_bytes > 0):
            raise PorterError(f"the size limit is a number of bytes above 0, not {max_bytes!r}")
        if cwd is not None and not os.path.isdir(cwd):
            raise PorterError(f"cannot run in {os.fspath(cwd)}: there is no such folder")
        self.command = _words(command)
        self.steps = DEFAULT_STEPS if steps is None else checked_steps(steps)
        self.every_optimizer = steps is None
        """Whether the first step of each optimizer is dumped too, as it is by default."""
        self.full = bool(full)
        self.portable = bool(portable)
        self.tensors = () if tensors is None else _patterns(tensors)
        self.backend = backend
        self.timeout: float | None = timeout
        self.max_bytes: int | None = max_bytes
        self.in_place = bool(in_place)
        self.replayable = bool(replayable)
        self.history = bool(history)
        self.cwd = Path(cwd or os.curdir).resolve()

    def variables(self, folder: Path) -> dict[str, str]:
        """The environment of a run that records into `folder`."""
        limit = {} if self.max_bytes is None else {"PORTER_MAX_BYTES": str(self.max_bytes)}
        return {
            "PYTHONUNBUFFERED": "1",  # Or the log of a killed run would lack its last lines.
            **{name: value for name, value in self.env.items() if name not in _REPLAY_VARIABLES},
            "PORTER_DUMP_DIR": str(folder.resolve()),
            "PORTER_STEPS": as_ranges(self.steps),
            "PORTER_EVERY_OPTIMIZER": "1" if self.every_optimizer else "0",
            "PORTER_STOP": "0" if self.full else "1",
            "PORTER_FULL": "1" if self.full else "0",
            "PORTER_PORTABLE": "1" if self.portable else "0",
            "PORTER_TENSORS": ",".join(self.tensors),
            "PORTER_BACKEND": self.backend,
            "PORTER_REPLAYABLE": "1" if self.replayable else "0",
            "PORTER_HISTORY": "1" if self.history else "0",
            **limit,
        }

    def count_done(self, folder: Path) -> int:
        """The number of steps that a run into `folder` has dealt with so far."""
        return len({step.name for step in folder.glob("rank_*/step_*")})


def as_ranges(steps: Iterable[int]) -> str:
    """Steps as `--steps` takes them."""
    parts = []
    for _, group in groupby(enumerate(sorted(steps)), key=lambda item: item[1] - item[0]):
        run = [str(step) for _, step in group]
        parts += run if len(run) < 3 else [f"{run[0]}-{run[-1]}"]
    return ",".join(parts)


def _words(command: Sequence[StrPath]) -> tuple[str, ...]:
    if isinstance(command, str | os.PathLike) or not command:
        raise PorterError('the command is a list of words, such as ["python", "train.py"]')
    for word in command:
        if not isinstance(word, str | os.PathLike):
            raise PorterError(f"the command's words are strings or paths, not {word!r}")
    if not os.fspath(command[0]):
        raise PorterError("the command's first word is empty")
    return tuple(os.fspath(word) for word in command)


def checked_steps(steps: Iterable[int]) -> tuple[int, ...]:
    if isinstance(steps, str) or not isinstance(steps, Iterable):
        raise PorterError(f"steps are a list, such as [0, 1, 9], not {steps!r}")
    steps = list(islice(steps, MAX_STEPS + 1))
    if len(steps) > MAX_STEPS:
        raise PorterError(f"at most {MAX_STEPS:,} steps can be dumped")
    if not steps or not all(isinstance(step, Integral) and step >= 0 for step in steps):
        raise PorterError(f"steps are one or more whole numbers from 0 up, not {steps}")
    return tuple(sorted(set(map(int, steps))))


def _patterns(tensors: Iterable[str] | str) -> tuple[str, ...]:
    items = [tensors] if isinstance(tensors, str) or not isinstance(tensors, Iterable) else tensors
    patterns = []
    for item in items:
        if not isinstance(item, str) or not (words := item.replace(",", " ").split()):
            raise PorterError(f'a tensor filter is a pattern such as "grad_*", not {item!r}')
        patterns += words
    return tuple(patterns)
