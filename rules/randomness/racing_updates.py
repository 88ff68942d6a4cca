from __future__ import annotations

from collections.abc import Iterator
from itertools import combinations

from porter import tables
from porter.analysis.api_tables import is_call, section
from porter.analysis.dataflow import ancestors
from porter.analysis.program import Program
from porter.analysis.randomness.sources import find_sources, is_off
from porter.analysis.trace import Call
from porter.analysis.values import Sequence, Symbol, Value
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
        for call in _old_keras_optimizers(program, self.options.framework_version):
            yield Diagnostic(at(call), _OLD_KERAS)


def _joint_updates(program: Program) -> Iterator[Call]:
    yield from program.calls(section("joint-updates"))
    runs = program.training_in("session")
    made = set(updates(program)) if runs else set()
    if len(made) < 2:
        return
    weights: set[Value] = {s.moment for s in find_sources(program) if s.kind == "initializer"}
    weights.update(program.calls("tensorflow.Variable"))
    weights = {weight for weight in weights if not is_global_step(weight)}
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


def _old_keras_optimizers(program: Program, setting: str | None) -> Iterator[Call]:
    """The `compile` calls of standalone Keras whose optimizer reads the step counter."""
    if "keras" not in program.packages or not _has_old_keras(program, setting):
        return
    for call in program.calls("keras.Model.compile"):
        optimizer = call.argument("optimizer", 0)
        options = optimizer.options if optimizer else ()
        if any(map(_reads_its_step, options)) and not any(map(_is_tf_keras, call.inputs)):
            yield call


def _has_old_keras(program: Program, setting: str | None) -> bool:
    if not setting and program.calls(section("new-keras")):
        return False
    if version := program.version(setting):
        return version < (2,) or (bool(setting) and (2, 0) <= version < (2, 2))
    optimizers = program.calls("keras.optimizers.*")
    return (
        "npu_bridge" in program.packages
        or bool(program.calls(section("old-keras")))
        or any("decay" in optimizer.kwargs for optimizer in optimizers)
    )


def _reads_its_step(optimizer: Value) -> bool:
    always = tables.expand(section("step-readers"))
    if not isinstance(optimizer, Call):
        return str(optimizer.default).lower() in always
    decay = optimizer.kwargs.get("decay")
    reads = optimizer.name.lower() in always or bool(decay and not is_off(decay))
    return reads and is_call(optimizer, "keras.optimizers.*")


def _is_tf_keras(value: Value) -> bool:
    callees = (option.callee for option in value.options if isinstance(option, Call))
    return any(isinstance(c, Symbol) and c.written.startswith("tensorflow.") for c in callees)
