import ast
from collections.abc import Iterator

from porter.analysis import syntax
from porter.analysis.dataflow import makers
from porter.analysis.program import Program
from porter.analysis.trace import Loop
from porter.ascend.offload import device_loops
from porter.ascend.offload.edits import fetched_operation, size_at
from porter.ascend.offload.recipes import Recipe
from porter.ascend.options import LOOP_SIZE
from porter.ascend.packages import adapter_name, if_installed, is_ported
from porter.lint.editing import at, before, insert, text
from porter.lint.rule import Diagnostic, Options
from porter.rewrite.edits import Code, Edit, Fix, Replace
from porter.rules.offload._examples import SESSION, TENSORFLOW_2
from porter.rules.offload._rule import COMPLETING, OffloadRule

_LOOP_CALL = "estimator.npu.util.set_iteration_per_loop"


class MissingLoopCall(OffloadRule):
    """A script with its own training loop does not set the loop up for the NPU.

    With sessions, `set_iteration_per_loop` makes the op to run. With npu_device, the loop stands in
    a `tf.function`, and `set_npu_loop_size` or `NPU_LOOP_SIZE` gives its trip count; since that
    variable may be set outside the script, its absence is only a warning.
    """

    code = "OFF007"
    name = "missing-loop-call"
    fix_safety = (
        f"{COMPLETING} The host's loop is left as it is: each pass of it then trains N steps."
    )
    bad = (
        SESSION.without("set_iteration_per_loop"),
        TENSORFLOW_2.without("set_npu_loop_size"),
        TENSORFLOW_2.without("@tf.function"),
    )

    def check_recipe(self, recipe: Recipe) -> Iterator[Diagnostic]:
        if recipe.kind == "session" and not recipe.loop_calls and not recipe.hooks:
            edits = _add_loop_call(recipe, self.options)
            yield Diagnostic(
                at(recipe.call),
                f"`{LOOP_SIZE}` is set, but `set_iteration_per_loop` is never called",
                self.completion(recipe, "Run N steps for each call", edits),
            )

    def check_tensorflow_2(self, program: Program) -> Iterator[Diagnostic]:
        loops = device_loops.find_loops(program)
        for loop in loops:
            if loop.trips and loop.trips.default != 1 and not loop.size:
                message = (
                    "The function loops over steps, but `set_npu_loop_size` is not called first"
                )
                yield Diagnostic(at(loop.call), message, _set_size(loop), "warning")
        for size in device_loops.environment_sizes(program):
            if device_loops.is_too_late(program, size):
                yield Diagnostic(
                    at(size.site), f"{size.label} is read when npu_device is imported, before this"
                )
        if not loops and all(training.style == "tape" for training in program.training):
            for size in (size for size in device_loops.loop_sizes(program) if size.number != 1):
                message = f"{size.label} is set, but no `tf.function` loops over the training steps"
                yield Diagnostic(at(size.site), message)


def _add_loop_call(recipe: Recipe, options: Options) -> list[Edit] | None:
    """Call `set_iteration_per_loop` before the training loop, and run what it returns."""
    run, node = recipe.call, fetched_operation(recipe)
    loops = [loop for loop in run.within(Loop) if isinstance(loop.node, ast.stmt)]
    func = run.callee_node
    sessions = makers(run.receiver)
    if not (node and loops and isinstance(func, ast.Attribute) and sessions):
        return None
    loop = loops[-1]
    size = size_at(loop, recipe.size, options)
    can_add_ops = all(session.name in ("Session", "InteractiveSession") for session in sessions)
    is_readable = loop.frame is run.frame and all(
        loop.reads_like(run, expression) for expression in (node, func.value)
    )
    if not (size and can_add_ops and is_readable):
        return None
    edits: list[Edit] = [Replace(at(run, node), Code("${fresh:iteration_op}"))]
    assignment = "${fresh:iteration_op} = %s(${0}, ${1}, ${2})"
    if is_ported(recipe.program):
        call = adapter_name(recipe.program, options, loop, _LOOP_CALL)
        edits += call.edits
        template = assignment % call.template
    else:
        otherwise = "${fresh:iteration_op} = ${1}"
        template = if_installed(recipe.program, options, _LOOP_CALL, assignment, otherwise)
    code = Code(template, (text(run, func.value), text(run, node), size))
    return [*edits, insert(before(loop), code)]


def _set_size(loop: device_loops.DeviceLoop) -> Fix | None:
    trips, call = loop.trips, loop.call
    if not trips or loop.host_calls or not syntax.is_always_evaluated(call.node, call.statement):
        return None
    is_number = type(trips.default) is int and not trips.inputs
    if not (written := call.spell(trips) or (is_number and str(trips.default))):
        return None
    code = Code("${npu_device.set_npu_loop_size}(${0})", (written,))
    return Fix("Tell the NPU the trip count", (insert(before(call), code),))
