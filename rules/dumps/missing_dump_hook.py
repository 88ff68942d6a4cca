from collections.abc import Iterator

from porter.analysis import paths
from porter.analysis.program import Program
from porter.analysis.trace import Trace
from porter.ascend import dump_callback
from porter.ascend.dumpers import DUMPERS, adapter_dumps, sets_variable
from porter.lint.editing import at, line_of
from porter.lint.rule import Diagnostic, ProgramRule
from porter.rewrite.edits import Fix
from porter.rules.dumps._targets import undumped_training


class MissingDumpHook(ProgramRule):
    """A program trains with no hook that could dump its tensors.

    There is one finding for each program, in its entry script. `porter record` and `porter verify`
    need no hook; it is for jobs that porter does not start. A script that names the models to dump
    is reported only if it leaves one out.

    A hook of your own satisfies this rule: tfdbg_ascend, the adapter's `DumpConfig` or
    `enable_dump`, precision_tool, `tf_debug` or `TensorDump`. The setting `dump-hooks = "porter"`
    asks for porter's as well.
    """

    code = "DMP001"
    name = "missing-dump-hook"
    why = "Without dumps, a wrong result on the NPU cannot be traced to the op that caused it."
    fix_safety = (
        "Safe: one dormant block is added to the entry script. Unless `PORTER_DUMP_DIR` is set, "
        "nothing is imported and nothing runs."
    )
    source = "Huawei's guide to preparing .npy dumps."
    bad = (
        """
        import keras

        model = keras.Sequential([keras.layers.Dense(1)])
        model.compile("sgd", "mse")
        model.fit(x, y, callbacks=[keras.callbacks.EarlyStopping()])
        """,
        """
        import tensorflow as tf

        train_op = tf.train.AdamOptimizer().minimize(loss)
        with tf.Session() as sess:
            for _ in range(100):
                sess.run(train_op)
        """,
    )
    good = (
        """
        import os

        import keras

        if "PORTER_DUMP_DIR" in os.environ:
            import porter_runtime

            porter_runtime.add_dump_callback()

        model = keras.Sequential([keras.layers.Dense(1)])
        model.compile("sgd", "mse")
        model.fit(x, y)
        """,
    )

    def check(self, program: Program) -> Iterator[Diagnostic]:
        if self.options.dump_hooks == "any" and _has_own_hook(program):
            return
        if not (calls := undumped_training(program)):
            return
        first = calls[0]
        site = [step for step in paths.callers(first) if step.script is program.script][-1]
        subject = first.label if site is first else f"{first.label} {line_of(first, site)}"
        fix = Fix("Insert the dormant dump callback", dump_callback.add(program))
        message = f"{subject} trains with no dump hook"
        yield Diagnostic(at(site), message, fix, causes=tuple(map(at, calls)))


def _has_own_hook(trace: Trace) -> bool:
    """tfdbg_ascend dumps from the moment that it is imported."""
    return bool(
        "tfdbg_ascend" in trace.packages
        or trace.calls(f"{DUMPERS['objects']} {DUMPERS['calls']}")
        or any(adapter_dumps(trace))
        or sets_variable(trace, DUMPERS["variables"])
    )
