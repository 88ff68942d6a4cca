"""Trains a small net, and prints each step's CPU time. The arguments: style and steps."""

import json
import resource
import sys
import time

import mindspore as ms
import numpy as np
from mindspore import nn


def train_cell(network, optimizer):
    return nn.TrainOneStepCell(network, optimizer)


def jitted_step(network, optimizer):
    gradient = ms.value_and_grad(network, None, optimizer.parameters)

    @ms.jit
    def step(x, y):
        loss, gradients = gradient(x, y)
        optimizer(gradients)
        return loss

    return step


def dense():
    """It has many weights for the little that it computes."""
    rows = ms.Tensor(np.random.rand(128, 512), ms.float32)
    return [it for _ in range(4) for it in (nn.Dense(512, 512), nn.ReLU())], rows, rows


def convolutional():
    """That of `timed_steps.py`."""
    cells = []
    for given, made in ((3, 16), (16, 32), (32, 64)):
        cells += [nn.Conv2d(given, made, 3, pad_mode="valid"), nn.ReLU(), nn.MaxPool2d(2, 2)]
    x, y = (ms.Tensor(np.random.rand(*it), ms.float32) for it in ((32, 3, 32, 32), (32, 10)))
    return [*cells, nn.Flatten(), nn.Dense(256, 10)], x, y


def main(name, steps):
    style, _, kind = name.partition("-")
    ms.set_context(mode=ms.GRAPH_MODE if style == "graph" else ms.PYNATIVE_MODE)
    ms.device_context.cpu.op_tuning.threads_num(1)  # so that none spins while it waits
    cells, x, y = convolutional() if kind == "conv" else dense()
    net = nn.SequentialCell(cells)
    make_step = jitted_step if style == "jit" else train_cell
    step = make_step(nn.WithLossCell(net, nn.MSELoss()), nn.SGD(net.trainable_params()))
    ticks = [time.process_time()]
    for _ in range(int(steps)):
        step(x, y).asnumpy()
        ticks.append(time.process_time())
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    print("TIMES", json.dumps({"seconds": np.diff(ticks).tolist(), "peak_memory": peak}))


if __name__ == "__main__":
    main(*sys.argv[1:])
