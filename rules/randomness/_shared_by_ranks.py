"""Seeds that are the same on every rank, where the ranks are not meant to agree."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator

from porter.analysis import dump_guard
from porter.analysis.dataflow import ancestors
from porter.analysis.program import Program
from porter.analysis.values import NONE, Value
from porter.frameworks.mindspore import MindSpore
from porter.lint.editing import at
from porter.rewrite.edits import Code, Replace
from porter.rules.randomness import _mindspore
from porter.rules.randomness._flow import Flow
from porter.rules.randomness._hazard import Hazard, alike
from porter.rules.randomness._passes import repetition
from porter.rules.randomness._ranks import (
    depends_on_rank,
    find_ranks,
    is_rank,
    need_equal_weights,
    share_seeded_ops,
    with_rank,
)
from porter.rules.randomness._reseeding import constant_seeds
from porter.rules.randomness._seeds import Seeding, Seeds, seed_node
from porter.rules.randomness._sources import Source, find_sources

_SLICE_BY_RANK = re.compile(r"\[[^\]\[\n]*rank[^\]\[\n]*:|:[^\]\[\n]*rank[^\]\[\n]*\]", re.I)


def shared_by_ranks(program: Program, seeds: Seeds) -> Iterator[Hazard]:
    """A seed that is the same on every rank."""
    if not (ranks := find_ranks(program)):
        return
    all_agree = _mindspore.ranks_must_agree(program, program.derive(find_sources))
    is_shared_out = any(map(is_rank, program.derive(Flow).training.at_all)) or any(
        _SLICE_BY_RANK.search(script.text) for script in program.scripts
    )
    for seeding, name, sources in constant_seeds(program, seeds):
        must_agree = all_agree or (name == "tensorflow" and program.derive(share_seeded_ops))
        node = seed_node(seeding.site)
        seed = seeding.value
        if not seed or not node:
            continue
        fallback = node.body if _is_fallback(node) and isinstance(node, ast.IfExp) else None
        if not fallback and (depends_on_rank(seed) or _is_drawn(program, seed)):
            continue
        harmed = [s for s in sources if not (all_agree and _mindspore.is_meant_to_agree(s))]
        others = [source for source in harmed if source.kind != "initializer"]
        if not harmed:
            continue
        ranked = None if must_agree else with_rank(program, Code("${it}"), seeding.site)
        can_add = ranked and not dump_guard.is_guarded(seeding.site) and not dump_guard.holds(seed)
        cure = (Replace(at(seeding.site, fallback or node), ranked),) if ranked and can_add else ()
        is_order = any(source.kind in ("shuffle", "sampling") for source in others)
        once = [source for source in others if _is_done_once(program, source)]
        splits = [source for source in once if source.kind == "shuffle"]
        may_be_weights = (
            once or len(others) < len(harmed) or isinstance(program.framework, MindSpore)
        )
        is_meant = must_agree or splits == others or (is_order and is_shared_out)
        is_meant |= bool(may_be_weights) and program.derive(need_equal_weights)
        is_meant |= _is_replayed(seeding, seeds.of(name)) or _may_be_one_rank(program)
        effect = f"draws the same numbers {ranks.everywhere}"
        yield Hazard((others or harmed)[0], (name,), effect, cure, is_meant, not splits)


def _may_be_one_rank(program: Program) -> bool:
    """MindSpore projects often have a helper that reads the rank, yet train on one device."""
    is_joined = program.calls("mindspore.communication.init")
    return (
        isinstance(program.framework, MindSpore)
        and not is_joined
        and "RANK" not in program.script.text
    )


def _is_replayed(seeding: Seeding, seedings: list[Seeding]) -> bool:
    """One seed before each of two shuffles keeps samples with their labels."""
    others = (s for s in seedings if s.site.frame is seeding.site.frame and s is not seeding)
    return any(alike(other.value or NONE, seeding.value or NONE) for other in others)


def _is_fallback(node: ast.expr) -> bool:
    """Whether a seed is `number if seed is None else seed`."""
    match node:
        case ast.IfExp(ast.Compare(_, [ast.Is()], [ast.Constant(None)]), ast.Constant(int())):
            return True
    return False


def _is_drawn(program: Program, seed: Value) -> bool:
    drawn = {source.call for source in program.derive(find_sources)}
    return not drawn.isdisjoint(ancestors([seed]))


def _is_done_once(program: Program, source: Source) -> bool:
    """Such a draw may make weights or split off validation data, on which ranks should agree."""
    is_fit = any(training.call is source.call for training in program.training)
    return not is_fit and source.draws in (("python",), ("numpy",)) and not repetition(source.call)
