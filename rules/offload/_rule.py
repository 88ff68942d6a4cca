"""What the offload rules share."""

from collections.abc import Iterator
from typing import ClassVar

from porter.analysis.program import Program
from porter.ascend.offload.conflicts import conflicts
from porter.ascend.offload.recipes import Recipe, find_recipes
from porter.ascend.packages import is_ported
from porter.frameworks.tensorflow import TensorFlow
from porter.lint.editing import line_of
from porter.lint.rule import Diagnostic, ProgramRule
from porter.rewrite.edits import Edit, Fix
from porter.rules.offload._examples import ESTIMATOR, NPU_ESTIMATOR, SESSION, TENSORFLOW_2

COMPLETING = (
    "Safe in a ported program: it completes what the author began, with the author's own "
    "expression for N. Unsafe where it has to import the adapter or choose N. There is none while "
    "something rules offload out (OFF011)."
)


class OffloadRule(ProgramRule):
    source = "Huawei's guide to iteration offload, and the adapter's source (hicann/tensorflow)."
    why = "The adapter raises no error: the NPU just waits for the host after every step."
    good: ClassVar = (ESTIMATOR, NPU_ESTIMATOR, SESSION, TENSORFLOW_2)

    def check(self, program: Program) -> Iterator[Diagnostic]:
        if self.options.device != "ascend" or not isinstance(program.framework, TensorFlow):
            return
        for recipe in program.derive(find_recipes):
            if self.applies(recipe):
                yield from (_unless_ruled_out(recipe, r) for r in self.check_recipe(recipe))
        if "npu_device" in program.packages:
            yield from self.check_tensorflow_2(program)

    def applies(self, recipe: Recipe) -> bool:
        return recipe.is_wanted

    def check_recipe(self, recipe: Recipe) -> Iterator[Diagnostic]:
        raise NotImplementedError

    def check_tensorflow_2(self, program: Program) -> Iterator[Diagnostic]:
        return iter(())

    def completion(self, recipe: Recipe, title: str, edits: list[Edit] | None) -> Fix | None:
        is_asked_for = bool(recipe.sizes) or self.options.iterations_per_loop is not None
        is_safe = is_ported(recipe.program) and is_asked_for
        return Fix(title, tuple(edits), is_safe) if edits else None


def _unless_ruled_out(recipe: Recipe, report: Diagnostic) -> Diagnostic:
    """Any part of a recipe may be the last, with which offload and its conflict take effect."""
    conflict = next(conflicts(recipe), None) if report.fix else None
    if conflict is None:
        return report
    site = conflict.site
    file = "" if site.script.path == report.at.path else f" of {site.script.path.name}"
    obstacle = f"There is a conflict {line_of(site, site)}{file}. {conflict.message} with N > 1"
    return report._replace(message=f"{report.message}. {obstacle}", fix=None)
