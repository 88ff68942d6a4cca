"""What the environment asks of the runtime."""

from __future__ import annotations

import os
import re
from fnmatch import fnmatchcase
from pathlib import Path
from typing import NamedTuple

from .process import fail

DEFAULT_STEPS = "0,1,9"
MAX_STEPS = 100_000
OPTIMIZER_WAIT = 1000
"""For how many steps a run waits for the first step of an optimizer."""
BACKENDS = ("porter", "tfdbg_ascend", "ascend")


class Settings(NamedTuple):
    directory: Path
    steps: frozenset[int]
    stop: bool
    backend: str = BACKENDS[0]
    full: bool = False
    tensors: tuple[str, ...] = ()
    max_bytes: int | None = None
    portable: bool = False
    all_ops: bool = False
    mirror: str = ""
    every_optimizer: bool = False
    """Whether to dump the first step of each optimizer too."""
    replayable: bool = True
    history: bool = True
    """Whether each step gets a row in the history."""
    replay: str = ""
    """The recording whose steps are to be replayed. Nothing is dumped then."""

    @property
    def traces(self) -> bool:
        """Whether a dumped step needs a trace."""
        is_whole = self.replayable and self.backend == BACKENDS[0] and not self.tensors
        return is_whole or bool(self.replay)

    def wants_tensor(self, name: str) -> bool:
        return not self.tensors or any(fnmatchcase(name, pattern) for pattern in self.tensors)


def enabled() -> bool:
    return bool(os.environ.get("PORTER_DUMP_DIR"))


def read() -> Settings:
    directory = Path(os.path.abspath(os.path.expanduser(os.environ["PORTER_DUMP_DIR"])))
    full, replay = _switch("PORTER_FULL"), os.environ.get("PORTER_REPLAY", "")
    return Settings(
        directory=directory,
        steps=_steps(),
        stop=_switch("PORTER_STOP") and not full,
        backend=_backend(),
        full=full,
        tensors=tuple(_text("PORTER_TENSORS").replace(",", " ").split()),
        max_bytes=_max_bytes(),
        portable=_switch("PORTER_PORTABLE"),
        all_ops=_switch("PORTER_ALL_OPS"),
        mirror=os.environ.get("PORTER_MIRROR", ""),
        every_optimizer=_switch("PORTER_EVERY_OPTIMIZER") or not _text("PORTER_STEPS"),
        replayable=_switch("PORTER_REPLAYABLE") or not _text("PORTER_REPLAYABLE"),
        history=(_switch("PORTER_HISTORY") or not _text("PORTER_HISTORY")) and not replay,
        replay=replay,
    )


def redirects(folder: str) -> bool:
    """Whether a checkpoint folder needs a scratch copy, because nothing else protects it."""
    if _switch("PORTER_IN_PLACE"):
        return False
    return "://" in folder or not (_text("PORTER_MIRROR") or _switch("PORTER_OVERLAID"))


def parse_steps(text: str) -> frozenset[int]:
    """Read a list such as `0,5-9`, whose ranges include both ends. Raises `ValueError`."""
    steps: set[int] = set()
    for item in text.split(","):
        match = re.fullmatch(r"\s*(\d{1,18})\s*(?:-\s*(\d{1,18})\s*)?", item)
        span = range(int(match[1]), int(match[2] or match[1]) + 1) if match else range(0)
        if not span:
            raise ValueError(f"expected step numbers such as {DEFAULT_STEPS} or 0-4, not {text!r}")
        steps.update(span[: MAX_STEPS + 1])
        if len(steps) > MAX_STEPS:
            raise ValueError(f"at most {MAX_STEPS:,} steps can be dumped, and {text!r} is more")
    return frozenset(steps)


def _text(name: str) -> str:
    return os.environ.get(name, "").strip()


def _steps() -> frozenset[int]:
    try:
        return parse_steps(_text("PORTER_STEPS") or DEFAULT_STEPS)
    except ValueError as error:
        fail(f"PORTER_STEPS: {error}")


def _backend() -> str:
    name = _text("PORTER_BACKEND") or BACKENDS[0]
    if name not in BACKENDS:
        fail(f"PORTER_BACKEND must be one of {', '.join(BACKENDS)}, but it is {name!r}")
    return name


def _max_bytes() -> int | None:
    text = _text("PORTER_MAX_BYTES")
    if text and not text.isdecimal():
        fail(f"PORTER_MAX_BYTES must be a whole number, but it is {text!r}")
    return int(text) if text else None


def _switch(name: str) -> bool:
    value = _text(name)
    if value not in ("", "0", "1"):
        fail(f"{name} must be 0 or 1, but it is {value!r}")
    return value == "1"
