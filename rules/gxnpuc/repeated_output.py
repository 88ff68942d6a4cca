from collections.abc import Iterator

from porter.gxnpuc.config import Config
from porter.lint.rule import Diagnostic
from porter.rules.gxnpuc import _examples
from porter.rules.gxnpuc._rule import ConfigRule


class RepeatedOutput(ConfigRule):
    """OUTPUT_OPS lists a node twice."""

    code = "GX013"
    name = "repeated-output"
    why = "gxnpuc accepts it, and the output that was meant is not in the model."
    bad = (_examples.config("[result]", "[result, result]"),)
    good = (_examples.config("[result]", "[result, state]"),)

    def examine(self, config: Config) -> Iterator[Diagnostic]:
        seen = set()
        for item in config.names("OUTPUT_OPS"):
            if (name := item.value.removesuffix(":0")) in seen:
                message = f"OUTPUT_OPS lists `{name}` already; remove this, or name another node"
                yield config.report(item, message)
            seen.add(name)
