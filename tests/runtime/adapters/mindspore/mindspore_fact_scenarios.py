"""Short trainings whose manifests must hold certain facts. The arguments: scenario and mode."""

import os
import sys
from types import SimpleNamespace

import mindspore as ms
import numpy as np
import porter_runtime
from mindspore import amp, mint, nn, ops
from mindspore.experimental import optim
from mindspore.train import Model
from porter_runtime import recording

porter_runtime.start()
os.chdir(recording.current().scratch())  # `amp` writes the networks that it rewrites here.
ms.set_context(mode=ms.GRAPH_MODE if sys.argv[2] == "graph" else ms.PYNATIVE_MODE)
ms.set_seed(1)
ROWS = np.random.RandomState(0).rand(8, 5).astype(np.float32)
X, Y = ms.Tensor(ROWS[:4, :3]), ms.Tensor(ROWS[:4, 3:])
CONFIG = SimpleNamespace(scale=1000.0)


def dataset():
    columns = {"x": ROWS[:, :3], "y": ROWS[:, 3:]}
    return ms.dataset.NumpySlicesDataset(columns, shuffle=False, num_parallel_workers=1).batch(4)


def train(network, optimizer, *batch, steps=1, **options):
    cell = nn.TrainOneStepCell(network, optimizer, **options)
    porter_runtime.add_dump_hook(cell)
    for _ in range(steps):
        cell(*batch)


def dense(width):
    return nn.Dense(3, width)  # at: helper


class Table(nn.Cell):
    def __init__(self):
        super().__init__()
        self.rows = ms.Parameter(ops.ones((4, 2)))

    def construct(self):
        return self.rows, self.rows[:2], self.rows.reshape(-1)


class Net(nn.Cell):
    def __init__(self):
        super().__init__()
        first = dense(4)  # at: helper's caller
        norm = nn.BatchNorm1d(4, eps=1e-3, momentum=0.8)  # at: norm
        self.body = nn.SequentialCell(first, nn.SequentialCell(norm, nn.LeakyReLU(0.3)))
        self.apart = nn.SequentialCell(nn.Tanh(), nn.Sigmoid())
        self.head = nn.Dense(4, 2).to_float(ms.float16)
        self.table = Table()

    def construct(self, x):
        x = self.body(x)
        for cell in self.apart:
            x = cell(x) * 2
        rows, some, flat = self.table()
        return self.head(x).astype(ms.float32) + rows + some.sum() + flat.sum()


def model():
    net = Net()
    own = {"params": net.head.trainable_params(), "lr": 0.5, "weight_decay": 0.01}
    groups = [own, {"params": net.body.trainable_params() + net.table.trainable_params()}]
    optimizer = nn.Adam(groups, [0.1, 0.2, 0.3, 0.4], eps=1e-4)  # at: Adam
    loss = nn.MSELoss()  # at: MSELoss
    trained = Model(net, loss, optimizer, metrics={"mae"})
    porter_runtime.add_dump_callback(trained)
    trained.fit(2, dataset(), dataset())


def other_optimizers():
    for make in (
        lambda weights: nn.SGD(weights, nn.ExponentialDecayLR(0.1, 0.5, 1), momentum=0.7),
        lambda weights: optim.AdamW(weights, 0.2, (0.8, 0.9)),
    ):
        net = dense(2)
        train(nn.WithLossCell(net, nn.MSELoss()), make(net.trainable_params()), X, Y, steps=2)


def own_loop():
    net = dense(2)
    optimizer = nn.SGD(net.trainable_params(), 0.1)

    def forward(x, y):  # at: forward
        return ops.mse_loss(net(x), y)

    gradient = ms.value_and_grad(forward, None, optimizer.parameters)
    for _ in range(2):
        for x, y in dataset():
            porter_runtime.add_dump_hook(optimizer)
            optimizer(gradient(x, y)[1])
            ops.assign(optimizer.learning_rate, optimizer.learning_rate / 2)
            for seen, _ in dataset():
                net(seen)


def late_generator():
    """The critic takes 12 steps for one of the generator."""
    maker, critic = dense(3), dense(2)
    maker.update_parameters_name("maker.")
    both = nn.WithLossCell(nn.SequentialCell(maker, critic), nn.MSELoss())
    cells = [nn.TrainOneStepCell(both, nn.SGD(it.trainable_params())) for it in (critic, maker)]
    for cell in cells:
        porter_runtime.add_dump_hook(cell)
    for step in range(30):
        cells[step == 12](X, Y)


class Times(nn.Cell):
    def __init__(self, network, factor):
        super().__init__()
        self.network, self.factor = network, factor

    def construct(self, x, y):
        return self.network(x, y) * self.factor


def fixed(**options):
    """A network that starts from the same weights each time, with its loss, and an optimizer."""
    net = nn.Dense(3, 2, "ones", "zeros")
    optimizer = nn.SGD(net.trainable_params(), 0.1, weight_decay=0.01, **options)
    return net, nn.WithLossCell(net, nn.MSELoss()), optimizer


