"""Each step of a MindSpore pipeline starts from the one dataset seed, in each new iterator."""

from __future__ import annotations

import ast
from collections.abc import Iterator

from porter.analysis import syntax
from porter.analysis.paths import together
from porter.analysis.program import Program
from porter.analysis.trace import Call, Callback, Loop, Site
from porter.analysis.values import leaves
from porter.lint.editing import before, insert
from porter.rewrite.edits import Code, Edit
from porter.rules.randomness import _choice
from porter.rules.randomness._drawn_seeds import drawn_seed
from porter.rules.randomness._flow import Flow
from porter.rules.randomness._hazard import Hazard, is_inside
from porter.rules.randomness._mindspore import shares_out_an_order
from porter.rules.randomness._passes import Passes, Read, is_reader, repetition
from porter.rules.randomness._ranks import depends_on_rank
from porter.rules.randomness._seeds import Seeds
from porter.rules.randomness._sources import Source, find_sources

_DATASETS = ("mindspore.dataset",)
_SET_SEED = "${mindspore.dataset.config.set_seed}(%s)"
# Ranks that share out one order must stay in step, whatever else each of them has drawn.
_NEXT_FOR_ALL = "${random.Random}(${mindspore.dataset.config.get_seed}()).randrange(2**31)"


def restarted_datasets(program: Program, seeds: Seeds) -> Iterator[Hazard]:
    sources = [s for s in program.derive(find_sources) if "mindspore.dataset" in s.draws]
    if not sources:
        return
    passes = program.derive(Passes)
    called = {leaf for use in program.calls("*.__call__") for leaf in _transforms(use)}
    for source in sources:
        call = source.call
        if call in called:
            yield Hazard(source, _DATASETS, "draws the same numbers each time that it is called")
        elif _has_a_twin(passes, source, sources):
            effect = "draws the same numbers as another step of its kind"
            yield Hazard(source, _DATASETS, effect, may_be_meant=True)
        reads = [read for read in passes.reads(call) if _is_for_training(program, read)]
        again = [read for read in reads if _replays(seeds, read, reads)]
        if again:
            edits = [_reseed(program, seeds, read, sources) for read in again]
            cure = tuple(dict.fromkeys(filter(None, edits))) if all(edits) else ()
            is_new = all(not repetition(read, call) and read is reads[0] for read in again)
            effect = "draws the same numbers for every new iterator"
            yield Hazard(
                source._replace(moment=_as_call(again[0], source)),
                _DATASETS,
                effect,
                cure,
                is_new and _has_own_model(program, again[0]),
            )


def _as_call(read: Read, source: Source) -> Call:
    return read if isinstance(read, Call) else source.moment


def _has_own_model(program: Program, read: Read) -> bool:
    """Whether the loop around `read` makes new weights, as one over folds does."""
    loop = repetition(read)
    weights = (s.moment for s in program.derive(find_sources) if s.kind == "initializer")
    return loop is not None and any(is_inside(moment, loop) for moment in weights)


def _transforms(use: Call) -> list[Call]:
    """The transforms that Python calls at `use`, alone or composed."""
    found = [leaf for leaf in leaves(*use.callee.inputs) if isinstance(leaf, Call)]
    for made in found:
        if made.api.startswith("mindspore.dataset.transforms."):
            found += [leaf for leaf in leaves(*made.args) if isinstance(leaf, Call)]
    return found


def _is_for_training(program: Program, read: Read) -> bool:
    if isinstance(read, Call) and (read.name == "eval" or not is_reader(read)):
        return any(training.call is read for training in program.training)
    flow = program.derive(Flow)
    if read in flow.training.at_all or any(t.call is read for t in program.training):
        return True
    loop = next(read.within(Loop), None)
    return loop is not None and not any(is_inside(t.call, loop) for t in program.training)


def _replays(seeds: Seeds, read: Read, reads: list[Read]) -> bool:
    """Whether another iterator was made before this one, with no new seed in between."""
    scope = repetition(read)
    earlier = [other for other in reads if other.index < read.index and together(other, read)]
    if not scope and not earlier:
        return False
    since = max(site.index for site in (*earlier, *filter(None, [scope])))
    return not any(
        seeding.value and seeding.site.index >= since and _choice.varies(seeding.value, since - 1)
        for seeding in seeds.reaching("mindspore.dataset", read)
    )


def _has_a_twin(passes: Passes, source: Source, sources: list[Source]) -> bool:
    """Whether one sample meets the same transform twice, or two shuffled datasets are zipped."""
    call = source.call
    for read in passes.reads(call):
        steps = passes.steps(read)
        if source.kind == "shuffle":
            zips = [passes.upstream(step) for step in steps if step.name == "zip"]
            others = [s.call for s in sources if s.kind == "shuffle" and s.call.index < call.index]
            apart = [other for other in others if other not in passes.upstream(call)]
            beside = [r for o in apart for r in passes.reads(o) if _is_zipped_with(r, read)]
            if beside or any(call in zipped and o in zipped for zipped in zips for o in apart):
                return True
        else:
            maps = [step for step in steps if step.name == "map"]
            users = [
                m for m in maps for t in leaves(*m.args, *m.kwargs.values()) if _is_like(t, call)
            ]
            if any(together(a, b) for i, a in enumerate(users) for b in users[:i]):
                return True
    return False


def _is_like(transform: object, call: Call) -> bool:
    if isinstance(transform, Call) and transform.name == "Compose":
        return any(_is_like(inner, call) for inner in leaves(*transform.args))
    return isinstance(transform, Call) and transform.api == call.api


def _is_zipped_with(first: Site, second: Site) -> bool:
    return (
        first is not second and first.statement is second.statement and first.frame is second.frame
    )


def _reseed(program: Program, seeds: Seeds, read: Read, sources: list[Source]) -> Edit | None:
    """A new dataset seed before `read`. That call also seeds NumPy and `random`."""
    is_compiled = any(
        getattr(s.by, "api", "").startswith("mindspore.") for s in read.within(Callback)
    )
    loop = next(read.within(Loop), None)
    is_in_one_line = (
        loop and loop.statement is read.statement and not isinstance(loop.node, ast.stmt)
    )
    if is_compiled or is_in_one_line or not syntax.is_always_evaluated(read.node, read.statement):
        return None
    if shares_out_an_order(program, sources):
        own = (s.value for name in ("python", "numpy") for s in seeds.of(name) if s.value)
        seed = None if any(map(depends_on_rank, own)) else Code(_NEXT_FOR_ALL)
    else:
        seed = drawn_seed(program, read, "numpy")
    return seed and insert(before(read), _choice.within(_SET_SEED, seed), order=90)
