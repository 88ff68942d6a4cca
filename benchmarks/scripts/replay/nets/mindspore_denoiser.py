"""Depthwise and transposed convolutions with pooling, group norms and weight decay."""

from mindspore import nn
from planted import pick

from . import data


def batch(rng, size):
    images = data.images(rng, size).transpose(0, 3, 1, 2).copy()
    return images + rng.normal(0, 0.3, images.shape).astype("f4"), images


def down(before, width):
    return [
        nn.Conv2d(before, width, 1, has_bias=True),  # fault: saturation weight_gradient
        nn.BatchNorm2d(width),  # fault: moving_average
        nn.HSwish(),
        nn.Conv2d(width, width, 3, group=width),  # fault: tail input_gradient
        nn.GroupNorm(2, width, pick("epsilon", 1e-5, 1e-3)),  # fault: epsilon
        nn.ReLU6(),
        nn.MaxPool2d(2, 2),
    ]


def up(before, width):
    return [
        nn.Conv2dTranspose(before, width, 4, 2),  # fault: channel zeroed_gradient element
        nn.BatchNorm2d(width),
        nn.LeakyReLU(pick("slope", 0.2, 0.1)),  # fault: slope
        nn.Dropout(p=0.2),  # fault: dropout_rate dropout_scale
    ]


def build():
    network = nn.SequentialCell(
        [*down(3, 8), *down(8, 16), *up(16, 12), *up(12, 8), nn.Conv2d(8, 3, 3)]
    )
    weights = network.trainable_params()
    optimizer = nn.Momentum(weights, [0.05, 0.02] * 50, 0.8, weight_decay=1e-3)  # fault: momentum
    return network, nn.L1Loss(), optimizer