class ScaleCell(nn.TrainOneStepWithLossScaleCell):
    def get_overflow_status(self, status, gradients):
        """A CPU lacks the kernels with which MindSpore checks."""
        return ops.logical_not(ops.isfinite(gradients[0]).all())


def scaler_step(scaler):
    _, with_loss, optimizer = fixed()
    porter_runtime.add_dump_hook(optimizer)

    def forward(x, y):
        return scaler.scale(with_loss(x, y))

    gradient = ms.value_and_grad(forward, None, optimizer.parameters)

    def step(x, y):
        loss, gradients = gradient(x, y)
        finite = ops.isfinite(gradients[0]).all()
        if finite:
            optimizer(scaler.unscale(gradients))
        scaler.adjust(finite)
        return scaler.unscale(loss)

    return ms.jit(step) if sys.argv[2] == "graph" else step


def by_hand(scaled, divisor):
    net, _, optimizer = fixed()
    porter_runtime.add_dump_hook(optimizer)

    def with_scale(x, y):
        return ops.mse_loss(net(x), y) * CONFIG.scale

    def without(x, y):
        return ops.mse_loss(net(x), y)

    forward = with_scale if scaled else without
    _, gradients = ms.value_and_grad(forward, None, optimizer.parameters)(X, Y)
    optimizer(tuple(gradient / divisor for gradient in gradients))


def loss_scales():
    """One step for each, in the order of the test's table."""
    train(*fixed()[1:], X, Y)
    train(*fixed(loss_scale=1000.0)[1:], X, Y, sens=1000.0)
    net, _, optimizer = fixed(loss_scale=128.0)
    manager = amp.FixedLossScaleManager(128.0, drop_overflow_update=False)
    cell = amp.build_train_network(net, optimizer, nn.MSELoss(), loss_scale_manager=manager)
    porter_runtime.add_dump_hook(cell)
    cell(X, Y)
    _, with_loss, optimizer = fixed(loss_scale=64.0)
    train(Times(with_loss, 64.0), optimizer, X, Y)
    scaler_step(amp.StaticLossScaler(256))(X, Y)
    by_hand(True, CONFIG.scale)
    train(*fixed()[1:], X, Y, sens=8.0)
    by_hand(True, 1.0)
    by_hand(False, 4.0)


def overflow_in_cell():
    cell = ScaleCell(*fixed()[1:], nn.DynamicLossScaleUpdateCell(2.0**127, 2**30, 100))
    porter_runtime.add_dump_hook(cell)
    cell(X * 100, Y), cell(X, Y)


def overflow_in_loop():
    step = scaler_step(amp.DynamicLossScaler(2.0**127, 2**30, 100))
    step(X * 100, Y), step(X, Y)


class Block(nn.Cell):
    def __init__(self):
        super().__init__()
        self.drop = nn.Dropout(p=0.1)  # at: Dropout

    def construct(self, x):
        return self.drop(self.drop(x))


class Dropouts(nn.Cell):
    def __init__(self):
        super().__init__()
        self.fc, self.first = dense(2), Block()
        self.second = Block()
        self.chain = nn.SequentialCell(nn.Dropout(0.85), mint.nn.Dropout(0.2), nn.Dropout1d(0.25))
        self.primitive, self.unused = ops.Dropout(0.7), nn.Dropout(p=0.9)
        self.gru = nn.GRU(2, 2, 2, dropout=0.35)
        self.encoder = nn.TransformerEncoderLayer(2, 1, 4, 0.4)
        self.attention = nn.MultiheadAttention(2, 1, 0.4)

    def construct(self, x):
        x = self.primitive(self.chain(self.second(self.first(self.fc(x)))))[0]
        x = x.reshape(2, 2, 2)
        if self.training:  # They are slow to compile, so only one scenario has them.
            x = self.encoder(self.gru(x)[0])
        x = self.attention(x, x, x)[0]
        x = ops.dropout(x, 0.45)  # at: ops.dropout
        x = mint.nn.functional.dropout(x, 0.5, self.training)  # at: mint
        x = ops.dropout2d(x[None], 0.55, self.training)
        x = ops.dropout2d(x, 0.55, self.training)
        return ops.dropout(x, 0.8, training=False).sum()


class Sampler(nn.Cell):
    def construct(self, x):
        return ops.dropout(x, 0.75)


def dropouts(training=True):
    net = Dropouts().set_train(training)
    train(net, nn.SGD(net.trainable_params()), X)
    Sampler()(X)


def forgotten_set_train():
    dropouts(training=False)


class Product(nn.Cell):
    def __init__(self):
        super().__init__()
        self.weight, self.norm = ms.Parameter(ops.ones((3, 2))), nn.BatchNorm1d(2)
        self.fc = nn.Dense(2, 2)

    def construct(self, x):
        return self.fc(self.norm(ops.matmul(x, self.weight.astype(x.dtype))))


def mixed_precision():
    for level in ("O0", "O1", "O2", "auto"):
        net = amp.auto_mixed_precision(Product(), level)
        train(nn.WithLossCell(net, nn.MSELoss()), nn.SGD(net.trainable_params()), X, Y)


globals()[sys.argv[1]]()
