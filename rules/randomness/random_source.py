from collections.abc import Iterator

from porter.analysis.api_tables import rows
from porter.analysis.program import Program
from porter.analysis.randomness.sources import find_sources
from porter.lint.editing import at
from porter.lint.rule import Diagnostic, ProgramRule
from porter.rules.randomness._rule import action


class ListedRandomSource(ProgramRule):
    """Lists every source of randomness in a program, seeded or not.

    Huawei's guide asks for all of them to be removed before dumps are compared across devices.
    Imported modules are listed line by line.
    """

    code = "RND020"
    name = "random-source"
    severity = "warning"
    opt_in = True
    why = "A seed repeats a run on one machine, but another device draws other numbers from it."
    source = "Huawei's guide to preparing .npy dumps."
    bad = (
        """
        import keras

        keras.utils.set_random_seed(7)
        keras.Sequential([keras.layers.Dense(1)]).fit(x, y)
        """,
    )
    good = (
        """
        import keras

        keras.models.load_model("start.keras").fit(x, y, shuffle=False)
        """,
    )

    def check(self, program: Program) -> Iterator[Diagnostic]:
        for source in find_sources(program):
            if not source.is_unseen:
                yield Diagnostic(at(source.call), action(source))
        for call, _ in program.match(rows("private-generators")):
            yield Diagnostic(at(call), f"{call.label} makes a random generator")
