import ast
import re
from collections.abc import Iterator

from porter.analysis.program import Program
from porter.analysis.sets import Walk, find_walks, is_set, twins
from porter.lint.editing import at
from porter.lint.rule import Diagnostic, ProgramRule
from porter.rewrite.edits import Fix
from porter.rules.randomness._edits import sort

_ANY_ELEMENT = "lambda item: (${builtins.len}(${builtins.repr}(item)), ${builtins.repr}(item))"
_EXAMPLE = """
import keras

words = open("corpus.txt").read().split()
ids = {word: i for i, word in enumerate(%s)}
keras.models.load_model("start.keras").fit([ids[word] for word in words], y)
"""


class SetOrder(ProgramRule):
    """The order of a set reaches the training data or the model.

    Python hashes strings differently in each process, so word ids or labels numbered from a set
    change from run to run, whatever the seeds. Sets known to hold only numbers are not reported.
    """

    code = "RND010"
    name = "set-order"
    why = "Ids and labels differ in each process, so the NPU run and its reference see other data."
    source = "Python's documentation of `object.__hash__`; observed on Python 3.7 and 3.11."
    fix_safety = (
        "Safe: every walk over the set is sorted. Unless its elements are known to be strings, "
        "they are sorted by the length and text of their `repr`, which cannot raise and keeps "
        "class numbers ascending. Unsafe where the same code may also walk a list. Layers and "
        "other objects have no lasting order, and get no fix."
    )
    bad = (
        _EXAMPLE % "set(words)",
        """
        import keras
        import pandas as pd

        table = pd.read_csv("train.csv")
        classes = list(set(table["label"]))
        keras.models.load_model("start.keras").fit(x, [classes.index(c) for c in table["label"]])
        """,
    )
    good = (_EXAMPLE % "sorted(set(words))",)

    def check(self, program: Program) -> Iterator[Diagnostic]:
        for walk in program.derive(find_walks):
            unless = "" if walk.holds <= {"text", "object"} else " unless it holds only numbers"
            message = f"The order of this set reaches training, and differs in each run{unless}"
            yield Diagnostic(at(walk.site, walk.node), message, _fix(program, walk))


def _fix(program: Program, walk: Walk) -> Fix | None:
    if walk.node is None or "object" in walk.holds:
        return None
    key = None if walk.holds == {"text"} else _ANY_ELEMENT
    walks = [walk, *twins(program, walk)]
    edits = tuple(sort(each.site, each.node, key) for each in walks if each.node)
    is_safe = len(edits) == len(walks) and not any(_may_be_a_list(program, w) for w in walks)
    return Fix("Sort the set", edits, safe=is_safe)


def _may_be_a_list(program: Program, walk: Walk) -> bool:
    """Whether another path, or another caller, may bring something that has an order to keep."""
    if not isinstance(walk.node, ast.Name):
        return isinstance(walk.node, ast.IfExp | ast.BoolOp)
    name, function = walk.node.id, walk.site.frame.function
    holder = walk.site.frame.holder(name)
    options = holder.names[name].options if holder else ()
    if any(map(is_set, options)) and not all(is_set(o) or o.default is None for o in options):
        return True
    if not (function and name in (a.arg for a in function.node.args.args)):
        return False
    mention = re.compile(rf"\b{getattr(function.node, 'name', 'lambda')}\b")
    return sum(len(mention.findall(script.text)) for script in program.scripts) > 2
