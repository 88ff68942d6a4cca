from __future__ import annotations

from collections.abc import Iterator

from porter.ascend.adapter import LOOP_SIZE
from porter.lint.editing import at
from porter.lint.rule import Diagnostic
from porter.rules.offload import _parts
from porter.rules.offload._examples import ESTIMATOR, SESSION
from porter.rules.offload._recipes import Recipe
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
                edits = _parts.add_to_npu_configs(recipe, self.options)
                message = f"NPUEstimator takes `{LOOP_SIZE}` from this config, which has none"
                yield Diagnostic(
                    at(configs[0]), message, self.completion(recipe, f"Set `{LOOP_SIZE}`", edits)
                )
        elif recipe.kind == "keras" or recipe.option(LOOP_SIZE):
            return
        elif stray:
            fix = self.completion(recipe, "Pass the config on", _parts.pass_config(recipe, stray))
            message = f"The config with `{LOOP_SIZE}` is never given to the session that trains"
            yield Diagnostic(at(stray.store), message, fix)
        else:
            edits = _parts.add_options(recipe, [LOOP_SIZE], self.options)
            message = f"Offload is begun here, but the session's config has no `{LOOP_SIZE}`"
            yield Diagnostic(
                at(site), message, self.completion(recipe, f"Set `{LOOP_SIZE}`", edits)
            )
