"""The words that all formats share, and how users' text is kept as text."""

import os
import re
import shlex
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from porter.compare.results import Run, TensorResult
from porter.dumps.history import Overflow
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


def step_commands(
    step: int, recorded: Sequence[str], trusted: Sequence[str], portable: bool
) -> tuple[str, str]:
    """Lines for a shell that dump one step of a training command, and replay it with another."""
    folder, flags = f"step-{step}", ["--steps", str(step), *["--portable"] * portable]
    dump = shlex.join(["porter", "record", folder, *flags, "--", *(recorded or ["COMMAND"])])
    return dump, replay_command(Path(folder), trusted)


def step_advice(dump: str | None, replay: str) -> list[str]:
    return [
        *([f"To dump that step, run on the same device: {dump}"] if dump else []),
        f"To check each op in it, run on a machine that you trust: {replay}",
    ]


def overflow_reason(overflow: Overflow) -> str:
    """What is wrong with its tensor, and what came of that."""
    side = f" in {name_runs(overflow.runs)}" if overflow.runs else ""
    values = f"{overflow.count:,} of its values are" if overflow.count else "it is"
    values = "1 of its values is" if overflow.count == 1 else values
    what = {
        "overflow": f"an overflow{side}: {values} infinite",
        "saturation": f"an overflow{side}: its values stop at the largest float16, 65504",
        "nan": f"a NaN{side}: {values} not a number",
    }[overflow.kind]
    if overflow.role in ("loss", "weight"):
        return what
    outcome = "or the weights are no longer" if overflow.harmful else "and the weights stay"
    return f"{what}. The loss {outcome} finite"


def overflow_line(overflow: Overflow, is_ranked: bool) -> str:
    heading = "First NaN" if overflow.kind == "nan" else "First overflow"
    line = f" at {location(overflow.source)}" if overflow.source else ""
    place = f"step {overflow.step}{f', rank {overflow.rank}' * is_ranked}, {overflow.role}"
    return f"{heading}: {overflow.name}{line} ({place}): {overflow_reason(overflow)}"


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
