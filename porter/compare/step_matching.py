"""Lines up the ranks and steps of two dumps that keep them in different ways."""

from __future__ import annotations

from collections import Counter
from dataclasses import replace

from porter.dumps.model import Dump, RankStep, Tensor, numbered
from porter.dumps.names import parse_folders
from porter.errors import PorterError


def place_of(dump: Dump) -> RankStep:
    """The rank and step that the user picked by naming a folder or file inside a dump."""
    folder = dump.path if dump.path.is_dir() else dump.path.parent
    return parse_folders(folder.resolve().parts[-2:])


def line_up(reference: Dump, candidate: Dump) -> tuple[Dump, Dump]:
    """The two dumps, with the same place for what belongs together."""
    ranks = [{tensor.key.place.rank for tensor in dump.tensors} for dump in (reference, candidate)]
    if len(ranks[0]) == len(ranks[1]) == 1 and ranks[0] != ranks[1]:
        (rank,), (other,) = ranks
        moved = tuple(t.moved(t.key.place._replace(rank=rank)) for t in candidate.tensors)
        note = f"the candidate's only rank, {other}, was compared with the reference's, {rank}"
        candidate = replace(candidate, tensors=moved, notes=(*candidate.notes, note))
    if _steps(reference) and not _steps(candidate):
        candidate, reference = _give_steps(candidate, reference)
    elif _steps(candidate) and not _steps(reference):
        reference, candidate = _give_steps(reference, candidate)
    return reference, candidate


def _steps(dump: Dump) -> list[int]:
    return sorted({step for tensor in dump.tensors if (step := tensor.key.place.step) is not None})


def _give_steps(flat: Dump, stepped: Dump) -> tuple[Dump, Dump]:
    steps, named = _steps(stepped), place_of(flat).step
    if named in steps and len(steps) > 1:
        kept = tuple(tensor for tensor in stepped.tensors if tensor.key.place.step == named)
        warning = f"only step {named} of {stepped.path} was compared: {flat.path} is that step"
        stepped = replace(stepped, tensors=kept, warnings=(*stepped.warnings, warning))
        steps = _steps(stepped)
    loose = {tensor.key for tensor in stepped.tensors if tensor.key.place.step is None}
    if len(steps) == 1:
        tensors = [
            t if t.key in loose else t.moved(t.key.place._replace(step=steps[0]))
            for t in flat.tensors
        ]
    else:
        tensors = _dealt_out(flat, stepped)
    return replace(flat, tensors=tuple(tensors)), stepped


def _dealt_out(flat: Dump, stepped: Dump) -> list[Tensor]:
    """One folder holds several steps if it repeats each name as often as the steps do."""

    def identity(tensor: Tensor) -> tuple[int, str, int, str]:
        return tensor.key.place.rank, tensor.key.name, tensor.key.output, tensor.key.direction

    places: dict[tuple[int, str, int, str], list[RankStep]] = {}
    for tensor in sorted(stepped.tensors, key=lambda t: t.key.place.step or 0):
        places.setdefault(identity(tensor), []).append(tensor.key.place)
    counts = Counter(map(identity, flat.tensors))
    shared = counts.keys() & places.keys()
    if not shared or any(counts[name] != len(places[name]) for name in shared):
        steps = _steps(stepped)
        raise PorterError(
            f"{flat.path} has no step folders, and could be any of the {len(steps)} steps from "
            f"{steps[0]} to {steps[-1]} in {stepped.path}: name the folder of one step"
        )
    tensors = []
    for tensor in flat.tensors:
        if identity(tensor) in shared:
            place = places[identity(tensor)][tensor.key.occurrence]
            tensors.append(tensor._replace(key=tensor.key._replace(place=place, occurrence=0)))
    return [*numbered(tensors), *(t for t in flat.tensors if identity(t) not in shared)]
