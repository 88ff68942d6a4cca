from __future__ import annotations

import ast
from collections.abc import Iterator

from porter.analysis.trace import Site
from porter.analysis.values import Const, Value
from porter.lint.editing import at
from porter.lint.rule import Diagnostic
from porter.rewrite.edits import Code, Fix, Replace
from porter.rules.offload import _parts
from porter.rules.offload._examples import ESTIMATOR, NPU_ESTIMATOR, SESSION
from porter.rules.offload._recipes import DATA_OFFLOAD, Recipe
from porter.rules.offload._rule import COMPLETING, OffloadRule


class MissingDataOffload(OffloadRule):
    """Iteration offload is set up without `enable_data_pre_proc`.

    The NPU has to fetch the batches of its loop itself. The option is on by default in
    `NPURunConfig`, but off in the `parameter_map`.
    """

    code = "OFF003"
    name = "missing-data-offload"
    fix_safety = f"{COMPLETING} Overruling an explicit False is unsafe."
    bad = (
        ESTIMATOR.without(DATA_OFFLOAD),
        SESSION.but(".b = True", ".b = False"),
        NPU_ESTIMATOR.but("=10)", "=10, enable_data_pre_proc=False)"),
    )

    def check_recipe(self, recipe: Recipe) -> Iterator[Diagnostic]:
        settings: list[tuple[Site, Value, ast.expr | None]] = []
        if recipe.kind == "npu-estimator":
            configs = (config for config in recipe.npu_configs if DATA_OFFLOAD in config.kwargs)
            settings += [
                (c, c.kwargs[DATA_OFFLOAD], c.argument_node(DATA_OFFLOAD)) for c in configs
            ]
        elif option := recipe.option(DATA_OFFLOAD):
            settings.append((option.store, option.value, option.store.value_node))
        elif recipe.kind != "keras" and all(o.key != DATA_OFFLOAD for o in recipe.stray_options):
            edits = _parts.add_options(recipe, [DATA_OFFLOAD], self.options)
            yield Diagnostic(
                at(recipe.size.site if recipe.size else recipe.call),
                f"Iteration offload needs `{DATA_OFFLOAD}`, which is off unless it is set",
                self.completion(recipe, f"Set `{DATA_OFFLOAD}`", edits),
            )
        for site, value, node in settings:
            if type(value) is Const and not value.default:
                edit = Replace(at(site, node), Code("True"))
                fix = Fix(f"Turn `{DATA_OFFLOAD}` on", (edit,), safe=False) if node else None
                yield Diagnostic(
                    at(site), f"Iteration offload needs `{DATA_OFFLOAD}` to be on", fix
                )
