"""The words that all formats share, and how users' text is kept as text."""

import os
import re
import shlex
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from porter.compare.results import Run, TensorResult
from porter.dumps.model import RandomOp, Source

LISTED = 3
_SURROGATE = re.compile("[\ud800-\udfff]")


def printable(text: str) -> str:
    """`text` on one line, with escapes for whatever is invisible, undecodable or illegal in XML."""
    if text.isprintable():
        return text
    return "".join(
        char if char.isprintable() or unicodedata.category(char) == "Zs" else _escape(char)
        for char in text
    )


def encodable(text: str) -> str:
    """`text` with escapes only for what UTF-8 cannot hold: the undecodable bytes of file names."""
    return text if text.isascii() else _SURROGATE.sub(lambda match: _escape(match[0]), text)


def _escape(char: str) -> str:
    is_raw_byte = "\udc80" <= char <= "\udcff"
    return f"\\x{ord(char) & 0xFF:x}" if is_raw_byte else ascii(char)[1:-1]


def label(tensor: TensorResult) -> str:
    """What tells a tensor from the others of its step."""
    output = f":{tensor.output}" if tensor.output else ""
    if tensor.direction == "input":
        output = f" input {tensor.output}"
    occurrence = f" #{tensor.occurrence + 1}" if tensor.occurrence else ""
    return f"{tensor.name}{output}{occurrence}"


def location(source: Source) -> str:
    return f"{nearby(source.file)}:{source.line}"


def nearby(path: str) -> str:
    """`path` from the current folder, if it lies below it."""
    return path.removeprefix(os.path.join(Path.cwd(), "")) if os.path.isabs(path) else path


def name_steps(steps: Iterable[int]) -> str:
    ordered = sorted(set(steps))
    if len(ordered) > 8:
        return f"{len(ordered)} steps from {ordered[0]} to {ordered[-1]}"
    return f"step{'s' if len(ordered) > 1 else ''} {', '.join(map(str, ordered))}"


def name_ranks(ranks: Iterable[int]) -> str:
    ordered = sorted(ranks)
    if len(ordered) > 8:
        return f"{len(ordered)} ranks from {ordered[0]} to {ordered[-1]}"
    return f"rank{'s' if len(ordered) > 1 else ''} {', '.join(map(str, ordered))}"


def name_runs(runs: Sequence[Run]) -> str:
    return "both runs" if len(runs) > 1 else f"the {runs[0]}"


def some(names: Iterable[str]) -> str:
    distinct = list(dict.fromkeys(names))
    more = f" and {len(distinct) - LISTED:,} more" if len(distinct) > LISTED else ""
    return ", ".join(distinct[:LISTED]) + more


def replay_command(recording: Path, command: Sequence[str], flags: Sequence[str] = ()) -> str:
    """A line for a shell. COMMAND stands for a training command that is not known."""
    folder = f"./{recording}" if str(recording).startswith("-") else str(recording)
    return shlex.join(["porter", "replay", folder, *flags, "--", *(command or ["COMMAND"])])


def live_ops(ops: Iterable[RandomOp]) -> Iterator[str]:
    """A line for each type of op that a line of the script builds."""
    names: dict[tuple[str, Source | None], list[str]] = {}
    for op in ops:
        names.setdefault((op.op, op.source), []).append(op.name)
    for (kind, source), (first, *others) in names.items():
        more = f" and {len(others):,} more" if others else ""
        named = f" ({first}{more})" if others or first not in ("", kind) else ""
        place = f" at {location(source)}" if source else ""
        yield f"Still random: {kind}{named}{place}"
