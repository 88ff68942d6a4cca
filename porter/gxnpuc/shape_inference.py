"""Following the inputs' dimensions through the common ops. A frozen graph does not store them."""

import math
from collections.abc import Iterable, Mapping, Sequence
from itertools import zip_longest

from porter.gxnpuc.graph import GraphNode
from porter.gxnpuc.schema import OPS

Dimensions = tuple[int, ...]


class _Misfit(Exception):
    """An op cannot take its operands."""


class Shapes:
    def __init__(self, nodes: Iterable[GraphNode], fed: Mapping[str, Dimensions]) -> None:
        self.known = dict(fed)
        self.misfits: list[tuple[GraphNode, str]] = []
        self.values: dict[str, Dimensions] = {}
        for node in nodes:
            try:
                shape = self._result(node)
            except _Misfit as misfit:
                self.misfits.append((node, str(misfit)))
            else:
                if shape is not None:
                    self.known[node.name] = shape

    def operand(self, node: GraphNode, position: int) -> Dimensions | None:
        return self.known.get(node.inputs[position]) if position < len(node.inputs) else None

    def _result(self, node: GraphNode) -> Dimensions | None:
        if node.op == "Const":
            self.values[node.name] = integers(node, "value")
            return None if node.shape is None else tuple(size or 0 for size in node.shape)
        operands = [self.known[name] for name in node.inputs if name in self.known]
        if not operands or len(operands) < len(node.inputs) or not is_channels_last(node):
            return None
        if node.op in OPS.apis("elementwise"):
            return _broadcast(operands)
        match node.op, operands:
            case "MatMul", [(_, _) as left, (_, _) as right]:
                return _product(node, left, right)
            case "Reshape", [data, _] if target := self.values.get(node.inputs[1]):
                return _reshaped(data, target)
            case "Transpose", [data, _] if order := self.values.get(node.inputs[1]):
                return _transposed(data, order)
            case "Conv2D" | "DepthwiseConv2dNative", [(_, _, _, _) as data, (_, _, _, _) as kernel]:
                return _convolved(node, data, kernel)
            case "MaxPool" | "AvgPool", [(_, _, _, channels) as data]:
                return _windowed(node, data, integers(node, "ksize")[1:3], channels)
            case "FusedBatchNorm" | "FusedBatchNormV2" | "FusedBatchNormV3", [data, *_]:
                return data
        return None


def integers(node: GraphNode, attribute: str) -> Dimensions:
    value = node.attributes.get(attribute)
    return value if isinstance(value, tuple) else ()


def is_channels_last(node: GraphNode) -> bool:
    return node.attributes.get("data_format", "NHWC") == "NHWC"


def _broadcast(operands: Sequence[Dimensions]) -> Dimensions:
    axes = [set(sizes) - {1} for sizes in zip_longest(*map(reversed, operands), fillvalue=1)]
    if any(len(sizes) > 1 for sizes in axes):
        raise _Misfit(f"cannot broadcast {' with '.join(str(list(o)) for o in operands)}")
    return tuple(max(sizes, default=1) for sizes in reversed(axes))


def _product(node: GraphNode, left: Dimensions, right: Dimensions) -> Dimensions:
    rows, given = left[::-1] if node.attributes.get("transpose_a") else left
    wanted, columns = right[::-1] if node.attributes.get("transpose_b") else right
    if given != wanted:
        raise _Misfit(f"takes rows of {wanted} values and gets {given}")
    return rows, columns


def _reshaped(data: Dimensions, target: Dimensions) -> Dimensions:
    count, fixed = math.prod(data), math.prod(size for size in target if size != -1)
    if not fixed or count % fixed or (-1 not in target and count != fixed):
        raise _Misfit(f"cannot turn {list(data)} into {list(target)}")
    return tuple(count // fixed if size == -1 else size for size in target)


def _transposed(data: Dimensions, order: Dimensions) -> Dimensions | None:
    if len(order) != len(data):
        raise _Misfit(f"takes {len(order)} dimensions and gets {list(data)}")
    return tuple(data[axis] for axis in order) if set(order) == set(range(len(data))) else None


def _convolved(node: GraphNode, data: Dimensions, kernel: Dimensions) -> Dimensions | None:
    if data[3] != kernel[2]:
        raise _Misfit(f"takes {kernel[2]} channels and gets {data[3]}")
    channels = kernel[3] * (1 if node.op == "Conv2D" else kernel[2])
    is_dilated = set(integers(node, "dilations")) - {1}
    return None if is_dilated else _windowed(node, data, kernel[:2], channels)


def _windowed(
    node: GraphNode, data: Dimensions, window: Dimensions, channels: int
) -> Dimensions | None:
    strides, padding = integers(node, "strides")[1:3], node.attributes.get("padding")
    if not len(strides) == len(window) == 2 or min(strides) < 1 or padding not in ("SAME", "VALID"):
        return None
    sides = [
        math.ceil((side if padding == "SAME" else side - reach + 1) / stride)
        for side, reach, stride in zip(data[1:3], window, strides, strict=True)
    ]
    if min(sides) < 1:
        raise _Misfit(f"has a window of {list(window)}, which does not fit in {list(data)}")
    return data[0], *sides, channels
