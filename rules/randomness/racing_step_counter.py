import ast
from collections.abc import Iterator

from porter.analysis.dataflow import ancestors
from porter.analysis.program import Program
from porter.analysis.trace import Call
from porter.analysis.values import Computed, Sequence, Value, leaves
from porter.frameworks.tensorflow.control_dependencies import wait_for
from porter.frameworks.tensorflow.training import is_global_step
from porter.lint.editing import at
from porter.lint.rule import Diagnostic, ProgramRule
from porter.rewrite.edits import Fix

_EXAMPLE = """
import tensorflow.compat.v1 as tf

step = tf.train.get_or_create_global_step()
rate = tf.train.polynomial_decay(0.1, step, 1000)
update = tf.train.GradientDescentOptimizer(rate).minimize(loss)
%s
tf.Session().run(train_op)
"""


class RacingStepCounter(ProgramRule):
    """The global step is advanced while the update may still be reading it.

    `tf.group` runs its ops in any order, so a learning rate that depends on the step is now and
    then that of the next step. Scripts derived from BERT do this.
    """

    code = "RND017"
    name = "racing-step-counter"
    why = "Two seeded runs usually agree and sometimes do not, most often on a busy machine."
    fix_safety = "Safe: the step is advanced after the update, as the optimizers themselves do it."
    source = "Observed on TensorFlow 1.15, in bert-tensorflow 1.0.4 and in isolation."
    bad = (_EXAMPLE % "train_op = tf.group(update, [step.assign(step + 1)])",)
    good = (
        _EXAMPLE % "with tf.control_dependencies([update]):\n    train_op = step.assign_add(1)",
    )

    def check(self, program: Program) -> Iterator[Diagnostic]:
        for group in program.calls("tensorflow.group"):
            grouped = _grouped(group)
            members = leaves(*grouped)
            for increment in (m for m in members if isinstance(m, Call) and _advances_step(m)):
                waits_for = set(ancestors([increment]))
                readers = [
                    arg
                    for arg in grouped
                    if waits_for.isdisjoint(leaves(arg))
                    and any(map(is_global_step, ancestors([arg])))
                ]
                if readers:
                    message = f"{increment.label} advances the step while the update may read it"
                    yield Diagnostic(at(increment), message, _fix(increment, readers[0]))


def _grouped(group: Call) -> list[Value]:
    """The arguments, and the items of a list that `*` spread."""
    spread = (value for value in group.inputs if group.is_open and type(value) is Computed)
    return [*group.args, *(item for value in spread for item in value.inputs)]


def _advances_step(call: Call) -> bool:
    variable = call.receiver or call.argument("ref", 0)
    options = variable.options if variable else ()
    return call.name in ("assign", "assign_add") and any(map(is_global_step, options))


def _fix(increment: Call, update: Value) -> Fix | None:
    name = increment.spell(update)
    is_simple = isinstance(increment.statement, ast.Assign | ast.Return)
    if not name or not is_simple or any(isinstance(o, Sequence) for o in update.options):
        return None
    return Fix("Advance the step after the update", (wait_for(increment, f"[{name}]"),))
