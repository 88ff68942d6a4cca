from collections.abc import Iterator

from porter.gxnpuc.config import Config
from porter.gxnpuc.graph import Graph, GraphNode
from porter.gxnpuc.model import Model
from porter.gxnpuc.schema import OPS
from porter.lint.rule import Diagnostic
from porter.rules.gxnpuc import _examples
from porter.rules.gxnpuc._rule import GraphRule

_PRODUCT = """\
node { name: "input_x" op: "Placeholder" }
node {
  name: "weights" op: "Const"
  attr { key: "value" value { tensor { dtype: DT_FLOAT float_val: %d } } }
}
node { name: "result" op: "MatMul" input: ["input_x", "weights"] }
"""


class ZeroWeights(GraphRule):
    """Weights that are to be compressed are all zero, as in a model frozen before training."""

    code = "GX029"
    name = "zero-weights"
    why = "gxnpuc stops with an OverflowError."
    bad = ({**_examples.config(new="COMPRESS: true\n"), "model.pb": _PRODUCT % 0},)
    good = ({**_examples.config(new="COMPRESS: true\n"), "model.pb": _PRODUCT % 1},)

    def compare(self, config: Config, model: Model) -> Iterator[Diagnostic]:
        compressed = OPS["compressed"].get(config.core, {})
        for node in model.graph.between(model.inputs, model.outputs):
            row = compressed.get(node.op)
            if not row or config.value(row["by"]) is not True:
                continue
            weights = _weights(model.graph, node)
            spared = [*config.names(row["except"]), *config.names("WEIGHT_MIN_MAX")]
            if weights and not any(_is_name_of(item.value, node, weights) for item in spared):
                message = (
                    f"`{weights.name}` is all zeros, which {config.core} cannot compress; "
                    f"freeze a trained checkpoint, or turn {row['by']} off"
                )
                yield config.report(config.settings[row["by"]].key, message)


def _weights(graph: Graph, node: GraphNode) -> GraphNode | None:
    """A layer's weights, if they are one constant of zeros."""
    sources = [other for other in graph.needed((), node.inputs[1:2]) if other.op != "Identity"]
    return sources[0] if len(sources) == 1 and sources[0].is_zero else None


def _is_name_of(name: str, layer: GraphNode, weights: GraphNode) -> bool:
    """Weights that pass through another node go by its name, with a suffix from folding."""
    operand = layer.inputs[1]
    return name == operand if operand == weights.name else name.startswith(f"{operand}/")
