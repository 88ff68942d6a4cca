"""A comparison in a few lines of text."""

from collections import Counter
from collections.abc import Iterable, Iterator

from porter.compare.reports.wording import (
    label,
    live_ops,
    location,
    name_ranks,
    name_runs,
    name_steps,
    nearby,
    overflow_line,
    printable,
    some,
    step_advice,
)
from porter.compare.results import (
    DRIFTED,
    REPLICA_KINDS,
    Comparison,
    Extent,
    HistoryVerdict,
    Kind,
    Origin,
    Replicas,
    TensorResult,
)

KINDS: dict[Kind, str] = {
    "data_order": "data order. Look for an unseeded shuffle, unsorted files or other preprocessing",
    "initial_weights": "initial weights. Seed the framework before the model is built",
    "dropout_mask": "dropout mask. Seed it; two kinds of device draw other masks from one seed",
    "forward": "forward pass. Look at this op's precision, and at any random numbers it draws",
    "gradient": "gradient. Look at this op's backward kernel, and at loss scaling",
    "update": "update. Look at the optimizer, its learning rate and clipping",
    "noise": "last-bit noise, as from a kernel that adds in no fixed order. --tolerance allows it",
    "nan": "NaN in both runs. The training itself is at fault, and not the port",
    "dropout_rate": "dropout rate. The Ascend adapter's dropout takes the share to keep",
    "loss_scale": "loss scale. The runs part here: start from a scale that does not overflow",
    "length": "length of the run. Look for data that ends early, or another number of steps",
    "learning_rate": "learning rate. Look at the schedule, and at the step counter that it reads",
    "loss_gap": "loss curves. A small error in each step adds up, so replay a step to find it",
    "overflow": "overflow. Keep this op in float32, or scale its inputs down",
    "not_averaged": "gradient not averaged. Every rank must apply the average of every gradient",
    "no_broadcast": "no broadcast. Send one rank's weights to the others when training starts",
    "replica_drift": "replicas drift apart. Look at the optimizer, the average and the broadcast",
}
ORIGINS: dict[Origin, str] = {
    "added": "the error arises here, not in its inputs",
    "inherited": "the error comes with its inputs",
}
OUTCOMES = {
    "pass": ("matches", "match"),
    "fail": ("differs", "differ"),
    "nan": ("holds NaN", "hold NaN"),
}
VERBS: dict[str | None, str] = {"batch": "fed", "loss": "computed", "weight": "updated"}


def render(comparison: Comparison) -> list[str]:
    """The verdict's line, then its details."""
    lines = [headline(comparison)]
    for failure in explained(comparison):
        lines += ["", f"{heading(failure)}: {_placed(failure, comparison)}"]
        lines += [f"  {line}" for line in explanation(failure, comparison)]
    if rest := [*_lists(comparison), *remarks(comparison)]:
        lines += ["", *rest]
    return [printable(line) for line in lines]


def explained(comparison: Comparison) -> list[TensorResult]:
    """The failures that are shown in full: the first, and each on which replicas disagree."""
    first = comparison.first_divergence
    return [it for it in comparison.tensors if it is first or it.kind in REPLICA_KINDS]


def heading(first: TensorResult) -> str:
    if first.kind in REPLICA_KINDS:
        return "Replicas disagree"
    headings: dict[Kind | None, str] = {"nan": "First NaN", "overflow": "First overflow"}
    return headings.get(first.kind, "First divergence")


def headline(comparison: Comparison) -> str:
    judged = [it for it in comparison.tensors if it.status != "unpaired" and _is_tensor(it)]
    judged = [it for it in judged if it.reason != DRIFTED]
    counts = Counter("nan" if tensor.kind == "nan" else tensor.status for tensor in judged)
    outcomes = [key for key in ("fail", "nan") if counts[key]]
    claims = [_claim(key, counts[key], len(judged)) for key in outcomes or ["pass"]]
    facts = {it.kind for it in comparison.tensors if not _is_tensor(it)}
    others = ["the runs differ"] if facts.difference(REPLICA_KINDS) and not outcomes else []
    if comparison.dump_command and (first := comparison.first_divergence):
        event = "both runs overflow" if first.kind == "nan" else "the runs part"
        others = [f"{event} at step {first.step}"]
    if runs := sorted({run for it in comparison.replicas if it.disagreement for run in it.runs}):
        others.append(f"the replicas disagree in {name_runs(runs)}")
    if others and not outcomes:
        others[-1] += f", though {claims.pop()}"
    claim = ", and ".join([*others, *claims] if comparison.dump_command else [*claims, *others])
    scope = [*(["portable"] if comparison.portable else []), _criterion(comparison)]
    if any(tensor.role == "final_weight" for tensor in judged):
        scope.insert(0, "final weights")
    if comparison.history and comparison.history.rule:
        scope.insert(0, f"loss curves of {comparison.history.steps:,} steps")
    if steps := _steps(judged):
        scope.insert(0, name_steps(steps))
    return f"{comparison.verdict.upper()}: {claim} ({'; '.join(scope)})"


