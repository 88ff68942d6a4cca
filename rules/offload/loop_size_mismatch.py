from collections.abc import Iterator

from porter.analysis import paths
from porter.analysis.program import Program
from porter.analysis.trace import Store
from porter.analysis.values import Const
from porter.ascend.offload.device_loops import find_loops
from porter.ascend.offload.edits import size_at
from porter.ascend.offload.recipes import Recipe
from porter.ascend.options import OptionValue
from porter.lint.editing import at, line_of
from porter.lint.rule import Diagnostic
from porter.rewrite.edits import Code, Fix, Replace
from porter.rules.offload._examples import ESTIMATOR, NPU_ESTIMATOR, SESSION, TENSORFLOW_2
from porter.rules.offload._rule import OffloadRule


class LoopSizeMismatch(OffloadRule):
    """The parts of a recipe disagree on N, or N is not a positive integer."""

    code = "OFF009"
    name = "loop-size-mismatch"
    why = "The host and the NPU count different numbers of steps, so the run hangs or stops early."
    fix_safety = "Unsafe: the adapter's own setting is taken for the one that was meant."
    bad = (
        ESTIMATOR.but("Hook(10)", "Hook(20)"),
        SESSION.but("train_op, 10", "train_op, 1"),
        NPU_ESTIMATOR.but("=10)", "=0)"),
        TENSORFLOW_2.but("tf.constant(10)", "tf.constant(50)"),
    )

    def check_recipe(self, recipe: Recipe) -> Iterator[Diagnostic]:
        for size in recipe.sizes:
            if type(size.value) is Const and (size.number or 0) < 1:
                message = f"N must be a positive integer, not {size.value.default!r}"
                yield Diagnostic(size.location, message)
        in_configs = [size for size in recipe.sizes if size.site in recipe.npu_configs]
        in_options = [size for size in recipe.sizes if isinstance(size.site, Store)]
        first = next(iter(in_configs + in_options[-1:]), None)
        if not (first and first.number):
            return
        for size in recipe.sizes:
            is_rival = size.label != first.label and paths.together(size.site, first.site)
            if is_rival and size.number and size.number != first.number:
                other = f"{first.label} {line_of(first.site, size.site)}"
                message = f"{size.label} has N = {size.number}, but {other} has {first.number}"
                yield Diagnostic(size.location, message, self._fix(size, first))

    def check_tensorflow_2(self, program: Program) -> Iterator[Diagnostic]:
        for loop in find_loops(program):
            size, trips = loop.size, loop.trips and loop.trips.default
            if size and size.number and type(trips) is int and trips != size.number:
                setting = f"{size.label} {line_of(size.site, loop.call)}"
                message = f"The loop runs {trips} steps, but {setting} says {size.number}"
                yield Diagnostic(at(loop.call), message)

    def _fix(self, size: OptionValue, first: OptionValue) -> Fix | None:
        text = size_at(size.site, first, self.options)
        if not (text and size.node):
            return None
        edit = Replace(size.location, Code("${0}", (text,)))
        return Fix("Use one N throughout", (edit,), safe=False)
