from collections.abc import Iterator

from porter.analysis.api_tables import is_call, section
from porter.analysis.dataflow import ancestors
from porter.analysis.program import Program
from porter.analysis.randomness.sources import is_off
from porter.analysis.trace import Call, With
from porter.analysis.values import Value, leaves
from porter.frameworks.tensorflow.training import is_global_step, updates
from porter.lint.editing import at
from porter.lint.rule import Diagnostic, ProgramRule
from porter.rewrite.edits import Code, Fix, SetArgument

_GATE = "gate_gradients", 5
_EXAMPLE = """
import tensorflow as tf

hidden = tf.layers.dense(x, 64, tf.tanh)
loss = tf.losses.mean_squared_error(y, tf.layers.dense(hidden, 1))
weights = tf.trainable_variables()
gradients = %s
train_op = tf.train.AdamOptimizer().apply_gradients(zip(gradients, weights))
tf.Session().run(train_op)
"""


class UngatedGradients(ProgramRule):
    """A weight may be updated while the gradients of earlier layers are still being taken from it.

    `minimize` and `compute_gradients` prevent this; `tf.gradients` does not unless it is asked.
    It only happens to TensorFlow 1's variables, which are overwritten in place, and not where the
    updates wait for all the gradients, as after `clip_by_global_norm`. A program that calls
    `tf.gradients` in several places is not reported, since a gate holds within one call only.
    """

    code = "RND024"
    name = "ungated-gradients"
    why = "Which op comes first depends on thread timing, so seeded runs end with other weights."
    fix_safety = "Safe: the gradients are gated as an optimizer gates them. No value changes."
    source = "Observed on TensorFlow 1.15 and 2.15."
    bad = (_EXAMPLE % "tf.gradients(loss, weights)",)
    good = (
        _EXAMPLE % "tf.gradients(loss, weights, gate_gradients=True)",
        _EXAMPLE % "tf.clip_by_global_norm(tf.gradients(loss, weights), 1.0)[0]",
    )

    def check(self, program: Program) -> Iterator[Diagnostic]:
        calls = program.calls("tensorflow.gradients")
        if len({call.node for call in calls}) != 1 or program.calls("*.clip_by_global_norm"):
            return
        ungated = list(filter(_is_ungated, calls))
        if not ungated or not _overwrites_variables(program, self.options.framework_version):
            return
        writes = [*updates(program), *program.calls(section("assignments"))]
        applied = set(ancestors((w for w in writes if not _waits(w, ungated)), stop=_is_a_join))
        for call in ungated:
            if call in applied and _has_layers(call):
                edit = SetArgument(at(call), _GATE[0], Code("True"), position=_GATE[1])
                message = f"{call.label} lets a weight change while other gradients still read it"
                fix = Fix("Gate the gradients", (edit,)) if call.is_plain else None
                yield Diagnostic(at(call), message, fix)


def _is_ungated(call: Call) -> bool:
    gate = call.argument(*_GATE)
    return is_off(gate) if gate else not call.is_open


def _overwrites_variables(program: Program, setting: str | None) -> bool:
    asks_for_resources = (
        "use_resource" in call.kwargs or call.name == "enable_resource_variables"
        for call in program.of(Call)
    )
    is_version_1 = (program.version(setting) or (2,)) < (2,)
    is_default = is_version_1 or bool(program.calls(section("old-variables")))
    return is_default and not any(asks_for_resources)


def _waits(write: Call, gradients: list[Call]) -> bool:
    managers = (block.manager for block in write.within(With))
    blocks = [it for it in managers if is_call(it, section("control-blocks"))]
    return bool(blocks) and not set(ancestors(blocks)).isdisjoint(gradients)


def _is_a_join(value: Value) -> bool:
    """Whether a value is only there once all the gradients are, or is not part of this step."""
    return is_call(value, section("gradient-joins"))


def _has_layers(gradients: Call) -> bool:
    """Whether the gradients are of weights, several of which lie on the way to the loss."""
    loss, wanted = gradients.argument("ys", 0), gradients.argument("xs", 1)
    if not loss or not wanted or any(map(_is_a_tensor, leaves(wanted))):
        return False
    made = (it for it in ancestors([loss]) if is_call(it, section("old-weights")))
    return sum(not is_global_step(it) for it in made) > 1


def _is_a_tensor(value: Value) -> bool:
    """As the input is that a gradient penalty differentiates by."""
    sources = ancestors([value], stop=lambda it: is_call(it, section("weight-lists")))
    return any(is_call(it, "tensorflow.*") for it in sources)
