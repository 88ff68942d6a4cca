"""What part each tensor plays in a training step, and in what order they were computed."""

import re
from collections import defaultdict
from collections.abc import Container, Iterator

from porter.compare.pairing import Pair, Pairing
from porter.dumps.model import RankStep
from porter.dumps.names import ROLES

OF_A_WEIGHT = re.compile(
    r"(?:grads?|gradient(?!_tape)|weights?)_(.+)|(.+)_grad|(?:final|initial)_(.+)"
)
PHASES = {
    "initial_weight": -2,
    "batch": -1,
    "loss": 1,
    "gradient": 2,
    "weight": 3,
    "final_weight": 4,
}


def role_of(pair: Pair) -> str | None:
    reference, candidate = pair
    return (reference.role if reference else None) or (candidate.role if candidate else None)


def parameter_of(pair: Pair) -> str | None:
    """The name that a weight and its gradient share, such as `dense_kernel`."""
    name = next((side.weight for side in pair.sides if side.weight), pair.key.name)
    if match := OF_A_WEIGHT.fullmatch(name):
        is_doubled = match[3] and pair.sides[0].scheme != "porter"  # As in `final_weight_kernel`.
        return (
            re.sub("^weights?_", "", match[3]) if is_doubled else match[1] or match[2] or match[3]
        )
    return name if role_of(pair) != "gradient" or name != pair.key.name else None


def layer_of(parameter: str, layers: Container[str]) -> str | None:
    """The longest of `layers` that the parameter's name starts with."""
    while parameter and parameter not in layers:
        parameter = parameter.rpartition("_")[0]
    return parameter or None


def in_execution_order(pairing: Pairing) -> list[Pair]:
    """Ranks run side by side, so an early fault on any of them precedes what it spreads to."""
    dumps = pairing.reference, pairing.candidate
    trust = [(dump.recorded, dump.ordered) for dump in dumps]
    guide = int(trust[1] > trust[0])
    steps: dict[RankStep, list[Pair]] = defaultdict(list)
    for pair in _merged(pairing.pairs, guide):
        steps[pair.key.place].append(pair if role_of(pair) else _with_role(pair))
    placed = []
    for (rank, step), pairs in steps.items():
        if not dumps[guide].recorded:
            pairs = _rearranged(pairs, dumps[guide].ordered)
        placed += [
            ((-1 if step is None else step, at, rank), pair) for at, pair in enumerate(pairs)
        ]
    return [pair for _, pair in sorted(placed, key=lambda entry: entry[0])]


def _merged(pairs: list[Pair], guide: int) -> list[Pair]:
    """In the order of one side. What only the other has stays behind what it followed."""
    positions: dict[int, tuple[int, int]] = {}
    reached: dict[RankStep, int] = {}
    for pair in sorted(pairs, key=lambda pair: (pair[1 - guide] or pair.sides[0]).order):
        ours, theirs, place = pair[guide], pair[1 - guide], pair.key.place
        if ours:
            positions[id(pair)] = ours.order, -1
            if theirs:
                reached[place] = max(ours.order, reached.get(place, -1))
        elif theirs:
            positions[id(pair)] = reached.get(place, -1), theirs.order
    return sorted(pairs, key=lambda pair: positions[id(pair)])


def _with_role(pair: Pair) -> Pair:
    match = ROLES.match(pair.key.name)
    if not match or pair.key.direction == "input":
        return pair
    return Pair(*(it._replace(role=match.lastgroup) if it else None for it in pair))


def _rearranged(pairs: list[Pair], ordered: bool) -> list[Pair]:
    """A script saves its tensors after the step, in any order. The data still came first."""

    def phase(pair: Pair) -> int:
        number = PHASES.get(role_of(pair) or "", 0)
        if not ordered:
            return number
        return 0 if pair.key.occurrence else min(number, 0)

    pairs = sorted(pairs, key=phase)
    if not ordered:
        return pairs
    slots: dict[int, list[int]] = defaultdict(list)
    for index, pair in enumerate(pairs):
        if role_of(pair) == "gradient" and parameter_of(pair):
            slots[pair.key.occurrence].append(index)
    layers = {pair.key.name: at for at, pair in enumerate(pairs) if role_of(pair) is None}
    weights = {parameter_of(pair): at for at, pair in enumerate(pairs) if role_of(pair) == "weight"}
    for indices in slots.values():
        backward = _backward([pairs[index] for index in indices], layers, weights)
        for index, pair in zip(indices, backward, strict=True):
            pairs[index] = pair
    return pairs


def _backward(
    gradients: list[Pair], layers: dict[str, int], weights: dict[str | None, int]
) -> Iterator[Pair]:
    """The order of the layers tells which way gradients are listed, or else that of the weights."""
    parameters = [parameter_of(pair) or "" for pair in gradients]
    owners = [layer_of(parameter, layers) for parameter in parameters]
    if all(owners):
        ranked = sorted(zip(owners, gradients, strict=True), key=lambda it: -layers[it[0] or ""])
        return (pair for _, pair in ranked)
    known = [layers[owner] for owner in owners if owner]
    if len(set(known)) < 2:
        known = [weights[parameter] for parameter in parameters if parameter in weights]
    return reversed(gradients) if known and known[0] < known[-1] else iter(gradients)
