from collections.abc import Iterator

from porter.gxnpuc.config import Config
from porter.gxnpuc.words import without_index
from porter.lint.rule import Diagnostic
from porter.rules.gxnpuc import _examples
from porter.rules.gxnpuc._rule import ConfigRule


class TensorName(ConfigRule):
    """A config names a tensor, such as `result:0`, where gxnpuc wants the node."""

    code = "GX012"
    name = "tensor-name"
    why = "gxnpuc finds no such op: it stops, or drops the setting without a word."
    fix_safety = "Safe: `:0` is the node's own value. A later result, such as `:1`, has no fix."
    bad = (
        _examples.config("[result]", '["result:0"]'),
        _examples.config("input_x", "input_x:0"),
        _examples.config("[result]", "[halves:1]"),
    )

    def examine(self, config: Config) -> Iterator[Diagnostic]:
        for key, setting in config.settings.items():
            items = config.names(key)
            taken = {item.value for item in items if setting.row.type == "mapping"}
            for item in items:
                if (node := without_index(item.value)) == item.value:
                    continue
                is_first = item.value.endswith(":0")
                remedy = (
                    f"write `{node}`" if is_first else "name it with `tf.identity`, and list that"
                )
                fix = config.renamed(item, node) if is_first and node not in taken else None
                message = f"{config.quote(item)} is a tensor, and {key} takes nodes; {remedy}"
                yield config.report(item, message, fix)
