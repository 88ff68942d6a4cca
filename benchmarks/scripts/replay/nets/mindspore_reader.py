"""An LSTM, attention over its states, and gated dense blocks."""

from mindspore import nn, ops
from planted import pick

from . import data

WIDTH = 16


def batch(rng, size):
    return data.sentences(rng, size), rng.integers(2, size=(size, 5)).astype("f4")


class Block(nn.Cell):
    def __init__(self):
        super().__init__()
        self.norm = nn.LayerNorm((WIDTH,), epsilon=1e-5)  # fault: epsilon
        self.gate = nn.Dense(WIDTH, 2 * WIDTH)  # fault: element weight_gradient
        self.activation = nn.GELU(pick("gelu_tanh", False, True))  # fault: gelu_tanh
        self.expand = nn.Dense(WIDTH, 2 * WIDTH)  # fault: channel input_gradient
        self.shrink = nn.Dense(2 * WIDTH, WIDTH)  # fault: tail zeroed_gradient
        self.drop = nn.Dropout(p=0.3)  # fault: dropout_scale dropout_rate

    def construct(self, x):
        y = self.norm(x)
        return x + self.drop(self.shrink(self.activation(self.gate(y)) * self.expand(y)))


class Reader(nn.Cell):
    def __init__(self):
        super().__init__()
        self.words = nn.Embedding(data.WORDS, WIDTH, embedding_table="he_normal")
        self.lstm = nn.LSTM(WIDTH, WIDTH, batch_first=True)
        self.blocks = nn.SequentialCell([Block() for _ in range(3)])
        self.score = nn.Dense(WIDTH, 1)
        self.head = nn.Dense(WIDTH, 5)  # fault: saturation

    def construct(self, ids):
        x = self.blocks(self.lstm(self.words(ids))[0])
        scores = self.score(x)
        scores = scores * pick("attention_scale", 4.0, 4.2)  # fault: attention_scale
        return self.head((ops.softmax(scores, 1) * x).sum(1))


def build():
    network = Reader()
    weights = network.trainable_params()
    optimizer = nn.RMSProp(weights, 1e-3, pick("momentum", 0.9, 0.95))  # fault: momentum
    return network, nn.BCEWithLogitsLoss(), optimizer
