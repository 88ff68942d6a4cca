from collections.abc import Iterator

from porter.gxnpuc.config import Config
from porter.gxnpuc.model import Model
from porter.lint.rule import Diagnostic
from porter.rules.gxnpuc import _examples
from porter.rules.gxnpuc._rule import GraphRule


class ShapeMismatch(GraphRule):
    """An input's rank or dimensions do not fit the graph.

    They are compared with the node's own, and then followed through products, convolutions, pools,
    reshapes and elementwise ops.
    """

    code = "GX024"
    name = "shape-mismatch"
    why = "gxnpuc stops at some later op, or compiles for a shape that the model never had."
    bad = (_examples.with_graph("784]", "783]"), _examples.with_graph("784]", "28, 28]"))
    good = (_examples.with_graph("[1, 784]", "[4, 784]"),)

    def compare(self, config: Config, model: Model) -> Iterator[Diagnostic]:
        for name, given in model.fed.items():
            if not model.fits(name):
                own = model.graph.nodes[name].shape or ()
                fitting = [size or 1 for size in own] or [1]
                if len(own) == len(given):
                    fitting = [size or other for size, other in zip(own, given, strict=True)]
                if fitting != list(given):
                    fault = f"`{name}` is {list(own)} in the graph, not {list(given)}"
                    yield config.report(model.inputs[name].item, f"{fault}; write {fitting}")
        for node, misfit in model.shapes.misfits:
            if entry := model.input_before(node):
                fault = f"With these dimensions, the {node.op} `{node.name}` {misfit}"
                yield config.report(entry.item, f"{fault}; give those that the model was made for")
