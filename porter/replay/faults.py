"""Lists each fault once, however many tensors, steps and ranks show it."""

from collections.abc import Sequence
from typing import Any

from porter.replay.reports.wording import explanation
from porter.replay.results import Fault, ReplayedTensor, Sighting


def find_faults(tensors: Sequence[ReplayedTensor]) -> tuple[Fault, ...]:
    """`tensors` are in execution order, and so are the faults."""
    groups: dict[str, list[int]] = {}
    for position, tensor in enumerate(tensors):
        if tensor.status in ("fail", "inherited"):
            groups.setdefault(tensor.fault or tensor.name, []).append(position)

    def preference(position: int) -> tuple[bool, bool]:
        """A wrong forward pass often makes its own gradient wrong too, but never the reverse."""
        return tensors[position].kind != "forward", tensors[position].status != "fail"

    firsts = {min(group, key=preference): group for group in groups.values()}
    return tuple(
        _fault(first, tensors[first], [tensors[position] for position in group])
        for first, group in sorted(firsts.items())
    )


def _fault(index: int, first: ReplayedTensor, group: Sequence[ReplayedTensor]) -> Fault:
    sentences = " ".join(explanation(first, first.reason))
    reproducers = (it.reproducer for it in (first, *group) if it.reproducer)
    fields: dict[str, Any] = vars(first) | {
        "status": "fail",
        "reason": f"In {first.name}, {sentences[0].lower()}{sentences[1:]}",
        "reproducer": next(reproducers, None),
    }
    seen = dict.fromkeys(Sighting(step=it.step, rank=it.rank) for it in group)
    return Fault(**fields, index=index, detail=first.reason, seen=tuple(seen))
