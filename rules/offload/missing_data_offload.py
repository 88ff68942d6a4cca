from collections.abc import Iterator

from porter.analysis.values import Const
from porter.ascend.offload.edits import add_options
from porter.ascend.offload.recipes import DATA_OFFLOAD, Recipe
from porter.ascend.options import OptionValue
from porter.lint.editing import at
from porter.lint.rule import Diagnostic
from porter.rewrite.edits import Code, Fix, Replace
from porter.rules.offload._examples import ESTIMATOR, NPU_ESTIMATOR, SESSION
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
        settings = []
        if recipe.kind == "npu-estimator":
            settings = [OptionValue.of_argument(c, DATA_OFFLOAD) for c in recipe.npu_configs]
        elif option := recipe.option(DATA_OFFLOAD):
            settings = [OptionValue.of_store(option.store, DATA_OFFLOAD)]
        elif recipe.kind != "keras" and all(o.key != DATA_OFFLOAD for o in recipe.stray_options):
            edits = add_options(recipe, [DATA_OFFLOAD], self.options)
            yield Diagnostic(
                at(recipe.size.site if recipe.size else recipe.call),
                f"Iteration offload needs `{DATA_OFFLOAD}`, which is off unless it is set",
                self.completion(recipe, f"Set `{DATA_OFFLOAD}`", edits),
            )
        for _, site, value, node in filter(None, settings):
            if type(value) is Const and not value.default:
                edit = Replace(at(site, node), Code("True"))
                fix = Fix(f"Turn `{DATA_OFFLOAD}` on", (edit,), safe=False) if node else None
                message = f"Iteration offload needs `{DATA_OFFLOAD}` to be on"
                yield Diagnostic(at(site), message, fix)
