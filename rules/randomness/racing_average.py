import ast
from collections.abc import Iterator

from porter.analysis.api_tables import section
from porter.analysis.dataflow import ancestors
from porter.analysis.paths import always_precedes, together
from porter.analysis.program import Program
from porter.analysis.trace import Call
from porter.analysis.values import Value
from porter.frameworks.tensorflow.control_dependencies import wait_for
from porter.frameworks.tensorflow.training import fetches, updates
from porter.lint.editing import at, line_of
from porter.lint.rule import Diagnostic, ProgramRule
from porter.rewrite.edits import Fix

_EXAMPLE = """
import tensorflow.compat.v1 as tf

update = tf.train.AdamOptimizer().minimize(loss)
averages = tf.train.ExponentialMovingAverage(0.99)
%s
tf.Session().run(tf.group(update, average))
"""
_APPLY = "average = averages.apply(tf.trainable_variables())"


class RacingAverage(ProgramRule):
    """A moving average reads the weights while the same step updates them.

    An op waits only for the control dependencies under which it was made, so grouping it with the
    update afterwards orders nothing. Each weight is then averaged before or after its update.
    """

    code = "RND026"
    name = "racing-average"
    severity = "warning"
    why = "The weights repeat, but their averages, which are saved and evaluated, do not."
    source = "Observed on TensorFlow 1.15."
    fix_safety = (
        "Unsafe: the average then waits for the update, so running it alone trains too. There is "
        "no fix where the average is made before the update: move it."
    )
    bad = (_EXAMPLE % _APPLY,)
    good = (_EXAMPLE % f"with tf.control_dependencies([update]):\n    {_APPLY}",)

    def check(self, program: Program) -> Iterator[Diagnostic]:
        applied = program.calls("tensorflow.train.ExponentialMovingAverage.apply")
        averages = [call for call in applied if _reads_weights(program, call)]
        steps = [set(ancestors([op])) for op in _train_ops(program)] if averages else []
        for average in averages:
            beside = [
                update
                for update in updates(program)
                if together(average, update) and any({average, update} <= step for step in steps)
            ]
            if beside and not any(_are_ordered(average, update) for update in beside):
                what = f"{beside[0].label} {line_of(beside[0], average)}"
                message = f"{average.label} reads the weights while {what} may be changing them"
                yield Diagnostic(at(average), message, _fix(average, beside))


def _reads_weights(program: Program, average: Call) -> bool:
    """Batch normalisation averages its moments, which no update changes."""
    given = average.argument("var_list", 0)
    if given is None:
        return True
    lists = program.calls(section("all-weights"))
    parts = ancestors([given], stop=lambda v: isinstance(v, Call) and v not in lists)
    return any(part in lists for part in parts)


def _train_ops(program: Program) -> Iterator[Value]:
    for call, style in program.training:
        op = fetches(call) if style == "session" else call.argument("train_op", 0)
        if op and style in ("session", "slim"):
            yield op
    for spec in program.calls(section("estimator-specs")):
        if op := spec.argument("train_op", 3):
            yield op


def _are_ordered(one: Call, other: Call) -> bool:
    return one in ancestors([other]) or other in ancestors([one])


def _fix(average: Call, beside: list[Call]) -> Fix | None:
    name = average.spell(beside[0]) if always_precedes(beside[0], average) else None
    is_simple = isinstance(average.statement, ast.Assign | ast.Return | ast.Expr)
    if not name or len(beside) > 1 or not is_simple:
        return None
    return Fix("Average after the update", (wait_for(average, f"[{name}]"),), safe=False)
