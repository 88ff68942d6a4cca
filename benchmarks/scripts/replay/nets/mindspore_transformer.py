"""A transformer with attention written by hand, masks and dropout."""

from mindspore import nn, ops
from planted import pick

from . import data

WIDTH = 32


def batch(rng, size):
    return data.sentences(rng, size), data.labels(rng, size)


class Block(nn.Cell):
    def __init__(self):
        super().__init__()
        self.project = nn.Dense(WIDTH, 3 * WIDTH)  # fault: weight_gradient channel
        self.drop = nn.Dropout(p=0.1)  # fault: dropout_rate dropout_scale
        self.norm = nn.LayerNorm((WIDTH,))  # fault: epsilon
        self.expand = nn.Dense(WIDTH, 2 * WIDTH)  # fault: input_gradient saturation
        self.shrink = nn.Dense(2 * WIDTH, WIDTH)  # fault: tail element
        self.last_norm = nn.LayerNorm((WIDTH,))

    def construct(self, x, padding):
        q, k, v = ops.split(self.project(x), WIDTH, 2)
        scores = ops.bmm(q, k.swapaxes(1, 2))
        scores = scores * pick("attention_scale", 0.18, 0.189)  # fault: attention_scale
        weights = ops.softmax(scores - 1e4 * padding, pick("axis", 2, 1))  # fault: axis
        x = self.norm(x + self.drop(ops.bmm(weights, v)))
        y = self.expand(x)
        y = ops.gelu(y, pick("gelu_tanh", "none", "tanh"))  # fault: gelu_tanh
        return self.last_norm(x + self.shrink(y))


class Transformer(nn.Cell):
    def __init__(self):
        super().__init__()
        self.words = nn.Embedding(data.WORDS, WIDTH)
        self.blocks = nn.CellList([Block() for _ in range(4)])
        self.head = nn.Dense(WIDTH, data.CLASSES)

    def construct(self, ids):
        x, padding = self.words(ids) * 100, (ids == 0).float().expand_dims(1)
        for block in self.blocks:
            x = block(x, padding)
        return self.head(x.mean(1))


def build():
    network = Transformer()
    weights = network.trainable_params()
    adam = nn.Adam(weights, eps=pick("optimizer_epsilon", 1e-8, 1e-4))  # fault: optimizer_epsilon
    return network, nn.CrossEntropyLoss(), adam
