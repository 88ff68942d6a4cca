from collections.abc import Iterator

from porter.ascend.offload.edits import add_hook, add_options, all_of, name_train_op, pass_size
from porter.ascend.offload.recipes import DATA_OFFLOAD, OP_NAME, Recipe
from porter.ascend.options import LOOP_SIZE
from porter.ascend.packages import is_ported
from porter.lint.editing import at
from porter.lint.rule import Diagnostic
from porter.rewrite.edits import Edit
from porter.rules.offload._examples import ESTIMATOR, NPU_ESTIMATOR
from porter.rules.offload._rule import OffloadRule


class NoOffload(OffloadRule):
    """An Estimator is trained with no iteration offload at all.

    This is a warning until the program imports the adapter. To run one step for each call on
    purpose, set `iterations_per_loop` to 1. TPUConfig's setting of that name is not Ascend's.
    """

    code = "OFF001"
    name = "no-offload"
    severity = "warning"
    fix_safety = (
        "The fix adds the whole recipe. It is safe in a ported program when N is given with "
        "`--iterations-per-loop`, and otherwise unsafe, with N = 10: hooks then run every N steps. "
        "A program that is not ported keeps running where the adapter is not installed."
    )
    bad = (
        ESTIMATOR.without("parameter_map", OP_NAME).but("hooks=[SetIterationsVarHook(10)], "),
        NPU_ESTIMATOR.but("iterations_per_loop=10"),
    )

    def applies(self, recipe: Recipe) -> bool:
        is_hidden = any(config.is_open for config in recipe.npu_configs)
        is_seen = recipe.npu_configs if recipe.kind == "npu-estimator" else recipe.is_session_known
        is_untouched = not (recipe.is_begun or recipe.is_misplaced or is_hidden)
        return recipe.is_estimator and bool(is_seen) and is_untouched

    def check_recipe(self, recipe: Recipe) -> Iterator[Diagnostic]:
        yield Diagnostic(
            at(recipe.call),
            f"{recipe.call.label} runs one step for each call: iteration offload is not set up",
            self.completion(recipe, "Set up iteration offload", self._edits(recipe)),
            "error" if is_ported(recipe.program) else "warning",
        )

    def _edits(self, recipe: Recipe) -> list[Edit] | None:
        if recipe.kind == "npu-estimator":
            return pass_size(recipe, recipe.npu_configs, self.options)
        keys = [key for key in (DATA_OFFLOAD, LOOP_SIZE) if not recipe.option(key)]
        parts = [
            add_options(recipe, keys, self.options),
            add_hook(recipe, self.options),
            *map(name_train_op, recipe.run.specs),
        ]
        return all_of(parts) if recipe.run.specs else None
