"""Whether the replicas of a run agree."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from porter.compare.criteria import Criteria
from porter.compare.replicas.blame import blame
from porter.compare.replicas.differences import Differences
from porter.compare.replicas.faults import Faults
from porter.compare.replicas.groups import replica_groups
from porter.compare.replicas.weights import History, trained_weights
from porter.compare.reports.wording import location, name_runs
from porter.compare.results import Replicas, Run
from porter.compare.step_matching import place_of
from porter.dumps.model import Dump
from porter.dumps.names import RANK_FOLDER


def check_runs(
    reference: Dump, candidate: Dump, criteria: Criteria, *, are_identical: bool
) -> tuple[Replicas, ...]:
    """What holds for both runs is given once. Of identical runs, only one is read."""
    theirs = list(_check(candidate, criteria))
    facts = [
        (it.filter, [course.replicated_by for course in it.courses], _is_one_of_several(it))
        for it in (reference, candidate)
    ]
    ours = theirs if are_identical and facts[0] == facts[1] else list(_check(reference, criteria))
    found = [_in_runs(it, "reference") for it in ours if it not in theirs]
    found += [
        _in_runs(it, "reference", "candidate") if it in ours else _in_runs(it, "candidate")
        for it in theirs
    ]
    return tuple(found)


def replica_warnings(recording: Dump) -> Iterator[str]:
    """A line for each group of one recording's replicas that disagrees."""
    for replicas in _check(recording, Criteria(None, 1.0)):
        if it := replicas.disagreement:
            line = f", {location(it.source)}" if it.source else ""
            yield f"replicas disagree on {it.name} (step {it.step}{line}): {it.reason}; {it.cause}"


def _in_runs(replicas: Replicas, *runs: Run) -> Replicas:
    it = replicas.disagreement
    it = it and replace(it, reason=f"in {name_runs(runs)}, {it.reason}")
    return replace(replicas, runs=runs, disagreement=it)


def _check(dump: Dump, criteria: Criteria) -> Iterator[Replicas]:
    ranks = sorted({tensor.key.place.rank for tensor in dump.tensors})
    if len(ranks) == 1:
        if _is_one_of_several(dump):
            given = _unchecked(dump, ranks, "only one of the ranks was given")
            yield replace(given, ranks=(ranks[0] or place_of(dump).rank,))
        return
    if not dump.courses:
        yield _unchecked(dump, ranks, "only a porter recording tells which weights are trained")
        return
    groups = replica_groups(dump)
    yield from (_check_group(dump, group, criteria) for group in groups)
    if rest := sorted(set(ranks).difference(*groups)):
        if dump.filter:
            yield _unchecked(dump, rest, "the tensor filter may hide that the ranks are replicas")
        else:
            reason = "nothing shows that they share their gradients"
            yield Replicas(ranks=tuple(rest), status="independent", reason=reason)


def _check_group(dump: Dump, ranks: Sequence[int], criteria: Criteria) -> Replicas:
    histories = trained_weights(dump.tensors, set(ranks))
    if not histories:
        subject = "the tensor filter keeps" if dump.filter else "the ranks share"
        return _unchecked(dump, ranks, f"{subject} no trained weight")
    exempt = [it for it in histories if _is_exempt(it, criteria)]
    histories = [it for it in histories if it not in exempt]
    gaps = ["other weights may be left out by the tensor filter"] if dump.filter else []
    gaps += [f"{len(exempt):,} more may differ by their own tolerance"] if exempt else []
    differences = Differences(histories, criteria)
    faults = sorted(Faults(histories, differences), key=lambda it: it.snapshot.position)
    checked = Replicas(
        ranks=tuple(ranks),
        replicated_by=_mechanism(dump, ranks),
        status="agree",
        weights=len(histories),
        reason="; ".join(gaps) or None,
    )
    if fault := next((it for it in faults if it.confirmed_by), None):
        return replace(checked, status="disagree", disagreement=blame(fault, differences))
    if faults:
        name = faults[0].snapshot.name
        reason = (
            f"{name} differs between the ranks, and only a later update shows whether a broadcast "
            "follows. Add one with --steps"
        )
        return _unchecked(dump, ranks, reason)
    return checked


def _is_exempt(history: History, criteria: Criteria) -> bool:
    """A smaller tolerance is meant for the other run's rounding, and would hide a fault here."""
    update = next(it for it in history if it.is_update)
    own = criteria.override_for(update.name)
    return own is not None and own.value >= 1


def _unchecked(dump: Dump, ranks: Sequence[int], reason: str) -> Replicas:
    mechanism = _mechanism(dump, ranks)
    return Replicas(ranks=tuple(ranks), replicated_by=mechanism, status="unchecked", reason=reason)


def _mechanism(dump: Dump, ranks: Sequence[int]) -> str | None:
    declared = (it.replicated_by for it in dump.courses if it.rank in ranks)
    return next(filter(None, declared), None)


def _is_one_of_several(dump: Dump) -> bool:
    if any(course.replicated_by for course in dump.courses):
        return True
    folder = dump.path.resolve()
    is_rank = dump.recorded and RANK_FOLDER.fullmatch(folder.name)
    return bool(is_rank) and any(it != folder for it in folder.parent.glob("rank_*"))
