import ast
from collections.abc import Iterator
from typing import Any

from porter.analysis.api_tables import rows
from porter.analysis.program import Program
from porter.analysis.randomness.races import is_several
from porter.analysis.trace import Call
from porter.analysis.training_flow import TrainingFlow
from porter.analysis.values import Const, Sequence, Value
from porter.lint.editing import at, text
from porter.lint.rule import Diagnostic, ProgramRule
from porter.rewrite.edits import Code, Fix, Replace
from porter.rules.randomness._edits import set_arguments
from porter.seeding.expressions import while_recording

Row = dict[str, Any]
Cure = dict[str, Code]

_NO_SEED = "shuffles with no seed"
_ARGUMENTS = ("x", "y", "batch_size", "num_epochs")
_DATASET = """(
    ${tensorflow.data.Dataset}.from_tensor_slices(rows)
    .shuffle(len(${tensorflow.nest.flatten}(rows)[0]))
    .repeat(%s)
    .batch(%s)
)"""

_EXAMPLE = """
import tensorflow as tf

estimator = tf.estimator.Estimator(model_fn)
estimator.train(tf.estimator.inputs.numpy_input_fn(x, y, %s), steps=10)
%s
"""
_EVALUATE = "estimator.evaluate(tf.estimator.inputs.numpy_input_fn(x, y, shuffle=True))"


class UnseedableShuffle(ProgramRule):
    """A TensorFlow 1 input queue gives an order that no seed decides.

    `numpy_input_fn` and `pandas_input_fn` pass no seed to their shuffle. A queue that several
    threads fill takes samples as they come. A shuffling queue picks among the samples that it
    holds at that moment, so it repeats only with room for just one more than it must keep.
    """

    code = "RND013"
    name = "unseedable-shuffle"
    why = "Batches differ in each run even with every seed set."
    source = "Observed on TensorFlow 1.15."
    fix_safety = (
        "Unsafe: one thread fills the queue, and a shuffling queue's capacity becomes its minimum "
        "plus one, which may slow the input down. A `numpy_input_fn` or `pandas_input_fn` that "
        "shuffles becomes a `tf.data` pipeline, which holds the data in the graph: at most 2 GB."
    )
    bad = (
        _EXAMPLE % ("shuffle=True, num_threads=2", ""),
        """
        import tensorflow as tf

        rows = tf.train.shuffle_batch([row], 32, capacity=2000, min_after_dequeue=1000)
        train_op = tf.train.AdamOptimizer().minimize(tf.layers.dense(rows, 1))
        with tf.train.MonitoredSession() as session:
            session.run(train_op)
        """,
    )
    good = (_EXAMPLE % ("shuffle=False", _EVALUATE),)

    def check(self, program: Program) -> Iterator[Diagnostic]:
        for call, row in program.match(rows("queues")):
            faults = {**_shuffle(call, row), **_threads(call, row)}
            if not (faults and program.derive(TrainingFlow).may_feed_training(call)):
                continue
            cure = {spec: code for each in faults.values() for spec, code in each.items()}
            fix = set_arguments("Give the queue one order", call, cure)
            fix = fix if all(faults.values()) else None
            if _NO_SEED in faults:
                fix = _use_a_dataset(program, call) or fix
            yield Diagnostic(at(call), f"{call.label} {' and '.join(faults)}", fix)


def _use_a_dataset(program: Program, call: Call) -> Fix | None:
    """The same batches from `tf.data`, whose shuffle follows the graph's seed in every epoch."""
    nodes = [call.argument_node(name, position) for position, name in enumerate(_ARGUMENTS)]
    x, y, batch_size, epochs = (node and text(call, node) for node in nodes)
    if not (x and call.is_plain) or "target_column" in call.kwargs:
        return None
    rows = "${builtins.dict}(${0})" if call.name == "pandas_input_fn" else "${0}"
    rows = f"({rows}, ${{1}})" if y and y != "None" else rows
    steps = _DATASET
    if any(use.receiver is call for use in program.calls("*.__call__")):
        steps = f"${{tensorflow.compat.v1.data.make_one_shot_iterator}}({steps}).get_next()"
    parameters, size, count = f"rows={rows}", "${2}", "${3}"
    if not isinstance(nodes[2], ast.Constant | None):
        parameters, size = f"{parameters}, size={size}", "size"
    if not isinstance(nodes[3], ast.Constant | None):
        parameters, count = f"{parameters}, epochs={count}", "epochs"
    template = f"lambda {parameters}: {steps % (count, size)}"
    code = Code(template, (x, y or "None", batch_size or "128", epochs or "1"))
    return Fix("Shuffle with `tf.data`", (Replace(at(call), code),), safe=False)


def _threads(call: Call, row: Row) -> dict[str, Cure]:
    fault = "is filled by several threads in any order"
    if feeders := _setting(call, row, "feeders"):
        is_one = isinstance(feeders, Sequence) and feeders.exact and len(feeders.inputs) == 1
        return {} if is_one else {fault: {}}
    is_threaded = is_several(_setting(call, row, "threads"))
    return {fault: {row["threads"]: Code("1")}} if is_threaded else {}


def _shuffle(call: Call, row: Row) -> dict[str, Cure]:
    switch = _setting(call, row, "shuffle")
    if "shuffle" in row and not (switch and any(option.default for option in switch.options)):
        return {}
    if "capacity" not in row:
        if not switch:
            return {}
        node = call.argument_node(row["shuffle"])
        off = node and while_recording(Code("False", (text(call, node),)), "${0}")
        return {_NO_SEED: {row["shuffle"]: off} if off else {}}
    capacity, least = _setting(call, row, "capacity"), _setting(call, row, "least")
    written = call.argument_node(row["least"])
    number = least.default if least and type(least) is Const else None
    if isinstance(number, int) and capacity and capacity.default == number + 1:
        return {}
    match call.argument_node(row["capacity"]):
        case ast.BinOp(left, ast.Add(), ast.Constant(1)):
            if written and ast.dump(left) == ast.dump(written):
                return {}
    cure = {}
    if written and not isinstance(written, ast.Constant):
        cure[row["capacity"]] = Code("${0} + 1", (text(call, written),))
    elif isinstance(number, int):
        cure[row["capacity"]] = Code(str(number + 1))
    return {"picks among however many samples have arrived": cure}


def _setting(call: Call, row: Row, name: str) -> Value | None:
    default = row.get("defaults", {}).get(name)
    return call.argument(row.get(name, "")) or (Const(int(default)) if default else None)
