from collections.abc import Iterator

from porter.gxnpuc.config import Config
from porter.gxnpuc.model import Model
from porter.gxnpuc.words import listed
from porter.lint.rule import Diagnostic
from porter.rules.gxnpuc import _examples
from porter.rules.gxnpuc._rule import GraphRule


class UnfrozenGraph(GraphRule):
    """The outputs depend on variables, whose values are not in the graph."""

    code = "GX022"
    name = "unfrozen-graph"
    why = "gxnpuc stops with `VariableV2 is not supported!` and a traceback."
    bad = (_examples.with_graph(op="Mul", other="VariableV2"),)
    good = (_examples.with_graph(op="Mul", other="Const"),)

    def compare(self, config: Config, model: Model) -> Iterator[Diagnostic]:
        variables = [f"`{node.name}`" for node in model.compiled if node.is_variable]
        if variables and config.model_setting and model.graph.kind in ("binary", "text"):
            yield config.report(
                config.model_setting.item,
                f"The graph is not frozen: it has no values for {listed(variables)}; "
                "freeze it with its checkpoint, as `porter gxnpuc build --freeze` does",
            )
