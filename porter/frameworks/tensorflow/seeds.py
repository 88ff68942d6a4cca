"""TensorFlow has a seed for each graph, and Keras draws from other generators in each version."""

from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import ClassVar

from porter.analysis.api_tables import rows, section
from porter.analysis.framework import Version
from porter.analysis.program import Program, parse_version
from porter.analysis.randomness.seeds import SeedGap, Seeding, Seeds
from porter.analysis.trace import Call, Site, Store
from porter.analysis.values import Value
from porter.frameworks.tensorflow.estimators import seed_arguments
from porter.frameworks.tensorflow.graphs import default_graph, entered_graph, is_estimator_run

_IF_ON_TENSORFLOW = """\
if ${keras.backend.backend}() == "tensorflow":
    import tensorflow as ${fresh:tf}
    ${fresh:tf}.compat.v1.set_random_seed(%s)"""


class GraphSeeds(Seeds):
    reasons: ClassVar = Seeds.reasons | {
        "estimator": "the Estimator that runs {where} has no `tf_random_seed` in its config"
    }

    def __init__(self, program: Program, version: Version | None) -> None:
        super().__init__(program, version)
        self.resets: list[Site] = []
        """Where the default graph loses its seed."""
        for call, row in program.match(rows("resets")):
            if not (version and version >= parse_version(row.get("until", "999"))):
                self.resets.append(call)
                self.note("tensorflow", None, Seeding.at(call, None))
        for store in program.of(Store):
            if store.target.api == "tensorflow.Graph.seed":
                graph = entered_graph(store.target.owner) or default_graph(store)
                self.note("tensorflow", graph, Seeding.at(store, store.value, store.value_node))
        for run in filter(is_estimator_run, program.of(Call)):
            arguments = seed_arguments(run)
            given = [argument.seed for argument in arguments if argument.seed]
            self.values.extend(given)
            if given and len(given) == len(arguments):
                call, spec, _ = arguments[0]
                self.note("tensorflow", run, Seeding(call, given[0], call.argument_node(spec), {}))

    def scope(self, generator: str, site: Site) -> Value | None:
        return default_graph(site) if generator == "tensorflow" else None

    def is_renewed_in(self, generator: str, site: Site, scope: Site | None) -> bool:
        if generator != "tensorflow" or not scope:
            return False
        start = default_graph(site) or self.last_reset(site)
        return isinstance(start, Site) and start.is_inside(scope)

    def generators(self, draws: Iterable[str]) -> list[str]:
        """Keras stands for what it draws from on every version that may run it."""
        return super().generators(g for d in draws for g in (self._keras if d == "keras" else [d]))

    def statement(self, generator: str) -> str:
        if generator == "tensorflow" and "tensorflow" not in self.program.packages:
            return _IF_ON_TENSORFLOW
        return super().statement(generator)

    def settings(self) -> Iterator[tuple[Call, str, str]]:
        for run in self.program.training_in("estimator"):
            yield from ((a.call, a.spec, "tensorflow") for a in seed_arguments(run) if a.seed)

    def gap(self, generator: str, site: Site) -> SeedGap | None:
        gap, run = super().gap(generator, site), self.scope(generator, site)
        if gap and is_estimator_run(run):
            return SeedGap(generator, "estimator", run)
        return gap

    def last_reset(self, site: Site) -> Site | None:
        return next((reset for reset in reversed(self.resets) if reset.index < site.index), None)

    def is_reset_between(self, first: Site, second: Site) -> bool:
        return any(first.index < reset.index < second.index for reset in self.resets)

    def graph_state(self, site: Site) -> tuple[Value | None, Site | None]:
        """What two sites have in common if they draw from one graph's seed."""
        return default_graph(site), self.last_reset(site)

    @cached_property
    def _keras(self) -> list[str]:
        by_version = {parse_version(since): it for since, it in section("keras-generators").items()}
        if self.version:
            return list(by_version[max(v for v in by_version if v <= self.version)].split())
        return " ".join(by_version.values()).split()
