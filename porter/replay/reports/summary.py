"""A replay as text: the verdict, what was checked, and each line that has a fault."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Literal, NamedTuple

from porter.compare.reports.excerpts import Excerpt, read_excerpts
from porter.compare.reports.wording import (
    LISTED,
    location,
    name_ranks,
    name_steps,
    nearby,
    printable,
    some,
)
from porter.dumps.model import Source
from porter.replay.reports.wording import callers, explanation, joined, label, percent, sentence
from porter.replay.results import Fault, Kind, MissedStep, Replay, ReplayedTensor, Sighting

CALLS: dict[Kind, str] = {
    "forward": "forward call",
    "gradient": "backward call",
    "update": "update call",
}


class Line(NamedTuple):
    text: str
    style: Literal["verdict", "heading", "quiet"] | None = None


def render(replay: Replay, *, verbose: bool = False) -> list[Line]:
    """With `verbose`, nothing is cut short, and each tensor is listed."""
    lines = [Line(f"{replay.verdict.upper()}: {headline(replay)}", "verdict")]
    lines += map(Line, scope(replay))
    excerpts = read_excerpts(fault.source for fault in replay.faults if fault.source)
    for faults in by_line(replay):
        source = faults[0].source
        lines += [Line(""), *_block(faults, excerpts[source] if source else None, replay, verbose)]
    for paragraph in (list(remarks(replay, verbose=verbose)), _table(replay) if verbose else []):
        lines += map(Line, ["", *paragraph] if paragraph else [])
    return [line._replace(text=printable(line.text)) for line in lines]


def headline(replay: Replay) -> str:
    places = [name_steps(replay.steps)] if replay.steps else []
    places += [name_ranks(replay.ranks)] if any(replay.ranks) else []
    return f"{_claim(replay)} ({'; '.join(places)})" if places else _claim(replay)


def _claim(replay: Replay) -> str:
    matches = sum(tensor.status == "pass" for tensor in replay.tensors)
    if replay.faults:
        count, lines = len(replay.faults), len(by_line(replay))
        shared = f" at {_counted(lines, 'line')}" if lines < count else ""
        return _counted(count, "fault") + shared
    if replay.passed:
        return f"no fault in {_counted(matches, 'tensor')}"
    gaps = []
    if steps := {it.step for it in replay.missed}:
        gaps.append(f"{name_steps(steps)} could not be replayed")
    if replay.unpinned:
        gaps.append(f"{_counted(len(replay.unpinned), 'tensor')} could not be checked")
    gap = " and ".join(gaps) or "no tensor could be checked"
    return f"no fault in {_counted(matches, 'tensor')}, but {gap}" if matches else gap


def scope(replay: Replay) -> Iterator[str]:
    """In which precision the device computed, and how much of its work was checked."""
    if replay.steps:
        yield _precision(replay)
    shares = [
        f"{it.checked:,} of {_counted(it.total, noun)}"
        for kind, noun in CALLS.items()
        if (it := replay.coverage.get(kind)) and it.total
    ]
    if shares:
        yield f"Checked {joined(shares)}."


def _precision(replay: Replay) -> str:
    ops: dict[str, list[str]] = {}
    for op, precision in replay.precision.items():
        ops.setdefault(precision, []).append("All ops" if op == "all" else op)
    claims = "; ".join(f"{joined(names)} ran in {precision}" for precision, names in ops.items())
    given = f", as --precision {replay.given_precision} says" if replay.given_precision else ""
    return f"{claims or 'No op ran below float32'}{given}."


def by_line(replay: Replay) -> list[list[Fault]]:
    """The faults that share a line of the script, as the layers that a loop builds do."""
    groups: dict[object, list[Fault]] = {}
    for number, fault in enumerate(replay.faults):
        groups.setdefault(fault.source or number, []).append(fault)
    return list(groups.values())


def heading(faults: Sequence[Fault]) -> str:
    kinds = joined(list(dict.fromkeys(fault.kind for fault in faults)))
    return f"{kinds} fault" if len(faults) == 1 else f"{len(faults):,} {kinds} faults"


def shortened(faults: Sequence[Fault]) -> tuple[Sequence[Fault], str]:
    """The first fault of each kind and shape, to show in full, and the names of the others."""
    firsts: dict[object, Fault] = {}
    for fault in faults:
        firsts.setdefault((fault.kind, fault.pattern), fault)
    shown = list(firsts.values())[:LISTED]
    return shown, some(fault.name for fault in faults if fault not in shown)


def context(fault: Fault, replay: Replay) -> str:
    """Its op, the layer around it, and where it was seen."""
    parts = [fault.op] if fault.op and fault.op != fault.name else []
    parts += [f"inside {fault.layer.name}"] if fault.layer else []
    return "; ".join([*parts, sightings(fault.seen, replay)])


def sightings(seen: Iterable[Sighting | MissedStep], replay: Replay) -> str:
    steps, ranks = zip(*((it.step, it.rank) for it in seen), strict=True)
    is_ranked = any(replay.ranks) or any(it.rank for it in replay.missed)
    return name_steps(steps) + (f" on {name_ranks(set(ranks))}" if is_ranked else "")


def _block(
    faults: Sequence[Fault], excerpt: Excerpt | None, replay: Replay, verbose: bool
) -> Iterator[Line]:
    source = faults[0].source
    place = location(source) if source else "(no line of the script)"
    yield Line(f"{place}: {heading(faults)}", "heading")
    if source and excerpt:
        yield Line(f"    {excerpt.lines[source.line - excerpt.first_line].strip()}")
    shown, rest = (faults, "") if verbose else shortened(faults)
    stack: tuple[Source, ...] = ()
    for fault in shown:
        if fault.stack and fault.stack != stack:
            stack = fault.stack
            yield Line(f"      called from {callers(fault)}", "quiet")
        yield Line(f"  {fault.name} ({context(fault, replay)})")
        yield from (Line(f"    {text}") for text in explanation(fault, fault.detail))
        if fault.reproducer:
            yield Line(f"    Reproducer: {nearby(str(fault.reproducer))}")
    if rest:
        yield Line(f"  Also at this line: {rest}. -v shows each.")


def remarks(replay: Replay, *, verbose: bool = False) -> Iterator[str]:
    """What was not checked and why, and the notes."""
    missed: dict[str, list[MissedStep]] = {}
    for step in replay.missed:
        missed.setdefault(step.reason, []).append(step)
    for reason, steps in missed.items():
        yield f"Not replayed: {sightings(steps, replay)}. {sentence(reason)}"
    for status, title in (("unpinned", "Not checked"), ("skipped", "Not judged")):
        groups: dict[str | None, list[ReplayedTensor]] = {}
        for tensor in (it for it in replay.tensors if it.status == status):
            groups.setdefault(tensor.reason, []).append(tensor)
        shown = list(groups.items())[: None if verbose else 2 * LISTED]
        for why, tensors in shown:
            yield f"{title}: {some(map(_placed, tensors))}.{f' {sentence(why)}' if why else ''}"
        if rest := len(groups) - len(shown):
            yield f"{title}: more, for {_counted(rest, 'other reason')}. -v shows each."
    yield from (f"Note: {note}" for note in replay.notes)


def _placed(tensor: ReplayedTensor) -> str:
    return f"{tensor.name} at {location(tensor.source)}" if tensor.source else tensor.name


def _table(replay: Replay) -> list[str]:
    def figure(share: float | None) -> str:
        return "" if share is None else percent(share)

    rows = [("Step", "Rank", "Kind", "Status", "Error", "Allowed", "Tensor")]
    rows += (
        (str(t.step), str(t.rank), t.kind, t.status, figure(t.error), figure(t.allowance), label(t))
        for t in replay.tensors
    )
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = ("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)
    return list(lines) if replay.tensors else []


def _counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
