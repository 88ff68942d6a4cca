from collections.abc import Iterator

from porter.analysis.program import Program
from porter.analysis.sets import find_walks, hash_seeds
from porter.lint.editing import at, line_of
from porter.lint.rule import Diagnostic, ProgramRule

_EXAMPLE = """
import os
import keras

os.environ["PYTHONHASHSEED"] = "0"
ids = {word: i for i, word in enumerate(%s)}
keras.models.load_model("start.keras").fit([ids[word] for word in words], y)
"""


class LateHashSeed(ProgramRule):
    """`PYTHONHASHSEED` is set by a script that depends on the order of a set.

    Python reads the variable when it starts, so setting it later changes nothing. Setting it in
    the shell works, but Python versions still disagree on the order. Sort the set instead.
    """

    code = "RND011"
    name = "late-hash-seed"
    severity = "warning"
    why = "The line looks like a cure, while each run still numbers its words or labels anew."
    source = "Python's documentation of `PYTHONHASHSEED`; observed on Python 3.7 and 3.11."
    fix_safety = "There is no fix. The finding goes once `set-order` has sorted the sets."
    bad = (_EXAMPLE % "set(words)",)
    good = (_EXAMPLE % "sorted(set(words))", _EXAMPLE % "words")

    def check(self, program: Program) -> Iterator[Diagnostic]:
        for site in hash_seeds(program):
            walks = (w for w in program.derive(find_walks) if w.holds & {"text", "unknown"})
            if walk := next(walks, None):
                yield Diagnostic(
                    at(site),
                    "`PYTHONHASHSEED` is read when Python starts, so setting it here does not "
                    f"fix the order of the set {line_of(walk.site, site)}",
                )
