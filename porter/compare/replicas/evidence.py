"""What shows that ranks train one model together. The first values of each tensor are enough.

Equal weights alone show nothing. Folds that share a seed start from equal weights, and some of
these stay equal for a while: Adam's first step depends only on the signs of the gradients, clipping
gives equal steps too, and weight decay does not depend on the data.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from porter.compare.criteria import MARGIN, PRESETS, ROUNDING
from porter.compare.kernel.general import count
from porter.compare.replicas.weights import Snapshot
from porter.dumps.loading import open_array
from porter.dumps.model import Tensor
from porter.dumps.npy import UnreadableError
from porter.dumps.tiled_io import Block

SAMPLE = 4096
LEAST = 4
"""Fewer elements may fit by chance."""

Update = tuple[Snapshot | None, Snapshot]
"""A weight's latest earlier value, if any was dumped, and its value after an update."""
Batches = Mapping[int, Sequence[Tensor]]
"""Of one step, by rank."""


def equal_updates(update: Update, batches: Batches) -> Iterator[tuple[int, int]]:
    """Pairs of ranks that moved a weight to the same value, from other gradients or batches."""
    before, after = update
    holders = defaultdict(list)
    for rank, tensor in after.values.items():
        holders[_sample(tensor).tobytes()].append(rank)
    for first, *others in (it for it in holders.values() if len(it) > 1):
        new = _floats(after.values[first])
        old = _floats(before.values.get(first)) if before else new[:0]
        gradient = _floats(after.gradients.get(first))
        # Until the first update, the batch has not reached every weight, as in a GAN's generator.
        is_later = after.step > 0 and not (before and before.is_initial)
        for rank in others:
            theirs = _floats(after.gradients.get(rank))
            if gradient.size == theirs.size == new.size and (gradient != theirs).any():
                reached = gradient != theirs
            elif is_later and _differ(batches.get(first, ()), batches.get(rank, ())):
                reached = np.ones(new.size, bool)
            else:
                continue
            if old.size == new.size:
                if _follows_the_data(old[reached], new[reached]):
                    yield first, rank
            elif is_later and count(gradient) >= LEAST:
                yield first, rank


def averaging_ranks(updates: Sequence[Update]) -> list[int]:
    """The ranks whose updates in one step follow the sum of all gradients, and not their own."""
    ranks = sorted({rank for _, after in updates for rank in after.values})
    parts = [part for update in updates if (part := _moves_and_gradients(update, ranks))]
    if not parts:
        return []
    moves, gradients = (np.concatenate(side, axis=1) for side in zip(*parts, strict=True))
    is_first = all(before and before.is_initial for before, _ in updates)
    total = gradients.sum(axis=0)
    return [
        rank
        for rank, move, own in zip(ranks, moves, gradients, strict=True)
        if _is_along(move, total, own) or (is_first and _has_signs(move, total, own))
    ]


def _moves_and_gradients(update: Update, ranks: Sequence[int]) -> tuple[Block, Block] | None:
    """Each with a row for each rank."""
    before, after = update
    if before is None:
        return None
    sides = before.values, after.values, after.gradients
    rows = [[_floats(side.get(rank)) for rank in ranks] for side in sides]
    if len({row.size for side in rows for row in side}) > 1:
        return None
    values: Block = np.array(rows)
    old, new, gradients = values
    return (new - old, gradients) if np.isfinite(values).all() else None


def _is_along(move: Block, total: Block, own: Block) -> bool:
    """Plain gradient descent moves by a multiple of the gradient."""

    def misfit(gradient: Block) -> float:
        fitted = gradient * (move @ gradient) / (gradient @ gradient or 1.0)
        return float(np.linalg.norm(move - fitted))

    sizes = np.abs(move[move != 0])
    if sizes.size < LEAST or sizes.max() < 2 * sizes.min():
        return False
    return max(misfit(total), PRESETS["float32"] * float(sizes.max())) * MARGIN**2 < misfit(own)


def _has_signs(move: Block, total: Block, own: Block) -> bool:
    """The first update of an adaptive optimizer still moves each element against its gradient."""
    is_clear = np.abs(total) > PRESETS["float16"] * np.abs(own)
    return not count((move * total > 0) & is_clear) and count(move * own > 0) >= LEAST


def _follows_the_data(old: Block, new: Block) -> bool:
    """Whether an update is more than rounding, decay or a step of a fixed size."""
    if not (old.size and np.isfinite((old, new)).all()):
        return False
    move = new - old
    if ((move * old < 0) | (move == 0)).all():
        return False
    plain = np.stack([np.sign(move), old], axis=1)
    rest = np.abs(move - plain @ np.linalg.lstsq(plain, move, rcond=None)[0]).max()
    return bool(rest > np.abs(move).max() / MARGIN**2 + np.abs(old).max() * ROUNDING["float32"])


def _differ(ours: Sequence[Tensor], theirs: Sequence[Tensor]) -> bool:
    pairs = zip(ours, theirs, strict=False)
    return any(_sample(a).tobytes() != _sample(b).tobytes() for a, b in pairs)


def _floats(tensor: Tensor | None) -> Block:
    """Empty for a tensor that is missing, or holds anything else."""
    values = _sample(tensor) if tensor else np.empty(0)
    return values.astype(np.float64) if values.dtype.kind == "f" else np.empty(0)


def _sample(tensor: Tensor) -> Block:
    try:
        array = open_array(tensor)
        start = range(min(array.size, SAMPLE))
        blocks = array.blocks() if array.fortran_order else array.stream(start, SAMPLE)
        return next(blocks, np.empty(0))[:SAMPLE]
    except UnreadableError:  # The comparison of the two runs reports it.
        return np.empty(0)
