"""What `--portable` and `--backend` mean for a comparison."""

from __future__ import annotations

from collections.abc import Iterable
from pathlib import PurePath

from porter.dumps.model import Dump, RandomOp
from porter.errors import PorterError


def check_same_mode(reference: Dump, candidate: Dump) -> None:
    """A portable run and a plain one differ from their first tensor, which tells nothing."""
    if {reference.portable, candidate.portable} == {True, False}:
        portable, plain = (reference, candidate) if reference.portable else (candidate, reference)
        raise PorterError(
            f"{portable.path} was recorded with --portable and {plain.path} without it, so they "
            "cannot match: record both with --portable, or neither"
        )


def check_same_backend(reference: Dump, candidate: Dump) -> None:
    """A verdict may not leave out what a vendor's dumper wrote."""
    if reference.backend != candidate.backend:
        having, other = (candidate, reference) if candidate.backend else (reference, candidate)
        raise PorterError(
            f"{having.path} holds files of the {having.backend} back end, and {other.path} has "
            "none to compare them with: record both with one --backend, or give `porter compare` "
            f"the folder rank_N/{having.backend} itself"
        )


def live_in(reference: Dump, candidate: Dump) -> tuple[RandomOp, ...]:
    """The candidate's script is the one to mend, so its paths are preferred."""
    return distinct((*candidate.live_random_ops, *reference.live_random_ops))


def distinct(ops: Iterable[RandomOp]) -> tuple[RandomOp, ...]:
    """Each op once, though it is on every rank, and its script in another folder elsewhere."""
    found: dict[object, RandomOp] = {}
    for op in ops:
        line = op.source and (PurePath(op.source.file).name, op.source.line)
        found.setdefault((op.op, op.name, line), op)
    return tuple(found.values())
