"""Draws that a seed keeps equal on purpose: the order of a data split, or an image and its mask."""

from __future__ import annotations

from collections.abc import Iterator

from porter.analysis import dump_guard, paths
from porter.analysis.paths import together
from porter.analysis.program import Program
from porter.analysis.trace import Call
from porter.frameworks.tensorflow.graphs import graph_of, is_in_an_estimator
from porter.rules.randomness._drawn_seeds import is_in_force
from porter.rules.randomness._hazard import Hazard, alike
from porter.rules.randomness._passes import Passes, repetition
from porter.rules.randomness._seeds import Seeds
from porter.rules.randomness._sources import Source, find_sources
from porter.rules.randomness._tables import table
from porter.rules.randomness._tracing import arguments_of

DEFAULT_GRAPH_SEED = 87654321
"""What TensorFlow mixes with the seed of an op when no global seed is set."""


class Splits:
    """The seeded shuffles that decide which samples are held out.

    Each part of a split shuffles for itself. With another seed, training reads the held-out part.
    """

    def __init__(self, program: Program, seeds: Seeds) -> None:
        self._program = program
        self._seeds = seeds
        cuts = program.calls(table("variety")["splits"])
        steps = {step for cut in cuts for step in program.derive(Passes).upstream(cut)}
        shuffles = [source for source in program.derive(find_sources) if source.kind == "shuffle"]
        skipped = [source for source in shuffles if source.call in steps]
        self._orders = [
            source
            for source in shuffles
            if any(_is_same_order(source, other) for other in skipped)
            if _has_own_seed(source) or self._is_seeded_globally(source)
        ]

    def spare(self, hazard: Hazard) -> Hazard:
        """`hazard`, whose cure edits its own source, without a cure that would change a split."""
        is_order = any(order.call is hazard.source.call for order in self._orders)
        return hazard._replace(cure=(), is_needed=True) if is_order else hazard

    def spare_all(self, hazard: Hazard) -> Hazard:
        """The same for a cure that sets a global seed, which reaches every split."""
        return hazard._replace(cure=(), is_needed=True) if self._orders else hazard

    @property
    def need_the_default_seed(self) -> bool:
        """Whether any other global seed would change a split that an op's own seed fixes."""
        return any(map(_has_own_seed, self._orders))

    def hazards(self) -> Iterator[Hazard]:
        """Graphs that split alike need one seed, with which their other ops draw alike too."""
        calls = [
            order.call
            for order in self._orders
            if not (self._is_seeded_globally(order) or is_in_an_estimator(order.call))
        ]
        graphs = {((graph_of(call) or [None])[0], self._seeds.last_reset(call)) for call in calls}
        if len(graphs) > 1 or any(self._seeds.is_graph_made_in(c, repetition(c)) for c in calls):
            for source in self._program.derive(find_sources):
                if not source.seed and "tensorflow" in self._seeds.generators(source.draws):
                    effect = "draws the same numbers in every graph that splits the data alike"
                    yield Hazard(source, ("tensorflow",), effect, may_be_meant=True, is_needed=True)

    def _is_seeded_globally(self, source: Source) -> bool:
        names = self._seeds.generators(source.draws)
        return any(is_in_force(s) for n in names for s in self._seeds.reaching(n, source.moment))


def _is_same_order(first: Source, second: Source) -> bool:
    """The held-out part may build its pipeline anew, on the same line or with the same seed."""
    is_seeded_alike = first.seed and second.seed and alike(first.seed, second.seed)
    return first.call.node is second.call.node or bool(is_seeded_alike)


def _has_own_seed(source: Source) -> bool:
    return source.seed is not None and not dump_guard.holds(source.seed)


def is_paired(program: Program, source: Source) -> bool:
    """Whether the same op is given the same seed elsewhere, to treat a mask like its image."""
    op, seed = source.call, source.seed
    return seed is not None and any(
        other.call.node is not op.node or not is_same_call(other.call, op)
        for other in program.derive(find_sources)
        if other.call is not op and other.call.api == op.api and together(other.call, op)
        if other.seed and alike(other.seed, seed)
    )


def is_same_call(first: Call, second: Call) -> bool:
    """Whether two visits come from calls with the same input, and not an image and its mask."""
    pairs = zip(paths.callers(first), paths.callers(second), strict=False)
    parted = [(a, b) for a, b in pairs if a.frame is not b.frame][:1]
    return graph_of(first) == graph_of(second) and any(
        len(arguments_of(a)) == len(arguments_of(b))
        and all(map(alike, arguments_of(a), arguments_of(b)))
        for a, b in parted
    )
