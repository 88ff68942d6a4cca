from collections.abc import Iterator

from porter.gxnpuc.config import Config
from porter.gxnpuc.words import hint, in_another_case, listed, without_index
from porter.lint.rule import Diagnostic
from porter.rules.gxnpuc import _examples
from porter.rules.gxnpuc._rule import ConfigRule


class UnlistedName(ConfigRule):
    """A setting refers to an input or an output that the config does not list."""

    code = "GX014"
    name = "unlisted-name"
    why = "The output stays float32 without a word, so code that reads float16 gets noise."
    fix_safety = "Safe: it corrects letter case only."
    bad = (
        _examples.config(new="FP16_OUT_OPS: [reslut]\n"),
        _examples.config(new="FP16_OUT_OPS: [Result]\n"),
        _examples.config(new="INPUT_NCX_TO_NXC: [1]\n"),
    )
    good = (_examples.config(new="FP16_OUT_OPS: [result]\nINPUT_NCX_TO_NXC: [0]\n"),)

    def examine(self, config: Config) -> Iterator[Diagnostic]:
        outputs = [without_index(item.value) for item in config.names("OUTPUT_OPS")]
        inputs = config.value("INPUT_OPS")
        for key, setting in config.settings.items():
            if setting.row.names == "outputs" and outputs:
                yield from _outputs(config, key, outputs)
            elif setting.row.names == "inputs" and inputs and isinstance(inputs, dict):
                for item in setting.item.items:
                    if type(item.value) is int and not 0 <= item.value < len(inputs):
                        remedy = f"count them from 0 to {len(inputs) - 1}"
                        yield config.report(
                            item, f"There is no input {config.quote(item)}; {remedy}"
                        )


def _outputs(config: Config, key: str, outputs: list[str]) -> Iterator[Diagnostic]:
    for item in config.names(key):
        if (name := without_index(item.value)) not in outputs:
            remedy = hint(name, outputs, f"choose from {listed(outputs)}")
            meant = in_another_case(name, outputs)
            # Where the graph sides with this spelling, it is OUTPUT_OPS that gets the fix.
            is_node = config.model and name in config.model.graph.nodes
            fix = config.renamed(item, meant) if meant and not is_node else None
            yield config.report(item, f"`{name}` is in {key} but not in OUTPUT_OPS{remedy}", fix)
