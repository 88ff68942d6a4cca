from collections.abc import Iterator

from porter.ascend.offload.edits import add_options, pass_size
from porter.ascend.offload.recipes import Recipe
from porter.ascend.options import LOOP_SIZE, Option
from porter.lint.editing import at
from porter.lint.rule import Diagnostic
from porter.rewrite.edits import Code, Edit, SetArgument
from porter.rules.offload._examples import ESTIMATOR, SESSION
from porter.rules.offload._rule import COMPLETING, OffloadRule


class MissingLoopOption(OffloadRule):
    """Offload was begun, but `iterations_per_loop` does not reach the adapter.

    A session or a plain Estimator reads it from the NpuOptimizer's `parameter_map` in its session
    config. NPUEstimator reads it from `NPURunConfig`.
    """

    code = "OFF002"
    name = "missing-loop-option"
    fix_safety = COMPLETING
    bad = (
        ESTIMATOR.without('"iterations_per_loop"'),
        ESTIMATOR.but("session_config=config"),
        SESSION.without('"iterations_per_loop"'),
    )

    def check_recipe(self, recipe: Recipe) -> Iterator[Diagnostic]:
        stray = next((option for option in recipe.stray_options if option.key == LOOP_SIZE), None)
        site = recipe.size.site if recipe.size else recipe.call
        if recipe.kind == "npu-estimator":
            configs = recipe.npu_configs
            if configs and not any(c.is_open or c.argument(LOOP_SIZE, 0) for c in configs):
                edits = pass_size(recipe, configs, self.options)
                message = f"NPUEstimator takes `{LOOP_SIZE}` from this config, which has none"
                yield Diagnostic(
                    at(configs[0]), message, self.completion(recipe, f"Set `{LOOP_SIZE}`", edits)
                )
        elif recipe.kind == "keras" or recipe.option(LOOP_SIZE):
            return
        elif stray:
            fix = self.completion(recipe, "Pass the config on", _pass_config(recipe, stray))
            message = f"The config with `{LOOP_SIZE}` is never given to the session that trains"
            yield Diagnostic(at(stray.store), message, fix)
        else:
            edits = add_options(recipe, [LOOP_SIZE], self.options)
            message = f"Offload is begun here, but the session's config has no `{LOOP_SIZE}`"
            yield Diagnostic(
                at(site), message, self.completion(recipe, f"Set `{LOOP_SIZE}`", edits)
            )


def _pass_config(recipe: Recipe, stray: Option) -> list[Edit] | None:
    """Hand the config that holds `stray` to the Estimator's RunConfig."""
    if len(recipe.run.configs) != 1 or recipe.kind != "estimator":
        return None
    [config] = recipe.run.configs
    name = config.spell(stray.configs[0])
    if not name or config.is_open or config.argument("session_config", 5):
        return None
    return [SetArgument(at(config), "session_config", Code("${0}", (name,)))]
