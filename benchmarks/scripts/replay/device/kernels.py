"""What the device does with TensorFlow's ops, in NumPy."""

from typing import Callable, NamedTuple, Optional

import numpy as np

from . import PRECISION, ROUNDING

PRODUCTS = {
    **dict.fromkeys(["MatMul", "BatchMatMul", "BatchMatMulV2", "BatchMatMulV3", "Einsum"], (0, 1)),
    **dict.fromkeys(["Conv2D", "DepthwiseConv2dNative"], (0, 1)),
    **dict.fromkeys(["Conv2DBackpropInput", "DepthwiseConv2dNativeBackpropInput"], (1, 2)),
    **dict.fromkeys(["Conv2DBackpropFilter", "DepthwiseConv2dNativeBackpropFilter"], (0, 2)),
}
"""Each with the positions of its two factors."""


class Kernel(NamedTuple):
    passes: tuple = ({},)
    """The op runs once for each, with these functions applied to its inputs, by position."""
    finish: Optional[Callable] = None
    """Makes the result from that of each pass. Only for an op with one output."""
    attributes: tuple = ()
    """Names of float attributes, each with a function that changes it."""
    op: Optional[str] = None
    """Another op to run in its place."""


def rounded(x):
    x = np.asarray(x, np.float32)
    if PRECISION == "float16":
        return x.astype(np.float16).astype(np.float32)
    bits = x.view(np.uint32)
    return ((bits + 0x7FFF + (bits >> 16 & 1)) & 0xFFFF0000).astype(np.uint32).view(np.float32)


def _alternate(parity):
    """Keeps every other element along each axis, so that it halves a sum over any of them."""
    return lambda x: rounded(x) * (np.indices(x.shape).sum(0) % 2 == parity)


def _product(op):
    a, b = PRODUCTS[op]
    if ROUNDING == "split":
        passes = tuple({a: _alternate(parity), b: rounded} for parity in (0, 1))
        return Kernel(passes, lambda even, odd: rounded(even) + rounded(odd))
    return Kernel(({a: rounded, b: rounded},), {"casts": rounded, "operands": None}[ROUNDING])


def _then(first, second):
    return (lambda *values: second(first(*values))) if first and second else first or second


def kernel_for(op, fault):
    """How the device computes an op, or None if it does so as the CPU does."""
    wrong = FAULTS[fault][op] if fault else None
    if not ROUNDING or op not in PRODUCTS:
        return wrong
    usual = _product(op)
    if not wrong:
        return usual
    [changes] = wrong.passes
    passes = [{i: _then(changes.get(i), f) for i, f in each.items()} for each in usual.passes]
    return Kernel(tuple(passes), _then(usual.finish, wrong.finish))


def _changed(index, change, flat=False):
    def finish(y):
        y = np.array(y, order="C")
        view = y.reshape(-1) if flat else y
        where = index(view)
        view[where] = change(view[where], y)
        return y

    return finish


def _shifted(image):
    """As if all the padding were on the right."""
    return np.pad(image[:, :, 1:], [(0, 0), (0, 0), (0, 1), (0, 0)], "constant")


def _swapped(x):
    return np.swapaxes(x, -1, -2)


def _erf_as_tanh(argument):
    passes = ({0: argument},)
    return {"Erf": Kernel(passes, op="Tanh"), "Erfc": Kernel(passes, lambda y: 1 - y, op="Tanh")}


def _result(ops, finish):
    return dict.fromkeys(ops, Kernel(finish=finish))


def _operand(ops, position, change):
    return dict.fromkeys(ops, Kernel(({position: change},)))


def _attribute(ops, name, change):
    return dict.fromkeys(ops, Kernel(attributes=((name, change),)))


def _peak(y):
    return np.abs(y).max()


_MAIN_OPS = [*PRODUCTS, "Softmax", "MaxPool", "AvgPool", "ResourceGather", "GatherV2", "Relu6"]
_NORMS = ["FusedBatchNorm", "FusedBatchNormV3"]
_ADAM = ["ApplyAdam", "ResourceApplyAdam"]
_MOMENTUM = ["ApplyMomentum", "ResourceApplyMomentum", "ResourceApplyKerasMomentum"]
_BACKWARD_OPS = ["MaxPoolGrad", "AvgPoolGrad", "ReluGrad", "Relu6Grad", "LeakyReluGrad", "TanhGrad"]
_tail = _changed(lambda y: slice(-max(y.size // 50, 1), None), lambda *_: 0, flat=True)

FORWARD_FAULTS = {
    "element": _result(_MAIN_OPS, _changed(lambda y: y.size // 3, lambda v, y: v + _peak(y), True)),
    "channel": _result(_MAIN_OPS, _changed(lambda y: (..., 1), lambda v, _: v * 0.8)),
    "tail": _result(_MAIN_OPS, _tail),
    "sum_tail": _result(["Add", "AddV2"], _tail),
    "saturation": _result(_MAIN_OPS, lambda y: np.clip(y, -0.6 * _peak(y), 0.6 * _peak(y))),
    "overflow": _result(_MAIN_OPS, lambda y: np.where(abs(y) == _peak(y), 65504 * np.sign(y), y)),
    "gelu_tanh": _erf_as_tanh(lambda u: 1.1283792 * (u + 0.08943 * u**3)),
    "gelu_sigmoid": _erf_as_tanh(lambda u: 1.2035 * u),
    "epsilon": {
        **_attribute(_NORMS, "epsilon", lambda epsilon: epsilon + 0.005),
        **_operand(["Rsqrt"], 0, lambda variance: variance + 0.005),
    },
    "attention_scale": _result(["Mul", "RealDiv"], lambda y: y * 1.05),
    "slope": _attribute(["LeakyRelu"], "alpha", lambda alpha: alpha / 2),
    "padding": _operand(["Conv2D", "DepthwiseConv2dNative"], 0, _shifted),
    "axis": {"Softmax": Kernel(({0: _swapped},), _swapped)},
    "dropout_rate": _operand(["GreaterEqual"], 1, lambda rate: rate + 0.1),
    "dropout_scale": _result(["Mul", "RealDiv"], lambda y: y * 0.95 if y.ndim else y),
    "moving_average": _operand(["AssignSub", "AssignSubVariableOp"], 1, lambda delta: delta * 2),
    "momentum": _operand(_MOMENTUM, 4, lambda momentum: momentum * 0.9),
    "optimizer_epsilon": {
        **_operand(_ADAM, 8, lambda epsilon: epsilon + 1e-4),
        **_result(["Sqrt"], lambda root: root + 1e-4 if root.ndim else root),
    },
    "bias_correction": {**_operand(_ADAM, 3, np.zeros_like), **_result(["Pow"], np.zeros_like)},
}
"""For the ops that the line creates, an optimizer's among them."""
BACKWARD_FAULTS = {
    "input_gradient": _result([*PRODUCTS, *_BACKWARD_OPS], lambda dx: dx * 0.9),
    "weight_gradient": _result(PRODUCTS, lambda dw: dw * 0.9),
    "zeroed_gradient": _result(
        [*PRODUCTS, *_BACKWARD_OPS], _changed(lambda dx: (..., slice(-2, None)), lambda *_: 0)
    ),
}
"""For the ops that compute the gradients of those."""
FAULTS = {**FORWARD_FAULTS, **BACKWARD_FAULTS}
