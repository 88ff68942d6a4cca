"""Compares how two recorded trainings went, apart from their tensors."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from difflib import SequenceMatcher
from itertools import zip_longest

from porter.compare.results import Extent, Kind, TensorResult
from porter.dumps.model import Course, Dropout, Dump


def pair_courses(reference: Dump, candidate: Dump) -> list[tuple[Course, Course]]:
    if len(reference.courses) == len(candidate.courses) == 1:
        return [(reference.courses[0], candidate.courses[0])]
    others = {course.rank: course for course in candidate.courses}
    return [(course, others[course.rank]) for course in reference.courses if course.rank in others]


def up_to_the_first_end(dump: Dump, courses: Sequence[tuple[Course, Course]]) -> Dump:
    """Without the steps after one run has ended by itself. That end is the one failure."""
    ends = {
        it.rank: end for pair in courses if (end := _early_end(*pair)) is not None for it in pair
    }
    kept = tuple(
        tensor
        for tensor in dump.tensors
        if (place := tensor.key.place).rank not in ends
        or tensor.role == "final_weight"
        or (place.step or 0) < ends[place.rank]
    )
    return replace(dump, tensors=kept)


def without_lone_overflows(dump: Dump, other: Dump) -> Dump:
    """Without a step that was dumped for its overflow, unless the other run has that step too."""
    held = {tensor.key.place.step for tensor in other.tensors if tensor.role != "final_weight"}
    lone = {(it.rank, it.overflow_step) for it in dump.courses if it.overflow_step not in held}
    kept = (it for it in dump.tensors if it.key.place not in lone or it.role == "final_weight")
    return replace(dump, tensors=tuple(kept))


def _early_end(reference: Course, candidate: Course) -> int | None:
    shorter, longer = sorted((reference, candidate), key=lambda course: course.steps_run)
    return (
        shorter.steps_run if shorter.steps_run < longer.steps_run and not shorter.stopped else None
    )


def with_failures(
    tensors: list[TensorResult], courses: Sequence[tuple[Course, Course]], may_drift: bool
) -> list[TensorResult]:
    """A fact that differs goes after its step's tensors, but before the failures it may cause.

    Runs that `may_drift` reach the limit of a loss scale in other steps.
    """

    def position(it: TensorResult) -> tuple[bool, int, bool]:
        may_follow = it.role == "gradient" or bool(it.reference) != bool(it.candidate)
        return it.role == "final_weight", it.step or 0, it.status == "fail" and may_follow

    last_step = max(it.step or 0 for it in tensors)
    found = (it for pair in courses for it in _failures(*pair, last_step))
    for failure in (it for it in found if not (may_drift and it.kind == "loss_scale")):
        later = (at for at, it in enumerate(tensors) if position(it) > position(failure))
        tensors.insert(next(later, len(tensors)), failure)
    return tensors


def _failures(reference: Course, candidate: Course, last_step: int) -> Iterator[TensorResult]:
    """The facts up to `last_step` in which one rank's runs differ."""
    rank = reference.rank
    if (end := _early_end(reference, candidate)) is not None:
        is_reference = end == reference.steps_run
        ended, other = ("reference", "candidate") if is_reference else ("candidate", "reference")
        steps = f"{end:,} step{'' if end == 1 else 's'}"
        reason = f"the {ended} ended after {steps}, and the {other} went on"
        yield _failure("steps", rank, end, "length", reason)
    if reference.skipped_steps is not None and candidate.skipped_steps is not None:
        step = min(reference.skipped_steps ^ candidate.skipped_steps, default=last_step + 1)
        if step <= last_step:
            side = "reference" if step in reference.skipped_steps else "candidate"
            reason = f"only the {side}'s loss scaler skipped this update"
            yield _failure("loss scale", rank, step, "loss_scale", reason)
    yield from _reshuffling(reference, candidate, last_step)
    if reference.dropouts is not None and candidate.dropouts is not None:
        ours, theirs = (
            [it for it in each if it.step <= last_step]
            for each in (reference.dropouts, candidate.dropouts)
        )
        for old, new in _unlike(ours, theirs):
            shown = new or old
            assert shown
            rates = [f"{it.rate:g}" if it else "0" for it in (new, old)]
            reason = "the dropout rates differ: {} in the candidate, but {} in the reference"
            failure = _failure(
                "dropout rate", rank, shown.step, "dropout_rate", reason.format(*rates)
            )
            note = (
                None if new else "the candidate has no such dropout, so the line is the reference's"
            )
            yield replace(failure, source=shown.source, stack=shown.stack, note=note)