def _is_tensor(result: TensorResult) -> bool:
    return bool(result.reference or result.candidate)


def _claim(outcome: str, count: int, total: int) -> str:
    one, many = OUTCOMES[outcome]
    share = f"{count:,}" if count == total else f"{count:,} of {total:,}"
    return f"the tensor {one}" if total == 1 else f"{share} tensors {many}"


def _criterion(comparison: Comparison) -> str:
    if comparison.preset == "vendor":
        return "the vendor's rule"
    plain, widest = comparison.tolerance, comparison.widest_tolerance
    criterion = f"tolerance {plain:g}" if plain else "exact"
    return f"{criterion}, at its widest {widest:.2g}" if widest > plain else criterion


def context(tensor: TensorResult, comparison: Comparison) -> str:
    """Its step, rank and role, as far as they tell anything."""
    parts = [] if tensor.step is None else [f"step {tensor.step}"]
    if any(other.rank for other in comparison.tensors):
        parts.append(f"rank {tensor.rank}")
    if tensor.role:
        parts.append(tensor.role.replace("_", " "))
    return ", ".join(parts)


def _placed(tensor: TensorResult, comparison: Comparison) -> str:
    place = context(tensor, comparison)
    return f"{label(tensor)} ({place})" if place else label(tensor)


def explanation(first: TensorResult, comparison: Comparison) -> Iterator[str]:
    """What is known of the first divergence, the reason first."""
    yield str(first.reason)
    yield from filter(None, (first.cause, first.note))
    if first.after:
        yield _between(first)
    elif first.origin and first.inputs and first.kind != "nan":
        yield f"{ORIGINS[first.origin]}: {some(first.inputs)}"
    if first.source:
        yield f"{VERBS.get(first.role, 'created')} at {location(first.source)}"
        yield from (f"  called from {location(frame)}" for frame in first.stack)
    if first.kind:
        yield f"kind: {KINDS[first.kind]}"
    if first.origin == "inherited" and first.kind not in ("nan", "noise"):
        yield (
            "the error grew gradually, so porter cannot tell a fault from rounding here: "
            f"compare earlier steps{', in float32 on both sides' if comparison.rounding else ''}"
        )
    is_computed = first.kind in ("dropout_mask", "forward", "gradient", "update", "noise", "nan")
    if first.step and is_computed and _is_tensor(first):
        last = first.step if first.role == "final_weight" else first.step - 1
        earlier = {step for step in _steps(comparison.tensors) if step <= last}
        if last not in earlier:
            gap = max(earlier, default=-1) + 1
            span = str(last) if gap == last else f"{gap}-{last}"
            yield (
                f"it may have begun earlier, in what was not dumped: try --steps {span}, "
                "for which a stored reference must be recorded again"
            )


def _between(first: TensorResult) -> str:
    span = f"it arises between {some(first.after)} and {label(first)}"
    ops = [f"{it.op} at {location(it.source)}" if it.source else it.op for it in first.between]
    unseen = f"{some(ops)}, which was not compared," if ops else "an op that was not dumped,"
    return (
        f"{span}: in {unseen} or in this {'backward pass' if first.role == 'gradient' else 'one'}"
    )


def _steps(tensors: Iterable[TensorResult]) -> set[int]:
    return {t.step for t in tensors if t.step is not None and t.role != "final_weight"}


def _lists(comparison: Comparison) -> Iterator[str]:
    first = comparison.first_divergence
    paired = [tensor for tensor in comparison.tensors if tensor.reference and tensor.candidate]
    failed = [it for it in paired if it.status == "fail" and first and label(it) != label(first)]
    unjudged = [it for it in paired if it.status == "negligible"]
    groups = {
        "Also differing": [t for t in failed if t.kind != "nan"],
        "Also holding NaN": [t for t in failed if t.kind == "nan"],
        "Only in the reference": [t for t in comparison.tensors if t.reference and not t.candidate],
        "Only in the candidate": [t for t in comparison.tensors if t.candidate and not t.reference],
        "Matching, with a note": [t for t in paired if t.note and t.status == "pass"],
        "Rounding noise, not judged": [t for t in unjudged if t.reason != DRIFTED],
        "Drifted apart, and left to the loss curves": [t for t in unjudged if t.reason == DRIFTED],
    }
    for title, tensors in groups.items():
        if tensors:
            yield f"{title}: {some(map(label, tensors))}"
    for fact in comparison.tensors:
        if not (_is_tensor(fact) or fact is first or fact.kind in REPLICA_KINDS):
            place = f", at {location(fact.source)}" if fact.source else ""
            yield f"Also: {fact.reason}{place}"


