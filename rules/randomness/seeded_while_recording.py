import ast
from collections.abc import Iterator

from porter.analysis import dump_guard
from porter.analysis.api_tables import rows
from porter.analysis.program import Program
from porter.analysis.randomness.generators import seed_calls
from porter.analysis.randomness.launches import is_unseeded_copy
from porter.analysis.randomness.sources import find_sources
from porter.analysis.trace import Call
from porter.lint.editing import at
from porter.lint.rule import Diagnostic, ProgramRule
from porter.seeding.constant_seeds import every_hazard
from porter.seeding.variety import Variety

_EXAMPLE = """
    import os
    import random
    import keras

    if "PORTER_DUMP_DIR" in os.environ:
        random.seed(1234)

    folder = %s
    model = keras.models.load_model("start.keras")
    model.fit(x, y, callbacks=[keras.callbacks.TensorBoard(folder)])
    """
_ONLY = "is repeatable only while porter records"


class SeededWhileRecording(ProgramRule):
    """A line is seeded only while porter records, because a seed would take its variety away.

    `porter fix` puts a seed under `if "PORTER_DUMP_DIR" in os.environ` where it knows no way to
    have both runs that repeat and epochs, ranks or launches that differ. Ordinary runs then train
    as they did before, and `porter verify` still works.

    To have every run repeat, remove the cause and then the `if`. For instance, read the dataset
    through one iterator with `repeat()`, or pass the folder and the learning rate in as flags.
    """

    code = "RND028"
    name = "seeded-while-recording"
    severity = "warning"
    why = "Ordinary runs do not repeat, and a recorded run has less variety than an ordinary one."
    source = "Observed on TensorFlow 1.15, 2.15 and 2.22, and on MindSpore 2.10."
    bad = (_EXAMPLE % '"runs/%d" % random.randrange(10**6)',)
    good = (_EXAMPLE % 'os.environ["RUN_FOLDER"]',)

    def check(self, program: Program) -> Iterator[Diagnostic]:
        if not any("PORTER_DUMP_DIR" in script.text for script in program.scripts):
            return
        variety = program.derive(Variety, self.options)
        messages: dict[ast.AST, tuple[Call, str]] = {}
        for hazard in every_hazard(variety):
            source = hazard.source
            seedings = [seeding for seeding in variety.seedings(hazard) if seeding.is_real]
            is_recorded = bool(seedings) and all(seeding.is_recorded for seeding in seedings)
            if not hazard.cure and (dump_guard.holds(source.seed) if source.seed else is_recorded):
                message = f"{source.call.label} {_ONLY}: with a seed, it {hazard.effect}"
                messages.setdefault(source.call.node, (source.call, message))
        for call in _with_recorded_arguments(program, has_cause=bool(messages)):
            messages.setdefault(call.node, (call, f"{call.label} {_ONLY}"))
        for call, message in messages.values():
            yield Diagnostic(at(call), message, summed=call.script is not program.script)


def _with_recorded_arguments(program: Program, has_cause: bool) -> Iterator[Call]:
    """A global seed is named only if no line is that explains it."""
    sources = [source.call for source in find_sources(program)]
    yield from filter(is_unseeded_copy, sources)
    known = [rows("private-generators"), rows("unordered"), *([] if has_cause else [seed_calls()])]
    calls = [*sources, *(call for table in known for call, _ in program.match(table))]
    yield from (c for c in calls if any(map(dump_guard.holds, (*c.args, *c.kwargs.values()))))