def _reshuffling(reference: Course, candidate: Course, last_step: int) -> Iterator[TensorResult]:
    """Portable mode gives every epoch one order, so the batches cannot show this difference."""
    fixed = [[line for again, line in it.shuffles if not again] for it in (reference, candidate)]
    if not (reference.shuffles and candidate.shuffles) or bool(fixed[0]) == bool(fixed[1]):
        return
    starts = candidate.epoch_starts or reference.epoch_starts
    is_whole = not (reference.stopped or candidate.stopped)
    later = starts[1:2] if starts else [last_step] if is_whole else []
    for step in (it for it in later if it <= last_step):
        side = "reference" if fixed[1] else "candidate"
        reason = f"only the {side} shuffles its data anew in each epoch"
        failure = _failure("shuffle", reference.rank, step, "data_order", reason)
        note = None if starts else "the loop does not show where its second epoch begins"
        yield replace(failure, source=(fixed[1] or fixed[0])[0], note=note)


def _unlike(
    ours: list[Dropout], theirs: list[Dropout]
) -> Iterator[tuple[Dropout | None, Dropout | None]]:
    rates = [it.rate for it in ours], [it.rate for it in theirs]
    if sorted(rates[0]) == sorted(rates[1]) and _by_line(ours) == _by_line(theirs):
        return  # Versions may meet them in another order.
    if len(ours) == len(theirs):
        yield from (
            (old, new) for old, new in zip(ours, theirs, strict=True) if old.rate != new.rate
        )
        return
    for tag, start, end, their_start, their_end in SequenceMatcher(
        None, *rates, autojunk=False
    ).get_opcodes():
        if tag != "equal":
            yield from zip_longest(ours[start:end], theirs[their_start:their_end])


def _by_line(dropouts: list[Dropout]) -> list[float]:
    lines = ([frame.line for frame in (it.source, *it.stack) if frame] for it in dropouts)
    return [rate for _, rate in sorted(zip(lines, (it.rate for it in dropouts), strict=True))]


def _failure(name: str, rank: int, step: int, kind: Kind, reason: str) -> TensorResult:
    return TensorResult(
        name=name,
        output=0,
        occurrence=0,
        step=step,
        rank=rank,
        role=None,
        source=None,
        status="fail",
        reason=reason,
        kind=kind,
        metrics=None,
        reference=None,
        candidate=None,
    )


def extent(courses: Sequence[tuple[Course, Course]], steps: set[int], skipped: set[int]) -> Extent:
    """`steps` were compared, and in `skipped` their gradients overflowed on both sides."""
    reference, candidate = pair = courses[0]
    steps_run = min(it.steps_run for it in pair)
    totals = [it.steps_run for it in pair if not it.stopped] or [
        it.planned_steps for it in pair if it.planned_steps
    ]
    starts = max(
        (it.epoch_starts or () for it in pair), key=lambda each: sum(it < steps_run for it in each)
    )
    skipped |= (reference.skipped_steps or frozenset()) & (candidate.skipped_steps or frozenset())
    return Extent(
        steps_compared=len(steps),
        steps_run=steps_run,
        total_steps=max(*totals, steps_run) if totals else None,
        epochs=sum(start < steps_run for start in starts) if starts else None,
        skipped_steps=tuple(sorted(skipped & steps)),
        idle_optimizers=candidate.idle_optimizers or reference.idle_optimizers,
    )
