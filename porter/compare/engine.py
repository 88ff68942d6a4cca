"""From two dumps to a comparison: pair, examine, judge."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from porter.compare import course
from porter.compare.attributes import changes
from porter.compare.coverage import Coverage
from porter.compare.criteria import PRESETS, Criteria, Tolerance
from porter.compare.dataflow import WEIGHTS, Node, StepGraph, connect
from porter.compare.diagnosis import cause_of, kind_of, way_to
from porter.compare.examine import Evidence, examine_all
from porter.compare.history.skips import FirstSkips
from porter.compare.history.verdict import Histories
from porter.compare.judge import Ruling
from porter.compare.noise import is_skipped
from porter.compare.ordering import in_execution_order
from porter.compare.pairing import Pairing, pair_up
from porter.compare.replicas.agreement import check_runs
from porter.compare.reports.wording import label, name_steps, replay_command, step_commands
from porter.compare.results import Comparison, Replicas, TensorResult
from porter.compare.step_matching import place_of
from porter.compare.verdict import Verdict, decide
from porter.dumps.model import Dump, RankStep, distinct_ops
from porter.dumps.names import RANK_FOLDER
from porter.errors import PorterError


def compare_dumps(
    reference: Dump, candidate: Dump, criteria: Criteria, others: Sequence[Dump] = ()
) -> Comparison:
    """`others` are further references, whose loss curves show how far healthy runs spread."""
    _check_comparable(reference, candidate)
    courses = course.pair_courses(reference, candidate)
    sides = (reference, candidate), (candidate, reference)
    dumps = [
        course.up_to_the_first_end(course.without_lone_overflows(*it), courses) for it in sides
    ]
    skips = FirstSkips(() if criteria.is_exact else courses)
    pairing = pair_up(skips.comparable(dumps[0]), skips.comparable(dumps[1]), criteria.renames)
    pairs = in_execution_order(pairing)
    nodes, ranks = connect(
        examine_all(pairs, kl=criteria.kl, jobs=criteria.jobs, scheduler=criteria.scheduler),
        courses,
    )
    steps = [step for rank in ranks for step in rank]
    histories = Histories(
        courses, others, nodes, criteria, bool(reference.filter or candidate.filter)
    )
    verdict = decide(nodes, ranks, criteria, histories.drift())
    coverage = Coverage(pairing, pairs, criteria)
    outer = place_of(reference)
    results = {}
    for node in nodes:
        result = _result(node, verdict.rulings.get(node) or coverage.rule(node.pair), outer)
        has_failed = node.pair.complete and result.status == "fail"
        results[node] = _diagnosed(result, node, verdict, steps) if has_failed else result
    compared = {it.step for it in nodes if it.pair.complete and it.role != "final_weight"}
    tolerance = criteria.tolerance or Tolerance(PRESETS[verdict.precision], verdict.precision)
    onset = None if criteria.tolerance else verdict.onset
    tensors = [results[it] for it in _headline_first(nodes, verdict)]
    tensors = course.with_failures(tensors, courses, histories.judges_curves)
    replicas = check_runs(
        dumps[0], dumps[1], criteria, are_identical=all(it.is_identical for it in nodes)
    )
    tensors = _with_disagreements(tensors, replicas)
    tensors = histories.merged(tensors, _may_be_rounding(tensors, results, verdict))
    fails_anyway = any(
        it.status == "fail" and not (it.reference and it.candidate) for it in tensors
    )
    holding_nans = (results[it] for it in nodes if it.difference and it.difference.has_nans)
    warnings = *_warnings(pairing, results, verdict, criteria), *skips.warnings(dumps)
    comparison = Comparison(
        tensors=tuple(tensors),
        tolerance=tolerance.value,
        preset=tolerance.preset,
        suggested_tolerance=None if fails_anyway else verdict.suggestion,
        coverage=coverage.share,
        first_nan=next((it for it in holding_nans if it.status == "fail"), None),
        first_rounding=results[onset.node] if onset else None,
        rounding=onset.precision if onset else None,
        extent=course.extent(courses, compared, {it.number for it in steps if is_skipped(it)})
        if courses
        else None,
        warnings=tuple(dict.fromkeys(warnings)),
        portable=bool(reference.portable or candidate.portable),
        # The candidate's script is the one to mend, so its paths are preferred.
        live_random_ops=distinct_ops((*candidate.live_random_ops, *reference.live_random_ops)),
        notes=tuple(dict.fromkeys(pairing.reference.notes + pairing.candidate.notes)),
        replicas=replicas,
        history=histories.result(),
        first_overflow=histories.overflow,
    )
    first = comparison.first_divergence
    if not first:
        histories.check_complete()
    if first and first.step is not None and histories.has_named(first):
        commands = candidate.command, reference.command or candidate.command
        dump, replay = step_commands(first.step, *commands, comparison.portable)
        return replace(comparison, dump_command=dump, replay_command=replay)
    if candidate.replayable and _leaves_doubt(comparison, verdict):
        recording = candidate.path
        if RANK_FOLDER.fullmatch(recording.resolve().name):
            recording = recording.resolve().parent
        # The reference's command is the one that is trusted.
        command = replay_command(recording, reference.command or candidate.command)
        return replace(comparison, replay_command=command)
    return comparison


def _may_be_rounding(
    tensors: Sequence[TensorResult], results: dict[Node, TensorResult], verdict: Verdict
) -> bool:
    """Whether the first failure has the size and the place of rounding."""
    first = next((it for it in tensors if it.status == "fail"), None)
    if not (first and verdict.first and first is results[verdict.first]):
        return False
    resembles = verdict.resembles and verdict.resembles.node is verdict.first
    return bool(resembles or verdict.suggestion or first.origin == "inherited")


def _leaves_doubt(comparison: Comparison, verdict: Verdict) -> bool:
    """Whether rounding may hide a fault or explain the failure, or the failure has no one line."""
    first = comparison.first_divergence
    if first is None:
        errors = (it.metrics.relative_l2 for it in comparison.tensors if it.metrics)
        limit = 0 if comparison.rounding else PRESETS["float32"]
        return comparison.tolerance > PRESETS["float32"] and any(it > limit for it in errors)
    is_unplaced = first.after or first.origin == "inherited"
    may_be_rounding = verdict.resembles or comparison.suggested_tolerance or comparison.rounding
    return first.kind in ("forward", "gradient", "update") and bool(is_unplaced or may_be_rounding)


def _check_comparable(reference: Dump, candidate: Dump) -> None:
    if {reference.portable, candidate.portable} == {True, False}:
        portable, plain = (reference, candidate) if reference.portable else (candidate, reference)
        raise PorterError(
            f"{portable.path} was recorded with --portable and {plain.path} without it, so they "
            "cannot match: record both with --portable, or neither"
        )
    if reference.backend != candidate.backend:  # A verdict may not leave out a vendor's dumps.
        having, other = (candidate, reference) if candidate.backend else (reference, candidate)
        raise PorterError(
            f"{having.path} holds files of the {having.backend} back end, and {other.path} has "
            "none to compare them with: record both with one --backend, or give `porter compare` "
            f"the folder rank_N/{having.backend} itself"
        )


def _with_disagreements(
    tensors: list[TensorResult], replicas: Sequence[Replicas]
) -> list[TensorResult]:
    """Each goes after the tensors of its step, or after the initial weights if it is about one."""

    def position(it: TensorResult) -> tuple[bool, int, bool]:
        return it.role == "final_weight", it.step or 0, it.role != "initial_weight"

    for failure in filter(None, (it.disagreement for it in replicas)):
        later = (at for at, it in enumerate(tensors) if position(it) > position(failure))
        tensors.insert(next(later, len(tensors)), failure)
    return tensors


def _headline_first(nodes: Sequence[Node], verdict: Verdict) -> list[Node]:
    """An update that spans several steps began before the outputs of its last one."""
    ordered, first = list(nodes), verdict.first
    earliest = next((it for it in nodes if it in verdict.origins), None)
    if first and earliest and nodes.index(earliest) < nodes.index(first):
        ordered.insert(nodes.index(earliest), ordered.pop(nodes.index(first)))
    return ordered


def _result(node: Node, ruling: Ruling, outer: RankStep) -> TensorResult:
    evidence, sides, key = node.evidence, node.sides, node.sides[0].key
    # The candidate's script is the one to mend.
    located = next((side for side in reversed(sides) if side.source), sides[0])
    return TensorResult(
        name=sides[0].name,
        output=key.output,
        occurrence=key.occurrence,
        direction=key.direction,
        step=outer.step if key.place.step is None else key.place.step,
        rank=key.place.rank or outer.rank,
        role=node.role,
        source=located.source,
        stack=located.stack,
        inputs=next((side.inputs for side in sides if side.inputs), ()),
        status=ruling.status,
        reason=ruling.reason,
        tolerance=ruling.tolerance,
        note="; ".join(_overlooked(evidence, passes=ruling.status == "pass")) or None,
        update_error=node.update.difference.relative_l2 if node.update and node.before else None,
        metrics=evidence.metrics,
        reference=evidence.reference,
        candidate=evidence.candidate,
    )


def _diagnosed(
    result: TensorResult, node: Node, verdict: Verdict, steps: Sequence[StepGraph]
) -> TensorResult:
    origin, is_first = verdict.origins.get(node), node is verdict.first
    kind = kind_of(node, verdict.rulings[node], origin, is_first=is_first)
    cause, line = cause_of(node, result.reason)
    if verdict.resembles and node is verdict.resembles.node:
        half = verdict.resembles.precision
        cause = f"rounding to {half} would look like this, and porter cannot tell it from a fault"
    if is_first and origin == "added" and (line is None or line != result.source):
        after, between = way_to(node, next(step for step in steps if node in step.nodes))
        result = replace(result, after=after, between=between)
    if line and line != result.source:
        result = replace(result, source=line, stack=())
    return replace(result, origin=origin, cause=cause, kind=kind)


def _overlooked(evidence: Evidence, *, passes: bool) -> Iterator[str]:
    reference, candidate = evidence.reference, evidence.candidate
    if not (reference and candidate):
        return
    ours, theirs = (side.key for side in evidence.pair.sides)
    if (ours.name, ours.output) != (theirs.name, theirs.output):
        yield f"paired with {evidence.pair.sides[1].name}:{theirs.output}"
    yield from (str(it) for it in changes(evidence.pair) if passes and it.is_binding)
    if evidence.difference and reference.shape != candidate.shape:
        yield f"compared by value: shape {candidate.shape}, but {reference.shape} in the reference"
    if evidence.difference and reference.dtype != candidate.dtype:
        yield f"compared by value: type {candidate.dtype}, but {reference.dtype} in the reference"


def _warnings(
    pairing: Pairing, results: dict[Node, TensorResult], verdict: Verdict, criteria: Criteria
) -> Iterator[str]:
    dumps = pairing.reference, pairing.candidate
    yield from (*dumps[0].warnings, *dumps[1].warnings, *pairing.warnings)
    failures = sum(result.status == "fail" for result in results.values())
    if not any(dump.ordered for dump in dumps) and failures > 1:
        yield "neither dump tells the order of execution, so the first failure goes by name"
    for dump in dumps:
        if dump.portable and any(it.dropouts is None for it in dump.courses):
            yield f"{dump.path} holds no dropout rates, so they were not compared: record it again"
    for pair in course.pair_courses(*dumps):
        old, new = (it.planned_steps for it in pair)
        if old and new and old != new:
            yield f"the reference was to train for {old:,} steps, and the candidate for {new:,}"
    ours, theirs = ({it.key.place.step for it in dump.tensors} for dump in dumps)
    if not failures and (extra := {step for step in theirs - ours if step is not None}):
        yield f"only the candidate has {name_steps(extra)}: record the reference again"
    if failures or not (criteria.tolerance is None or criteria.tolerance.value):
        return
    if leap := next((it for it in verdict.leaps if it.error > PRESETS["float32"]), None):
        yield (
            f"the error leaps to {leap.error:.2g} at {label(results[leap])}. The tolerance allows "
            "that, but only a run in float32 can show that it is rounding"
        )
    weights = [it for it in results if it.role in WEIGHTS and it.pair.complete]
    if any(it.error for it in weights) and not any(it.before for it in weights):
        yield (
            "no weight was dumped twice, so weights were judged by their size and not by their "
            "update: dump two steps in a row"
        )
