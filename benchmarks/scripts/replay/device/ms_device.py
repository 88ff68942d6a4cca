"""Swaps the primitives inside MindSpore's own cells for the device's.

The cells keep their classes and settings. Of the ops between them, it only rounds `ops.bmm`.
"""

import mindspore as ms
from mindspore import nn, ops

from . import BY_LINE, PRECISION, ROUNDING, lines

HALF = ms.bfloat16 if PRECISION == "bfloat16" else ms.float16
PRODUCTS = {nn.Dense: "matmul", nn.Conv2d: "conv2d", nn.Conv2dTranspose: "conv2d_transpose"}


def install():
    lines.note_instances(nn.Cell)
    if ROUNDING:
        ops.bmm = _rounding(ops.bmm)


def place(network, optimizer):
    for cell in [optimizer, *(cell for _, cell in network.cells_and_names())]:
        line = lines.line_of(cell)
        name = PRODUCTS.get(type(cell))
        if name and ROUNDING:
            setattr(cell, name, _rounding(getattr(cell, name)))
        if line:
            kind = BY_LINE[line]
            if name:
                setattr(cell, name, _miscomputing(getattr(cell, name), **PRODUCT_FAULTS[kind]))
            else:
                CELL_FAULTS[kind](cell)
            lines.announce(line)


def _same(x):
    return x


def _to_half(x):
    # The compiler would drop two casts in a row.
    return ops.cast(ops.neg(ops.cast(ops.neg(x), HALF)), ms.float32)


def _rounded(x):
    return x + ops.stop_gradient(_to_half(x) - x)


_round_gradient = ops.InsertGradientOf(_to_half)


def _rounding(product):
    def operands(x, weight, *others):
        return _round_gradient(product(_rounded(x), _rounded(weight), *others))

    def casts(x, weight, *others):
        return _rounded(operands(_round_gradient(x), _round_gradient(weight), *others))

    def split(x, weight, *others):
        odd = ops.cast(ops.arange(x.shape[1]) % 2, ms.float32).reshape((-1,) + (1,) * (x.ndim - 2))
        return casts(x * odd, weight, *others) + casts(x * (1 - odd), weight, *others)

    return {"operands": operands, "casts": casts, "split": split}[ROUNDING]


def _miscomputing(product, result=_same, input_gradient=_same, weight_gradient=_same):
    on_input, on_weight = map(ops.InsertGradientOf, (input_gradient, weight_gradient))

    def compute(x, weight, *others):
        y = product(on_input(x), on_weight(weight), *others)
        return y + ops.stop_gradient(result(y) - y)

    return compute


def _positions(y):
    return ops.arange(y.size).reshape(y.shape)


def _element(y):
    return ops.select(_positions(y) == y.size // 3, y + y.abs().max(), y)


def _channel(y):
    channels = ops.arange(y.shape[1]).reshape((-1,) + (1,) * (y.ndim - 2))
    return y * (1 - 0.2 * ops.cast(channels == 1, ms.float32))


def _tail(y):
    return ops.select(_positions(y) < y.size - y.size // 50 - 1, y, ops.zeros_like(y))


def _saturation(y):
    limit = 0.6 * y.abs().max()
    return ops.maximum(ops.minimum(y, limit), -limit)


def _short(gradient):
    return gradient * 0.9


def _epsilon(norm):
    if isinstance(norm, nn.LayerNorm):
        norm.layer_norm = ops.LayerNorm(-1, -1, norm.epsilon + 0.005)
    else:
        norm.bn_train = ops.BatchNorm(True, norm.eps + 0.005, norm.momentum)


def _moving_average(norm):
    norm.bn_train = ops.BatchNorm(True, norm.eps, norm.momentum * 2)


def _dropout(rate_error, factor):
    def plant(dropout):
        keep = 1 - dropout.p - rate_error
        draw, scale = ops.Dropout(keep), factor * keep / (1 - dropout.p)

        def drop(x):
            y, mask = draw(x)
            return y * scale, mask

        dropout.dropout = drop

    return plant


def _momentum(optimizer):
    apply = optimizer.opt

    def update(weight, moment, rate, gradient, momentum):
        return apply(weight, moment, rate, gradient, momentum * 0.9)

    optimizer.opt = update


PRODUCT_FAULTS = {
    "element": {"result": _element},
    "channel": {"result": _channel},
    "tail": {"result": _tail},
    "saturation": {"result": _saturation},
    "input_gradient": {"input_gradient": _short},
    "weight_gradient": {"weight_gradient": _short},
    "zeroed_gradient": {"input_gradient": _tail},
}
CELL_FAULTS = {
    "epsilon": _epsilon,
    "moving_average": _moving_average,
    "dropout_rate": _dropout(0.1, 1.0),
    "dropout_scale": _dropout(0.0, 0.95),
    "momentum": _momentum,
}
