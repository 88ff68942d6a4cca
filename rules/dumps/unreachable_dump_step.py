import ast
from collections.abc import Iterator

from porter.analysis.program import Program
from porter.analysis.trace import Branch, Call, Handover, Iteration, Site
from porter.analysis.values import UNKNOWN, Const, Member, Value
from porter.ascend.dumpers import is_about_dumping, tfdbg_calls
from porter.lint.editing import at
from porter.lint.rule import Diagnostic, ProgramRule

_EXAMPLE = """
import tensorflow as tf

class DumpStep(tf.keras.callbacks.Callback):
    def on_batch_begin(self, batch, logs=None):
        if batch == %d:
            start_dumping()

model = tf.keras.Sequential()
model.compile("sgd", "mse", steps_per_execution=3)
model.fit(data, steps_per_epoch=30, callbacks=[DumpStep()])
"""

_BATCH_METHODS = ("on_batch_begin", "on_batch_end", "on_train_batch_begin", "on_train_batch_end")


class UnreachableDumpStep(ProgramRule):
    """A dump waits for a step that never comes.

    Keras counts batches from 0 in each epoch, and with `steps_per_execution` it calls back only
    once for each group of steps. MindSpore's `cur_step_num` counts from 1.
    """

    code = "DMP005"
    name = "unreachable-dump-step"
    why = "The run ends without the dumps that it was started for."
    source = "Observed on TensorFlow 2.15 and 2.22, and MindSpore 2.10."
    bad = (
        _EXAMPLE % 4,
        _EXAMPLE % 30,
        """
        import tensorflow as tf
        import tfdbg_ascend as dbg

        for step in range(5):
            dbg.enable() if step == 5 else dbg.disable()
            with tf.GradientTape() as tape:
                loss = model(x)
            optimizer.apply_gradients(zip(tape.gradient(loss, weights), weights))
        """,
    )
    good = (_EXAMPLE % 3,)

    def check(self, program: Program) -> Iterator[Diagnostic]:
        if not any("dump" in s.text.lower() or "dbg" in s.text for s in program.scripts):
            return
        guards = {
            branch.fork: branch for site in _dumping(program) for branch in site.within(Branch)
        }
        for fork, branch in guards.items():
            match getattr(branch.node, "test", None), fork.test and fork.test.inputs:
                case ast.Compare(ops=[ast.Eq()]) as test, (left, right):
                    counter, step = (right, left) if type(left.default) is int else (left, right)
                    is_known = type(step.default) is int
                    if is_known and (reason := _never(program, branch, counter, step.default)):
                        yield Diagnostic(
                            at(branch, test), f"Step {step.default} never comes: {reason}"
                        )


def _dumping(program: Program) -> Iterator[Site]:
    yield from tfdbg_calls(program, "enable")
    verdicts: dict[ast.AST, bool] = {}
    for event in program.events:
        function = event.frame.function
        if function and function.owner and function.owner.foreign and any(event.within(Handover)):
            cls = function.owner.node
            if cls not in verdicts:
                verdicts[cls] = is_about_dumping(event.script, cls)
            if verdicts[cls]:
                yield event


def _never(program: Program, branch: Branch, counter: Value, step: int) -> str | None:
    if isinstance(counter, Member) and counter.name == "cur_step_num":
        return "`cur_step_num` counts from 1" if step < 1 else None
    if isinstance(counter, Iteration) and isinstance(over := counter.over, Call):
        steps = _known_range(over)
        return None if steps is None or step in steps else f"the loop is over {steps}"
    fit = next((scope.by for scope in branch.within(Handover)), None)
    match branch.frame.function and branch.frame.function.node:
        case ast.FunctionDef(name=method, args=ast.arguments(args=[_, batch, *_])):
            is_batch = method in _BATCH_METHODS and counter is branch.frame.names.get(batch.arg)
            if is_batch and isinstance(fit, Call):
                return _skipped_batch(program, fit, step, method.endswith("end"))
    return None


def _known_range(call: Call) -> range | None:
    bounds = [arg.default for arg in call.args if type(arg) is Const and type(arg.default) is int]
    is_known = 1 <= len(bounds) == len(call.args) <= 3 and 0 not in bounds[2:]
    return range(*bounds) if call.api == "builtins.range" and is_known else None


def _skipped_batch(program: Program, fit: Call, batch: int, is_at_end: bool) -> str | None:
    total = fit.kwargs.get("steps_per_epoch", UNKNOWN).default
    if type(total) is int and batch >= total > 0:
        return f"an epoch has {total} batches, counted from 0"
    earlier = (call for call in program.calls("*.compile") if call.index < fit.index)
    compiles = [call for call in earlier if set(call.receivers) & set(fit.receivers)]
    group = compiles[-1].kwargs.get("steps_per_execution", UNKNOWN).default if compiles else None
    is_last = is_at_end and total == batch + 1
    if type(group) is int and group > 1 and (batch + is_at_end) % group and not is_last:
        seen = ", ".join(str(n * group + (group - 1) * is_at_end) for n in range(3))
        return f"with `steps_per_execution={group}` the callback sees batches {seen} and so on"
    return None
