"""Trains a small net for 400 steps. The arguments: the style, and `mlp` or `cnn`."""

import sys

import mindspore as ms
import plan
from mindspore import amp, nn, ops

STYLE, NET = sys.argv[1:]
SCALE = 128.0 if plan.HALF else 1.0


def half(cell):
    return cell.to_float(ms.float16) if plan.HALF else cell


class Wide(nn.Cell):
    def construct(self, x):
        return x.astype(ms.float32)


def network():
    cells, width = [], 192
    if NET == "cnn":
        for given, made in ((3, 8), (8, 16)):
            conv = half(nn.Conv2d(given, made, 3, pad_mode="valid"))
            cells += [conv, Wide(), nn.BatchNorm2d(made), nn.ReLU()]
        width = 256
    cells += [nn.Flatten(), half(nn.Dense(width, 48)), Wide(), nn.LayerNorm((48,)), nn.ReLU()]
    cells += [half(nn.Dense(48, 32)), Wide(), nn.ReLU(), nn.Dense(32, plan.CLASSES)]
    return nn.SequentialCell(cells).set_train()


def batches():
    return ((x.transpose(0, 3, 1, 2).copy(), y) for x, y in plan.batches())


def model(net, loss, optimizer):
    data = ms.dataset.GeneratorDataset(list(batches()), ["x", "y"], shuffle=False)
    trainer = ms.train.Model(net, loss, optimizer)
    trainer.train(1, data, [ms.train.LossMonitor(100)], dataset_sink_mode=False)


def cell(net, loss, optimizer):
    step = nn.TrainOneStepCell(nn.WithLossCell(net, loss), optimizer)
    for batch in batches():
        step(*map(ms.Tensor, batch))


def functional(net, loss, optimizer):
    scaler = amp.StaticLossScaler(SCALE)

    def forward(x, y):
        return scaler.scale(loss(net(x), y))

    gradient = ms.value_and_grad(forward, None, optimizer.parameters)

    def step(x, y):
        value, gradients = gradient(x, y)
        return ops.depend(value, optimizer(scaler.unscale(gradients)))

    compiled = ms.jit(step) if STYLE == "jit" else step
    for batch in batches():
        compiled(*map(ms.Tensor, batch))


def main():
    ms.set_context(mode=ms.GRAPH_MODE if STYLE in ("model", "graph") else ms.PYNATIVE_MODE)
    net, rates = network(), [plan.rate(NET, step) for step in range(plan.STEPS)]
    weights = net.trainable_params()
    optimizer = nn.Momentum(weights, rates, 0.9) if NET == "mlp" else nn.Adam(weights, rates)
    train = {"model": model, "graph": cell, "pynative": functional, "jit": functional}[STYLE]
    train(net, nn.SoftmaxCrossEntropyWithLogits(reduction="mean"), optimizer)


main()
