from collections.abc import Iterator

from porter.analysis.dataflow import used_values
from porter.analysis.program import Program
from porter.analysis.trace import Call, Callback, Loop
from porter.analysis.values import NOTHING
from porter.ascend.device_log import device_print
from porter.ascend.packages import adapter_name, is_ported
from porter.frameworks.tensorflow.liveness import is_run
from porter.lint.editing import at, before, insert
from porter.lint.rule import Diagnostic, Options, ProgramRule
from porter.rewrite.edits import Code, Fix
from porter.rules.logs._examples import MINIMIZE, PORTED_SESSION, SESSION

_THREAD = """
def ${fresh:print_npu_log}():
    with ${tensorflow.compat.v1.Session}(graph=${tensorflow.compat.v1.Graph}()) as log_session:
        line = %s(
            "_npu_log", output_types=[${tensorflow.compat.v1.string}], output_shapes=[()]
        )
        print_line = ${tensorflow.print}(line, output_stream=${sys.stderr})
        try:
            while True:
                log_session.run(print_line)
        except ${tensorflow.compat.v1.errors.OpError}:
            pass  # The device has closed the channel.

${threading.Thread}(target=${fresh:print_npu_log}, daemon=True).start()
"""
_PRINTING = f"with tf.control_dependencies([tf.print(loss)]):\n    {MINIMIZE}"
_DEQUEUE = """
import threading

def dequeue():
    with tf.Graph().as_default(), tf.Session() as sess:
        show = tf.print(npu_ops.outfeed_dequeue_op("_npu_log", [tf.string], [()]))
        while True:
            sess.run(show)

thread = threading.Thread(target=dequeue, daemon=True)
"""


class MissingLogDequeue(ProgramRule):
    """A ported program prints through `sess.run`, and no thread reads the `_npu_log` channel."""

    code = "LOG003"
    name = "missing-log-dequeue"
    severity = "warning"
    why = "What the device prints stays in its buffer until the host dequeues it."
    fix_safety = (
        "Unsafe: it starts a thread with a session of its own. The thread is a daemon, so it "
        "cannot keep the process from ending, and the last lines may be lost at exit."
    )
    source = (
        "Huawei's page on log and summary operators, and the adapter's NPULogOutfeedSessionHook."
    )
    bad = (PORTED_SESSION % _PRINTING, PORTED_SESSION % (_PRINTING + _DEQUEUE))
    good = (PORTED_SESSION % f"{_PRINTING}{_DEQUEUE}thread.start()", SESSION % _PRINTING)

    def check(self, program: Program) -> Iterator[Diagnostic]:
        if not is_ported(program) or program.calls("*.NPULogOutfeedSessionHook"):
            return
        printing = _first_printing_run(program)
        if not printing:
            return
        dequeues = list(filter(_reads_the_log, program.calls("*.outfeed_dequeue_op")))
        threads = [_idle_thread(program, dequeue) for dequeue in dequeues]
        op, run = printing
        if not dequeues:
            message = f"{op.label} runs on the device, and no thread dequeues `_npu_log`"
            yield Diagnostic(at(op), message, _fix(program, self.options, run))
        elif all(threads) and (thread := threads[0]):
            yield Diagnostic(at(thread), "The thread that dequeues `_npu_log` is never started")


def _first_printing_run(program: Program) -> tuple[Call, Call] | None:
    runs = filter(is_run, program.of(Call))
    return next(((op, run) for run in runs if (op := device_print(program, run))), None)


def _reads_the_log(dequeue: Call) -> bool:
    channel = dequeue.argument("channel_name", 0)
    return channel is None or channel.default in ("_npu_log", NOTHING)


def _idle_thread(program: Program, dequeue: Call) -> Call | None:
    """The thread that would run `dequeue`, if nothing is ever done with it."""
    for callback in dequeue.within(Callback):
        thread = callback.by
        if isinstance(thread, Call) and thread.api == "threading.Thread":
            return None if thread in used_values(program) else thread
    return None


def _fix(program: Program, options: Options, run: Call) -> Fix:
    outermost = [run, *run.within(Loop)][-1]
    dequeue = adapter_name(program, options, outermost, "estimator.npu_ops.outfeed_dequeue_op")
    edit = insert(before(outermost), Code(_THREAD % dequeue.template), paragraph=True)
    return Fix("Start a thread that prints the device's log", (*dequeue.edits, edit), safe=False)
