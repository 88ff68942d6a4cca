from collections.abc import Iterator
from itertools import combinations

from porter.analysis.api_tables import section
from porter.analysis.dataflow import ancestors
from porter.analysis.program import Program
from porter.analysis.randomness.sources import find_sources
from porter.analysis.trace import Call
from porter.analysis.values import Sequence, Value
from porter.frameworks.tensorflow.standalone_keras import racing_optimizers
from porter.frameworks.tensorflow.training import fetches, is_global_step, updates
from porter.lint.editing import at
from porter.lint.rule import Diagnostic, ProgramRule

_JOINT = "applies two updates at once, so one may read weights that the other has changed"
_OLD_KERAS = "Up to Keras 2.3, this optimizer advances its step counter while it reads it"
_EXAMPLE = """
import tensorflow.compat.v1 as tf

score = tf.layers.dense(tf.layers.dense(noise, 8, name="forger"), 1, name="judge")
forge = tf.train.AdamOptimizer().minimize(-score, var_list=tf.trainable_variables("forger"))
judge = tf.train.AdamOptimizer().minimize(score, var_list=tf.trainable_variables("judge"))
session = tf.Session()
%s
"""


class RacingUpdates(ProgramRule):
    """One step of a session writes variables that other ops of the same step read.

    Two train ops that are fetched together each change weights while the other is taking its
    gradients. And the optimizers of standalone Keras up to 2.3 advance their step counter while
    Adam's correction, or a `decay`, reads it. That is reported when the `framework-version`
    setting, or the script's spellings, show that Keras is so old.
    """

    code = "RND023"
    name = "racing-updates"
    why = "Which op comes first depends on thread timing, so seeded runs end with other weights."
    fix_safety = (
        "There is no fix, and running one op at a time does not help Keras. Give each train op a "
        "`run` of its own; take the model and its optimizer from `tf.keras`."
    )
    source = "Observed on TensorFlow 1.15, alone and with Keras 2.3.1."
    bad = (
        _EXAMPLE % "session.run([forge, judge])",
        """
        import keras

        model = keras.models.load_model("start.h5")
        model.compile(keras.optimizers.SGD(lr=0.1, decay=1e-4), "mse")
        model.fit(x, y)
        """,
    )
    good = (_EXAMPLE % "session.run(forge)\nsession.run(judge)",)

    def check(self, program: Program) -> Iterator[Diagnostic]:
        for call in _joint_updates(program):
            yield Diagnostic(at(call), f"{call.label} {_JOINT}")
        for call in racing_optimizers(program, self.options.framework_version):
            yield Diagnostic(at(call), _OLD_KERAS)


def _joint_updates(program: Program) -> Iterator[Call]:
    yield from program.calls(section("joint-updates"))
    runs = program.training_in("session")
    made = set(updates(program)) if runs else set()
    if len(made) < 2:
        return
    made_weights = (s.moment for s in find_sources(program) if s.kind == "initializer")
    variables = [*made_weights, *program.calls("tensorflow.Variable")]
    weights: set[Value] = {variable for variable in variables if not is_global_step(variable)}
    for run in runs:
        fetched = fetches(run)
        if isinstance(fetched, Sequence) and fetched.exact:
            pairs = combinations(made.intersection(fetched.inputs), 2)
            if any(_disturb_each_other(one, other, weights) for one, other in pairs):
                yield run


def _disturb_each_other(one: Value, other: Value, weights: set[Value]) -> bool:
    """Whether two updates read the same weights, and neither waits for the other."""
    first, second = set(ancestors([one])), set(ancestors([other]))
    return one not in second and other not in first and bool(weights & first & second)
