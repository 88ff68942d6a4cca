from collections.abc import Iterator

from porter.ascend.offload.edits import add_hook, pass_size
from porter.ascend.offload.recipes import Recipe
from porter.lint.editing import at, line_of
from porter.lint.rule import Diagnostic
from porter.rules.offload._examples import ESTIMATOR
from porter.rules.offload._rule import COMPLETING, OffloadRule


class MissingIterationsHook(OffloadRule):
    """A plain Estimator offloads without `SetIterationsVarHook(N)` in its training hooks.

    The hook makes and sets the variables that count the loop. NPUEstimator adds it by itself.
    """

    code = "OFF004"
    name = "missing-iterations-hook"
    fix_safety = COMPLETING
    bad = (
        ESTIMATOR.but("SetIterationsVarHook(10)", "logger"),
        ESTIMATOR.but("SetIterationsVarHook(10)", "SetIterationsVarHook()"),
    )

    def check_recipe(self, recipe: Recipe) -> Iterator[Diagnostic]:
        if recipe.kind == "estimator" and not recipe.hooks and (plan := recipe.run.plan):
            unused = (
                f", as the one {line_of(recipe.all_hooks[0], plan)} is not passed"
                if recipe.all_hooks
                else ""
            )
            fix = self.completion(recipe, "Add the hook", add_hook(recipe, self.options))
            yield Diagnostic(at(plan), f"{plan.label} has no `SetIterationsVarHook`{unused}", fix)
        for hook in recipe.hooks:
            if not (hook.args or hook.kwargs or hook.is_open):
                edits = pass_size(recipe, [hook], self.options)
                fix = self.completion(recipe, "Give the hook N", edits)
                yield Diagnostic(
                    at(hook), f"{hook.label} fails without the number of iterations", fix
                )
