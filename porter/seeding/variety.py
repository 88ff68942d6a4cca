"""What varies in a program without seeds, and how to keep it varying with them."""

import ast
import re
from collections.abc import Iterable, Iterator
from functools import cached_property

from porter.analysis import paths, syntax
from porter.analysis.dataflow import alike, ancestors
from porter.analysis.paths import together
from porter.analysis.program import Program
from porter.analysis.randomness.launches import Launches, is_unseeded_copy
from porter.analysis.randomness.seeds import Seeding, Seeds
from porter.analysis.randomness.sources import RandomSource, find_sources
from porter.analysis.trace import Call, Site
from porter.analysis.values import NONE, Flag
from porter.lint.rule import Options
from porter.rewrite.edits import Edit
from porter.seeding.hazards import Hazard, Splits
from porter.seeding.processes import shared_by_children

_WRITTEN_BY_FIX = re.compile(r"rand(range|int)\((1, )?2 \*\* 31\)$|^task_seed")
_MOST_GRAPHS = 9


class Variety:
    """A framework may override `restarts`, `is_restarted`, `is_same_call`, `is_spelled_by_fix`."""

    def __init__(self, program: Program, options: Options) -> None:
        self.program = program
        self.default_seed = options.seed
        self.seeds = program.derive(Seeds, program.version(options.framework_version))
        self.splits = Splits(program, self.seeds)

    @cached_property
    def hazards(self) -> list[Hazard]:
        """Where a seed does harm, or would if there were one."""
        children = shared_by_children(self.program, self.seeds, self.default_seed)
        return [*self._launches(), *map(self.splits.spare_all, children), *self.restarts()]

    def restarts(self) -> Iterable[Hazard]:
        """Where the framework starts a seeded stream again."""
        return ()

    def is_restarted(self, site: Site) -> bool:
        """Whether `restarts` accounts for a seed that is set at `site`."""
        return False

    def must_stay_unseeded(self, generators: Iterable[str]) -> bool:
        """Whether a new seed for these generators may apply only while recording.

        Launches that draw their own names or values are meant to differ, in their weights too.
        """
        is_harmful = any(not hazard.cure for hazard in self._harmed_by(set(generators)))
        return is_harmful or bool(self.program.derive(Launches).draws)

    def cures(self, generators: Iterable[str]) -> list[Edit]:
        """The edits that must go with a seed for these generators."""
        harmed = self._harmed_by(set(generators))
        return [edit for hazard in harmed for edit in hazard.cure or hazard.fallback]

    def seedings(self, hazard: Hazard) -> list[Seeding]:
        """The global seeds that do the harm."""
        moment = hazard.source.moment
        return [s for name in hazard.generators for s in self.seeds.reaching(name, moment)]

    def is_paired(self, source: RandomSource) -> bool:
        """Whether the same op is given the same seed elsewhere, to treat a mask like its image."""
        op, seed = source.call, source.seed
        return seed is not None and any(
            other.call.node is not op.node or not self.is_same_call(other.call, op)
            for other in find_sources(self.program)
            if other.call is not op and other.call.api == op.api and together(other.call, op)
            if other.seed and alike(other.seed, seed)
        )

    def is_same_call(self, first: Call, second: Call) -> bool:
        """Whether two visits come from calls with the same input, and not an image and its mask."""
        pairs = zip(paths.callers(first), paths.callers(second), strict=False)
        parted = [
            (a.frame.arguments, b.frame.arguments) for a, b in pairs if a.frame is not b.frame
        ]
        return any(len(a) == len(b) and all(map(alike, a, b)) for a, b in parted[:1])

    def is_porters(self, seeding: Seeding) -> bool:
        """A guess that no author chose a seed, because `fix` writes that value in such a place."""
        site, node = seeding.site, seeding.node
        if isinstance(node, ast.IfExp):
            node = node.body
        while isinstance(node, ast.BinOp):
            node = node.left
        if isinstance(node, ast.Constant) and type(node.value) is int:
            is_authors = (
                isinstance(site, Call) and site.is_bare and not self.is_spelled_by_fix(site)
            )
            return 0 <= node.value - self.default_seed <= _MOST_GRAPHS and not is_authors
        return node is not None and bool(_WRITTEN_BY_FIX.search(ast.unparse(node)))

    def is_spelled_by_fix(self, call: Call) -> bool:
        """Whether a statement that sets a seed is written, and placed, as `fix` does it."""
        is_canonical = call.written == call.api and not isinstance(call.callee_node, ast.Name)
        return follows_the_setup(call) and is_canonical

    def _launches(self) -> Iterator[Hazard]:
        """A seed from a flag is no fault, since each launch can be given its own."""
        draws = self.program.derive(Launches).draws
        for source in find_sources(self.program) if draws else ():
            if source.call in draws and not is_unseeded_copy(source.call):
                given = (s.value or NONE for s in self.seeds.reaching(source.draws[0], source.call))
                is_chosen = any(isinstance(value, Flag | Call) for value in ancestors(given))
                yield Hazard(source, source.draws, draws[source.call], may_be_meant=is_chosen)

    def _harmed_by(self, generators: set[str]) -> Iterator[Hazard]:
        for hazard in self.hazards:
            source = hazard.source
            if source.draws and not source.seed and not generators.isdisjoint(hazard.generators):
                yield hazard


def follows_the_setup(site: Site) -> bool:
    """`fix` seeds all but graphs straight after an import, a mode switch or a call of `init`."""
    block, index = syntax.path(site.script.tree, site.statement)[-1]
    others = [s for s in block[:index] if not (_is_a_seed(s) or syntax.is_text(s))]
    match others[-1:]:
        case []:
            return block is site.script.tree.body
        case [ast.Expr(ast.Call(args=[]))]:
            return True
    return any(map(syntax.is_import, syntax.statements(others[-1:])))


def _is_a_seed(statement: ast.stmt) -> bool:
    call = statement.value if isinstance(statement, ast.Expr) else None
    return isinstance(call, ast.Call) and ast.unparse(call.func).endswith("seed")
