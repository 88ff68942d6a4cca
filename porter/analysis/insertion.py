"""Where in a program a new statement would run at the right moment."""

import ast
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from porter.analysis import paths, syntax
from porter.analysis.program import Program
from porter.analysis.trace import Import, Site
from porter.source.document import Script


class InsertionPoint(NamedTuple):
    script: Script
    statement: ast.stmt
    after: bool = False


def preamble(
    program: Program, before: Site, needs_framework: bool = True, past: Iterable[Site] = ()
) -> InsertionPoint:
    """The end of the imports, mode switches and sites in `past` that come before `before`.

    That is at the script's top level, unless the framework is needed and is imported further in.
    Its import is never moved up, since the environment may have to be set first.
    """
    levels = _levels(before)
    depth, start = 0, -1
    packages = program.framework.packages + program.framework.companions
    imported = next((it for it in program.of(Import) if it.package in packages), None)
    if imported and imported.index < before.index:
        theirs = _levels(imported)
        _, top_level, at = levels[0]
        if theirs[0] != levels[0]:
            start = theirs[0][2]
        elif needs_framework and not syntax.is_import(top_level[at]):
            pairs = enumerate(zip(levels, theirs, strict=False))
            depth = next((i for i, (a, b) in pairs if a != b), 0)
            start = theirs[depth][2] if theirs[depth][1] is levels[depth][1] else -1
    script, block, end = levels[depth]
    opening = {site.statement for site in (*program.calls(program.framework.mode_switches), *past)}
    for index in range(start + 1, end):
        if isinstance(block[index], syntax.Definition):
            break
        if any(s in opening or syntax.is_import(s) for s in syntax.statements([block[index]])):
            start = index
    if 0 <= start < end:
        return InsertionPoint(script, block[start], after=True)
    return InsertionPoint(
        script, next(s for s in block if s is block[end] or not syntax.is_text(s))
    )


def after_on_every_path(earlier: Site, later: Site) -> InsertionPoint:
    """Behind `earlier`, in the innermost block that also leads to `later`."""
    for (script, block, index), other in zip(_levels(earlier), _levels(later), strict=False):
        if block is not other[1]:
            break
        if index != other[2]:
            return InsertionPoint(script, block[index], after=True)
    return InsertionPoint(earlier.script, earlier.statement, after=True)


def precedes(site: Site, place: InsertionPoint) -> bool:
    """Whether `site` is done by the time that `place` is reached."""
    return any(index < position for index, position in _beside(site, place))


def runs_before(program: Program, site: Site, place: InsertionPoint) -> bool:
    """Whether `site` precedes `place`, or runs before the block of `place` is entered."""
    so_far = (*program.events[: site.index], site)
    return precedes(site, place) or not any(any(_beside(event, place)) for event in so_far)


def is_on_the_way(place: InsertionPoint, site: Site) -> bool:
    """Whether every run that gets to `site` this way has passed `place`."""
    return any(position <= index for index, position in _beside(site, place))


def _beside(site: Site, place: InsertionPoint) -> Iterator[tuple[int, int]]:
    """The indexes of `site` and `place` in the block of `place`, if that leads to `site`."""
    for _, block, index in _levels(site):
        if place.statement in block:
            yield index, block.index(place.statement) + place.after


def _levels(site: Site) -> list[tuple[Script, list[ast.stmt], int]]:
    """Each block on the way to `site`, with the index of the statement that leads on."""
    return [(step.script, *pair) for step in paths.callers(site) for pair in step.blocks]
