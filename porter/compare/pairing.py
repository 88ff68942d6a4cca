"""Decides which tensor of one dump is which tensor of the other."""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from porter.compare import alignment
from porter.compare.renames import Rename
from porter.compare.step_matching import line_up
from porter.dumps.model import Dump, Key, Tensor
from porter.dumps.names import clean
from porter.errors import PorterError

SHORTEST_CUT = 24
"""No tool cuts names shorter than this, so a shorter prefix is the name of another op."""
HASHED_LENGTH = 220
"""A porter recording keeps longer names to this length, with a hash in place of their middle."""


class Pair(NamedTuple):
    """One tensor in two runs. A run that lacks it has None."""

    reference: Tensor | None
    candidate: Tensor | None

    @property
    def sides(self) -> list[Tensor]:
        return [tensor for tensor in self if tensor is not None]

    @property
    def complete(self) -> bool:
        return self.reference is not None and self.candidate is not None

    @property
    def key(self) -> Key:
        return (self.reference or self.sides[0]).key


@dataclass
class Pairing:
    """Every tensor of either dump, in no special order. Keys are those of `Pair.key`."""

    reference: Dump
    candidate: Dump
    pairs: list[Pair] = field(default_factory=list)
    fused: set[Key] = field(default_factory=set)
    """The reference's tensors that the map says the candidate does not have."""
    doubts: dict[Key, str] = field(default_factory=dict)
    """Why a tensor was left unpaired although there were names that fit."""
    warnings: list[str] = field(default_factory=list)


def pair_up(reference: Dump, candidate: Dump, renames: Sequence[Rename] = ()) -> Pairing:
    """Pair by the map, the graph, the name, then other spellings. Two files always make a pair."""
    if reference.path.is_dir() != candidate.path.is_dir():
        raise PorterError(
            f"cannot compare a file with a folder: {reference.path} and {candidate.path}"
        )
    if not reference.path.is_dir():
        return Pairing(reference, candidate, list(_pair_files(reference, candidate)))

    pairing = Pairing(*line_up(reference, candidate))
    left = {tensor.key: tensor for tensor in pairing.reference.tensors}
    right = {tensor.key: tensor for tensor in pairing.candidate.tensors}
    _pair_by_map(pairing, left, right, renames)
    are_recorded = reference.recorded and candidate.recorded

    def take(matches: Iterable[alignment.Match]) -> None:
        pairing.pairs += [Pair(left.pop(a.key), right.pop(b.key)) for a, b in list(matches)]

    if are_recorded and left.keys() != right.keys():
        take(alignment.renumbered(left.values(), right.values()))
    take((tensor, right[key]) for key, tensor in left.items() if key in right)
    if are_recorded and left and right:
        take(alignment.equal_batches(left.values(), right.values()))
        paired = [(a, b) for a, b in pairing.pairs if a and b]
        take(alignment.replaced(left.values(), right.values(), paired))
    if left and right:
        _pair_alike(pairing, left, right, _spelling)
        for cut in (pairing.reference, pairing.candidate):
            _pair_alike(pairing, left, right, _cut_like(cut))
    if not any(pair.complete for pair in pairing.pairs):
        advice = next(iter(pairing.doubts.values()), "if the names differ, give a --map")
        raise PorterError(
            "nothing to compare: no tensor has the same rank, step, name and output on both sides"
            f"\n  {_sample(reference)}\n  {_sample(candidate)}\n  {advice}"
        )
    pairing.pairs += [Pair(tensor, None) for tensor in left.values()]
    pairing.pairs += [Pair(None, tensor) for tensor in right.values()]
    pairing.warnings += _summed_up(list(dict.fromkeys(pairing.doubts.values())))
    pairing.warnings += _summed_up(list(_uneven_repeats(pairing)))
    return pairing


def _pair_files(reference: Dump, candidate: Dump) -> Iterator[Pair]:
    """A raw Ascend file holds all the inputs and outputs of its op."""
    if len(reference.tensors) == len(candidate.tensors) == 1:
        yield Pair(reference.tensors[0], candidate.tensors[0])
        return
    left, right = (
        {(tensor.key.direction, tensor.key.output): tensor for tensor in dump.tensors}
        for dump in (reference, candidate)
    )
    if not left.keys() & right.keys():
        raise PorterError(f"{reference.path} and {candidate.path} have no output in common")
    yield from (Pair(left.get(slot), right.get(slot)) for slot in left | right)


