"""A place where a seed would make equal what differs without one."""

from typing import NamedTuple

from porter.analysis import dump_guard
from porter.analysis.api_tables import section
from porter.analysis.dataflow import alike
from porter.analysis.pipelines import Pipelines
from porter.analysis.program import Program
from porter.analysis.randomness.seeds import Seeds
from porter.analysis.randomness.sources import RandomSource, find_sources
from porter.rewrite.edits import Edit


class Hazard(NamedTuple):
    source: RandomSource
    generators: tuple[str, ...]
    """The generators whose seed does the harm. A seed that the source is given does it too."""
    effect: str
    """What a seed does, to follow the name of the source in a message."""
    cure: tuple[Edit, ...] = ()
    """Edits with which the draws vary in spite of the seed."""
    may_be_meant: bool = False
    """Whether an author who set the seed may want this, as for the folds of an experiment."""
    is_safe: bool = True
    """Whether the cure is safe where the seed is the author's."""
    is_needed: bool = False
    """Whether the script would go wrong without the seed, so that no fix may take it away."""
    fallback: tuple[Edit, ...] = ()
    """Where there is no cure: edits that a recorded run needs besides the seed, to repeat."""


class Splits:
    """The seeded shuffles that decide which samples are held out.

    Each part of a split shuffles for itself. With another seed, training reads the held-out part.
    """

    def __init__(self, program: Program, seeds: Seeds) -> None:
        self._seeds = seeds
        cuts = program.calls(section("splits"))
        steps = {step for cut in cuts for step in program.derive(Pipelines).upstream(cut)}
        shuffles = [source for source in find_sources(program) if source.kind == "shuffle"]
        skipped = [source for source in shuffles if source.call in steps]
        self.orders = [
            source
            for source in shuffles
            if any(_is_same_order(source, other) for other in skipped)
            if has_own_seed(source) or self.is_seeded_globally(source)
        ]

    def spare(self, hazard: Hazard) -> Hazard:
        """`hazard`, whose cure edits its own source, without a cure that would change a split."""
        is_order = any(order.call is hazard.source.call for order in self.orders)
        return hazard._replace(cure=(), is_needed=True) if is_order else hazard

    def spare_all(self, hazard: Hazard) -> Hazard:
        """The same for a cure that sets a global seed, which reaches every split."""
        return hazard._replace(cure=(), is_needed=True) if self.orders else hazard

    def is_seeded_globally(self, source: RandomSource) -> bool:
        names = self._seeds.generators(source.draws)
        return any(s.is_in_force for n in names for s in self._seeds.reaching(n, source.moment))


def _is_same_order(first: RandomSource, second: RandomSource) -> bool:
    """The held-out part may build its pipeline anew, on the same line or with the same seed."""
    is_seeded_alike = first.seed and second.seed and alike(first.seed, second.seed)
    return first.call.node is second.call.node or bool(is_seeded_alike)


def has_own_seed(source: RandomSource) -> bool:
    return source.seed is not None and not dump_guard.holds(source.seed)
