from collections.abc import Iterator
from math import inf

from porter.gxnpuc.config import Config
from porter.gxnpuc.graph import GraphNode
from porter.gxnpuc.model import Model
from porter.gxnpuc.schema import OPS, limits, ops
from porter.gxnpuc.shape_inference import integers, is_channels_last
from porter.lint.rule import Diagnostic
from porter.rules.gxnpuc import _examples
from porter.rules.gxnpuc._rule import GraphRule

_POOL = """\
node {
  name: "result" op: "MaxPool" input: "input_x"
  attr { key: "ksize" value { list { i: [1, 3, 3, 1] } } }
  attr { key: "strides" value { list { i: [1, %d, %d, 1] } } }
}
node { name: "input_x" op: "Placeholder" }
"""
_POOLS = ("MaxPool", "AvgPool")
_CONVOLUTIONS = ("Conv2D", "DepthwiseConv2dNative")


class OpLimit(GraphRule):
    """An op is one that the core has, but not in this size or layout.

    porter knows the limits on products, convolutions, pools and transposes. gxnpuc has others.
    """

    code = "GX028"
    name = "op-limit"
    why = "gxnpuc stops with an AssertionError."
    bad = ({**_examples.config("784", "6, 6, 1"), "model.pb": _POOL % (2, 2)},)
    good = ({**_examples.config("784", "6, 6, 1"), "model.pb": _POOL % (3, 3)},)

    def compare(self, config: Config, model: Model) -> Iterator[Diagnostic]:
        if config.core is None:
            return
        for node in model.graph.between(model.inputs, model.outputs):
            faults = _faults(node, model, config.core)
            if node.op in ops(config.core) and (fault := next(faults, None)):
                message = f"{config.core} cannot run the {node.op} `{node.name}`: {fault}"
                yield config.report(model.output_after(node) or config.root, message)


def _faults(node: GraphNode, model: Model, core: str) -> Iterator[str]:
    most = limits(core)
    data, result = model.shapes.operand(node, 0), model.shapes.known.get(node.name)
    if node.op in (*_POOLS, *_CONVOLUTIONS) and not is_channels_last(node):
        yield "its channels come first; build the model as NHWC"
    elif node.op == "MatMul" and result and result[0] > (rows := most.get("matmul-rows", inf)):
        yield f"its batch is {result[0]}; keep to {rows}"
    elif node.op in _POOLS and "pool-window" in most:
        window, strides = integers(node, "ksize")[1:3], integers(node, "strides")[1:3]
        if window != strides:
            yield f"its window is {_size(window)} and its stride {_size(strides)}; make them equal"
        elif max(window, default=0) > most["pool-window"]:
            yield f"its window is {_size(window)}; keep to {most['pool-window']} each way"
        elif data and any(n and side % n for side, n in zip(data[1:3], window, strict=False)):
            yield f"its {_size(window)} window does not tile {_size(data[1:3])}; resize either"
    elif node.op == "Transpose" and data and len(set(data)) == len(data) and 1 not in data[-3:]:
        order = model.shapes.values.get(node.inputs[-1], ())
        if "".join(map(str, order)) in OPS["transposes"].get(core, "").split():
            yield f"it orders the axes {list(order)}; swap two groups of axes at a time"
    elif node.op in _CONVOLUTIONS:
        if data and data[0] > (batch := most.get("convolution-batch", inf)):
            yield f"its batch is {data[0]}; keep to {batch}"
        if node.op == "Conv2D" and len(kernel := model.shapes.operand(node, 1) or ()) == 4:
            yield from _kernel_faults(kernel, most)


def _kernel_faults(kernel: tuple[int, ...], most: dict[str, int]) -> Iterator[str]:
    height, width, channels, _ = kernel
    start = f"its kernel is {height}x{width}"
    if max(height, width) > (side := most.get("kernel", inf)):
        yield f"{start}; keep to {side} each way"
    elif channels == 1 and max(height, width) > (side := most.get("one-channel-kernel", inf)):
        yield f"{start} on one channel; keep to {side} each way"
    elif channels == 1 and height * width > (area := most.get("one-channel-area", inf)):
        yield f"{start} on one channel; keep to {area} values"


def _size(sides: tuple[int, ...]) -> str:
    return "x".join(map(str, sides))