def _pair_by_map(
    pairing: Pairing, left: dict[Key, Tensor], right: dict[Key, Tensor], renames: Sequence[Rename]
) -> None:
    if not renames:
        return
    spelled: dict[str, list[Rename]] = defaultdict(list)
    for rename in sorted(renames, key=lambda rename: rename.old.output is None):
        spelled[rename.old.name].append(rename)
    patterns = [rename for rename in renames if "*" in rename.old.name]
    available = {key._replace(name=clean(key.name)): key for key in right}
    used, claimed = set(), dict[Key, str]()
    for key in list(left):
        name = clean(key.name)
        for rename in (*spelled.get(name, ()), *patterns):
            if not (target := rename.apply(name, key.output)):
                continue
            used.add(rename)
            wanted = key._replace(name=target[0], output=target[1])
            if rename.new is None:
                pairing.fused.add(key)
            elif claimed.setdefault(wanted, key.name) != key.name:
                raise PorterError(
                    f"the map gives both {claimed[wanted]} and {key.name} the name {wanted.name}"
                )
            elif wanted not in available:
                pairing.doubts[key] = f"the map names {wanted.name}, which the candidate lacks"
            found = available.pop(wanted, None) if rename.new else None
            pairing.pairs.append(Pair(left.pop(key), right.pop(found) if found else None))
            break
    pairing.warnings += _summed_up(
        [f"the map's {it.text} is not in the reference" for it in renames if it not in used]
    )


def _pair_alike(
    pairing: Pairing, left: dict[Key, Tensor], right: dict[Key, Tensor], form: Callable[[str], str]
) -> None:
    """Pair the names that have one form, where only one name on each side has it."""

    def formed(tensor: Tensor) -> Key:
        return tensor.key._replace(name=form(tensor.key.name))

    for ours, theirs in alignment.grouped(left.values(), right.values(), formed, formed):
        if len(ours) == len(theirs) == 1 and ours[0].key not in pairing.doubts:
            pairing.pairs.append(Pair(left.pop(ours[0].key), right.pop(theirs[0].key)))
        else:
            doubt = f"ambiguous: {_either(ours)} could be {_either(theirs)}; give a --map"
            pairing.doubts.update((tensor.key, doubt) for tensor in (*ours, *theirs))


def _spelling(name: str) -> str:
    """A name without what tools disagree on: punctuation, and the middle of a very long one."""
    name = re.sub(r"\W", "_", name)
    return name if len(name) < HASHED_LENGTH else f"{name[:100]}*{name[-100:]}"


def _cut_like(dump: Dump) -> Callable[[str], str]:
    """A tool that cuts names does so at one width, which is then that of its longest."""
    width = max((len(tensor.key.name) for tensor in dump.tensors), default=0)

    def cut(name: str) -> str:
        name = re.sub(r"\W", "_", name)
        is_sibling = re.fullmatch(r"_[0-9]+", name[width:])
        return name if width < SHORTEST_CUT or dump.recorded or is_sibling else name[:width]

    return cut


def _uneven_repeats(pairing: Pairing) -> Iterator[str]:
    left, right = (
        Counter(
            tensor.key._replace(occurrence=0) for tensor in dump.tensors if tensor.key.occurrence
        )
        for dump in (pairing.reference, pairing.candidate)
    )
    for first, second in pairing.pairs:
        if first and second and not first.key.occurrence and left[first.key] != right[second.key]:
            yield (
                f"ambiguous: {first.key.name} has {left[first.key] + 1} tensors in the reference "
                f"and {right[second.key] + 1} in the candidate, which were paired from the first on"
            )


def _either(tensors: Iterable[Tensor]) -> str:
    names = [tensor.key.name for tensor in tensors]
    return " or ".join(names[:3]) + (f" or {len(names) - 3:,} more" if names[3:] else "")


def _summed_up(warnings: Sequence[str]) -> list[str]:
    return [*warnings[:3], *([f"and {len(warnings) - 3:,} more like that"] if warnings[3:] else [])]


def _sample(dump: Dump) -> str:
    if not dump.tensors:
        return f"{dump.path} has no tensors"
    key = dump.tensors[0].key
    where = "in no step folder" if key.place.step is None else f"at step {key.place.step}"
    return f"{dump.path} starts with {key.name}:{key.output} {where}, rank {key.place.rank}"
