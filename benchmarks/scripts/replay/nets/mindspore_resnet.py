"""Residual convolutions with batch normalization."""

from mindspore import nn, ops
from planted import pick

from . import data


def batch(rng, size):
    return data.images(rng, size).transpose(0, 3, 1, 2).copy(), data.labels(rng, size)


class Block(nn.Cell):
    def __init__(self, width):
        super().__init__()
        self.first = nn.Conv2d(width, width, 3)  # fault: element input_gradient
        self.norm = nn.BatchNorm2d(width)  # fault: epsilon moving_average
        self.activation = nn.LeakyReLU(pick("slope", 0.1, 0.2))  # fault: slope
        self.second = nn.Conv2d(width, width, 3)  # fault: channel weight_gradient
        self.second_norm = nn.BatchNorm2d(width)

    def construct(self, x):
        y = self.activation(self.norm(self.first(x)))
        return ops.relu(x + self.second_norm(self.second(y)))


def build():
    cells = [nn.Conv2d(3, 8, 3), Block(8), Block(8)]
    cells.append(nn.Conv2d(8, 12, 3, 2))  # fault: tail zeroed_gradient
    cells += [Block(12), Block(12), nn.AvgPool2d(6), nn.Flatten(), nn.Dense(12, data.CLASSES)]
    network = nn.SequentialCell(cells)
    optimizer = nn.Momentum(network.trainable_params(), 0.01, 0.9)  # fault: momentum
    return network, nn.SoftmaxCrossEntropyWithLogits(sparse=True, reduction="mean"), optimizer