def remarks(comparison: Comparison) -> Iterator[str]:
    """What holds for the comparison as a whole."""
    first, nan = comparison.first_divergence, comparison.first_nan
    if onset := comparison.first_rounding:
        place = f", at {location(onset.source)}" if onset.source else ""
        yield (
            f"Rounding to {comparison.rounding} begins at {_placed(onset, comparison)}{place}. "
            "It loosens the tolerance of what is computed from it"
        )
    if overflow := comparison.first_overflow:
        if not (first and not _is_tensor(first) and first.kind in ("overflow", "nan")):
            yield overflow_line(overflow, any(it.rank for it in comparison.tensors))
        if overflow.dumped:
            yield f"The tensors of step {overflow.step} are in {nearby(str(overflow.dumped))}"
    elif nan and not (nan is first and nan.kind == "nan"):
        yield f"First NaN: {_placed(nan, comparison)}"
    if preset := comparison.suggested_tolerance:
        yield f"This looks like reduced precision: it would pass with --tolerance {preset}"
    if comparison.coverage < 1:
        yield f"Coverage: {int(comparison.coverage * 1000) / 1000:g}"  # Never rounds up to 1.
    if comparison.passed and (widest := comparison.widest_tolerance) > comparison.tolerance:
        needy = next(
            it for it in comparison.tensors if it.tolerance == widest and it.status == "pass"
        )
        error = needy.update_error or (needy.metrics.relative_l2 if needy.metrics else 0.0)
        yield f"Widest tolerance: {_placed(needy, comparison)}, whose error is {error:.2g}"
    if comparison.extent and comparison.passed:
        yield from _covered(comparison.extent)
    if comparison.history:
        yield from _history(comparison.history, comparison.passed)
    yield from (_agreement(it) for it in comparison.replicas if not it.disagreement)
    yield from live_ops(comparison.live_random_ops)
    for note in comparison.notes:
        yield f"Note: {note}"
    if comparison.dump_command and comparison.replay_command:
        yield from step_advice(comparison.dump_command, comparison.replay_command)
    elif comparison.replay_command:
        yield f"{_doubt(comparison)}, run on a machine that you trust: {comparison.replay_command}"


def _history(history: HistoryVerdict, has_passed: bool) -> Iterator[str]:
    if has_passed and history.first_difference is None and history.equal_steps:
        steps = "all" if history.equal_steps == history.steps else f"{history.equal_steps:,} of"
        yield f"History: the checksums agree in {steps} {history.steps:,} steps"
    if history.unseen_steps:
        yield f"History: {history.unseen_steps:,} steps were out of reach, and have no values"
    if not history.rule:
        return
    for curve in (it for it in history.curves if it.judged and it.mean_gap is not None):
        which = f" of optimizer {curve.optimizer}" if len(history.curves) > 1 else ""
        yield (
            f"Mean gap of the loss{which} over {history.steps:,} steps: {curve.mean_gap:.2%} "
            f"({curve.mean_signed_gap:+.2%} with its sign)"
        )
    yield f"Rule: {history.rule}"


def _doubt(comparison: Comparison) -> str:
    if comparison.passed:
        return "This tolerance can hide a fault. To check each op by itself"
    return "To tell a fault from rounding and find its line"


def _agreement(replicas: Replicas) -> str:
    mechanism = f" ({replicas.replicated_by})" if replicas.replicated_by else ""
    ranks = f"{name_ranks(replicas.ranks)}{mechanism}, in {name_runs(replicas.runs)}"
    if replicas.status == "independent":
        return f"Not treated as replicas: {ranks}: {replicas.reason}"
    if replicas.status == "unchecked":
        return f"Agreement of replicas not checked: {ranks}: {replicas.reason}"
    weights = f"{replicas.weights:,} trained weight{'' if replicas.weights == 1 else 's'}"
    return "; ".join(filter(None, (f"Replicas agree: {ranks}, on {weights}", replicas.reason)))


def _covered(extent: Extent) -> Iterator[str]:
    run, total = extent.steps_run, extent.total_steps
    if total == run:
        steps = f"{extent.steps_compared:,} of the {total:,} steps of the whole training"
    else:
        # A script may call `fit` in a loop, and so plan only a part at a time.
        whole = f"at least {total:,}" if total else "unknown length"
        steps = f"{extent.steps_compared:,} of the first {run:,} steps, in a training of {whole}"
    if extent.epochs is None:
        epochs = "The loop does not show whether an epoch ended"
    elif extent.epochs == 1:
        epochs = "No epoch boundary was crossed"
    else:
        epochs = f"The run crossed into epoch {extent.epochs:,}"
    yield f"Compared: {steps}. {epochs}"
    if extent.skipped_steps:
        yield f"Both loss scalers skipped the update in {name_steps(extent.skipped_steps)}"
    for source in extent.idle_optimizers:
        optimizer = f"the optimizer at {location(source)}" if source else "an optimizer"
        yield f"Not compared: {optimizer}, which took no step in the first {run:,}"
