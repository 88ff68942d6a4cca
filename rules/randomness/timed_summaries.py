from collections.abc import Iterator

from porter.analysis.api_tables import rows, section
from porter.analysis.dataflow import ancestors
from porter.analysis.paths import together
from porter.analysis.program import Program
from porter.analysis.randomness.sources import is_off
from porter.analysis.trace import Call
from porter.analysis.values import Value
from porter.lint.editing import at, line_of
from porter.lint.rule import Diagnostic, ProgramRule
from porter.rewrite.edits import Code
from porter.rules.randomness._edits import set_arguments

_EXAMPLE = """
import tensorflow as tf
import tensorflow.contrib.slim as slim

batch = tf.data.TFRecordDataset("shard").map(parse).make_one_shot_iterator().get_next()
loss = tf.reduce_mean(slim.fully_connected(batch, 1))
tf.summary.scalar("loss", loss)
train_op = slim.learning.create_train_op(loss, tf.train.AdamOptimizer())
slim.learning.train(train_op, "log"%s)
"""


class TimedSummaries(ProgramRule):
    """A thread computes summaries by the clock, and takes a training batch each time.

    `tf.train.Supervisor` starts that thread, and so does `slim.learning.train`. A summary of the
    loss needs a batch, which training then never sees. `MonitoredTrainingSession` and Estimators
    fetch their summaries together with the train op, and are not affected.
    """

    code = "RND025"
    name = "timed-summaries"
    why = "Which batch is lost depends on the machine's speed, so the inputs differ from there on."
    source = "Observed on TensorFlow 1.15."
    fix_safety = "Unsafe: the thread is switched off, so no summaries are written."
    bad = (_EXAMPLE % "",)
    good = (_EXAMPLE % ", save_summaries_secs=0",)

    def check(self, program: Program) -> Iterator[Diagnostic]:
        for call, row in program.match(rows("summary-threads")):
            if _has_thread(call, row) and (summary := _summary_of_a_batch(program, call)):
                what = f"{summary.label} {line_of(summary, call)}"
                message = f"{call.label} runs {what} by the clock, on a batch taken from training"
                fix = set_arguments("Switch the summaries off", call, {row["interval"]: Code("0")})
                yield Diagnostic(at(call), message, fix)


def _has_thread(call: Call, row: dict[str, str]) -> bool:
    folder = call.argument(row["folder"])
    switches = (folder, call.argument(row["interval"]), call.argument(row["summaries"]))
    return folder is not None and not any(switch and is_off(switch) for switch in switches)


def _summary_of_a_batch(program: Program, thread: Call) -> Call | None:
    steps = (set(ancestors([training.call])) for training in program.training)
    used = next((step for step in steps if thread in step), set())
    batches = used.intersection(program.calls(section("batches")))
    for summary in program.calls(section("summary-ops")) if batches else ():
        is_merged = summary.index < thread.index and together(summary, thread)
        if is_merged and not batches.isdisjoint(ancestors([summary], stop=_is_size_of_a_queue)):
            return summary
    return None


def _is_size_of_a_queue(value: Value) -> bool:
    return isinstance(value, Call) and value.name == "size" and not value.args
