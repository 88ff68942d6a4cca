"""What the rules for unseeded sources share: they differ only in the kind of source."""

import ast
from collections.abc import Iterator
from typing import ClassVar

from porter.analysis.program import Program
from porter.analysis.randomness.generators import generators
from porter.analysis.randomness.seeds import SeedGap, Seeds
from porter.analysis.randomness.sources import RandomSource
from porter.lint.editing import at, line_of
from porter.lint.rule import Diagnostic, ProgramRule
from porter.seeding.placement import SeedPlanner

_ACTIONS = {
    "shuffle": ("shuffles", "shuffles by default"),
    "initializer": ("draws initial weights", "draws its initial weights by default"),
    "dropout": ("draws a mask or noise", "draws a mask or noise"),
    "augmentation": ("augments at random", "augments at random"),
    "sampling": ("draws random numbers", "draws random numbers"),
}


class UnseededRule(ProgramRule):
    kind: ClassVar[str]
    fix_safety = (
        "Safe: the missing seeds are inserted where they take effect, as plain calls that run on "
        "every framework version. Only the stream of random numbers changes: where a seed would "
        "make epochs, calls, ranks, processes or launches draw alike, the fix also keeps them "
        "apart, or else the seed applies only while porter records."
    )

    def check(self, program: Program) -> Iterator[Diagnostic]:
        planner = program.derive(SeedPlanner, self.options)
        messages: dict[ast.AST, str] = {}
        for source, gaps in planner.unseeded:
            call = source.call
            if source.kind != self.kind:
                continue
            message = f"{action(source)}, but {_reasons(source, gaps, planner.seeds)}"
            # A line that is reached in many ways is one finding.
            message = messages.setdefault(call.node, message)
            fix, is_imported = planner.fix(source, gaps), call.script is not program.script
            yield Diagnostic(at(call), message, fix, summed=is_imported)


def action(source: RandomSource) -> str:
    if source.is_unseen and source.kind == "sampling":
        return f"{source.call.label} chooses code by name, which may draw random numbers"
    if source.is_unseen:
        return f"{source.call.label} trains a model that is out of porter's sight and may be random"
    return f"{source.call.label} {_ACTIONS[source.kind][source.is_implicit]}"


def _reasons(source: RandomSource, gaps: list[SeedGap], seeds: Seeds) -> str:
    names: dict[tuple[str, str], list[str]] = {}
    for gap in gaps:
        if gap.cause == "lost" and not seeds.of(gap.generator):
            gap = SeedGap(gap.generator, "absent")
        where = line_of(gap.witness, source.call) if gap.witness else ""
        name = generators()[gap.generator].name
        names.setdefault((gap.cause, where), []).append(name)
    return "; ".join(
        seeds.reasons[cause].format(names=_listed(each), where=where)
        for (cause, where), each in names.items()
    )


def _listed(names: list[str]) -> str:
    return " or ".join(filter(None, [", ".join(names[:-1]), names[-1]]))
