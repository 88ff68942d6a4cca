from __future__ import annotations

from collections.abc import Iterator

from porter.analysis import syntax
from porter.analysis.program import Program
from porter.ascend.adapter import LOOP_SIZE
from porter.lint.editing import at, before, insert
from porter.lint.rule import Diagnostic
from porter.rewrite.edits import Code, Fix
from porter.rules.offload import _parts, _tensorflow_2
from porter.rules.offload._examples import SESSION, TENSORFLOW_2
from porter.rules.offload._recipes import Recipe
from porter.rules.offload._rule import COMPLETING, OffloadRule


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
            edits = _parts.add_loop_call(recipe, self.options)
            yield Diagnostic(
                at(recipe.call),
                f"`{LOOP_SIZE}` is set, but `set_iteration_per_loop` is never called",
                self.completion(recipe, "Run N steps for each call", edits),
            )

    def check_tensorflow_2(self, program: Program) -> Iterator[Diagnostic]:
        loops = _tensorflow_2.device_loops(program)
        for loop in (loop for loop in loops if loop.trips and loop.trips.default != 1):
            if not _tensorflow_2.size_for(program, loop.call):
                message = (
                    "The function loops over steps, but `set_npu_loop_size` is not called first"
                )
                fix = None if _tensorflow_2.host_calls(program, loop) else _set_size(loop)
                yield Diagnostic(at(loop.call), message, fix, "warning")
        for size in _tensorflow_2.environment_sizes(program):
            if _tensorflow_2.is_too_late(program, size):
                yield Diagnostic(
                    at(size.site), f"{size.part} is read when npu_device is imported, before this"
                )
        if not loops and all(training.style == "tape" for training in program.training):
            for size in (size for size in _tensorflow_2.loop_sizes(program) if size.number != 1):
                message = f"{size.part} is set, but no `tf.function` loops over the training steps"
                yield Diagnostic(at(size.site), message)


def _set_size(loop: _tensorflow_2.DeviceLoop) -> Fix | None:
    trips = _tensorflow_2.trips_text(loop)
    if not trips or not syntax.is_always_evaluated(loop.call.node, loop.call.statement):
        return None
    code = Code("${npu_device.set_npu_loop_size}(${0})", (trips,))
    return Fix("Tell the NPU the trip count", (insert(before(loop.call), code),))
