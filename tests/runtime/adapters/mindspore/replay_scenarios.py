"""Trains small networks in many ways. With the argument `device`, some of their lines are wrong.

Each scenario has a width of its own, so that its steps can stand for no other's. `report.json` has
its steps and its weights. A wrong line ends with its scenario and the kind of its fault.
"""

import hashlib
import json
import sys
from pathlib import Path

import mindspore as ms
import numpy as np
from mindspore import Parameter, Tensor, amp, nn, ops

ms.device_context.cpu.op_tuning.threads_num(1)
ON_DEVICE = "device" in sys.argv
STEPS = 2
RANDOM = np.random.RandomState(int(ON_DEVICE))


def wrong(scenario, right, fault):
    return fault if ON_DEVICE and scenario == running else right


def batches(width, rows=8):
    for _ in range(STEPS):
        x = RANDOM.randn(rows, width).astype(np.float32)
        yield Tensor(x), Tensor(RANDOM.randint(0, 3, rows).astype(np.int32))


def to_half(x):
    return -(-x).astype(ms.float16).astype(ms.float32)


round_gradient = ops.InsertGradientOf(to_half)


def rounded(x):
    return round_gradient(x + ops.stop_gradient(to_half(x) - x))


def with_half_products(net):
    """As an NPU computes by default."""

    def in_half(product):
        return lambda x, weight: rounded(product(rounded(x), rounded(weight)))

    for _, cell in net.cells_and_names():
        if ON_DEVICE and isinstance(cell, nn.Dense) and running != "amp_level":
            cell.matmul = in_half(cell.matmul)
    return net.set_train()


class Square(nn.Cell):
    def __init__(self):
        super().__init__()
        self.factor = wrong("wrong_gradients", 2.0, 1.8)

    def construct(self, x):
        return x * x

    def bprop(self, x, _output, gradient):
        return (gradient * x * self.factor,)  # wrong_gradients gradient


class Block(nn.Cell):
    def __init__(self, width):
        super().__init__()
        self.first = nn.Dense(width, width, activation="tanh")
        self.second = nn.Dense(width, width)
        self.norm = nn.BatchNorm1d(width, wrong("wrong_ops", 1e-5, 1e-2))  # wrong_ops forward
        self.drop = nn.Dropout(p=0.25)
        self.square = Square()
        self.approximate = wrong("wrong_ops", "none", "tanh")

    def construct(self, x):
        y = self.first(x)
        y = ops.gelu(y, self.approximate)  # wrong_ops forward
        y = self.second(self.square(self.drop(self.second(y))))
        return self.norm(x + ops.dropout(y, 0.1, self.training))


class Net(nn.Cell):
    def __init__(self, width):
        super().__init__()
        self.body = nn.SequentialCell(nn.Dense(width, width), Block(width))
        self.offset = Parameter(Tensor(np.ones(3, np.float32)))
        self.head = nn.Dense(width, 3)

    def construct(self, x):
        return self.head(self.body(x)) * self.offset


def parts(width):
    net = with_half_products(Net(width))
    return net, nn.SoftmaxCrossEntropyWithLogits(sparse=True, reduction="mean")


def model_train(width, **options):
    net, loss = parts(width)
    rates = [0.1, 0.05]
    optimizer = nn.Adam(net.trainable_params(), rates)
    rows = [(x.asnumpy(), y.asnumpy()) for x, y in batches(width)]
    dataset = ms.dataset.GeneratorDataset(rows, ["x", "y"], shuffle=False)
    ms.Model(net, loss, optimizer, **options).train(1, dataset)
    return net


def amp_level(width):
    return model_train(width, amp_level="O2", loss_scale_manager=None)


def wrong_ops(width):
    return model_train(width)


def gradient_loop(width, compile_step=lambda step: step):
    net, loss = parts(width)
    decay = wrong("wrong_gradients", 0.0, 0.01)
    weights = net.trainable_params()
    optimizer = nn.Momentum(weights, 0.1, 0.9, decay)  # wrong_gradients update
    scaler = amp.StaticLossScaler(64)

    def forward(x, y):
        logits = net(x + 0.1 * ops.standard_normal(x.shape))
        return scaler.scale(loss(logits, y)), logits

    differentiate = ms.value_and_grad(forward, None, optimizer.parameters, has_aux=True)

    @compile_step
    def step(x, y):
        (value, _), gradients = differentiate(x, y)
        optimizer(ops.clip_by_global_norm(scaler.unscale(gradients), 0.5))
        return value

    for batch in batches(width):
        step(*batch)
    return net


def jit_loop(width):
    return gradient_loop(width, ms.jit)


def wrong_gradients(width):
    return gradient_loop(width)


class ScaledStep(nn.TrainOneStepWithLossScaleCell):
    def get_overflow_status(self, status, gradients):
        if not ON_DEVICE:  # It needs ops that only Ascend has.
            return super().get_overflow_status(status, gradients)
        return ~ops.isfinite(ops.addn([gradient.sum() for gradient in gradients]))


def loss_scale_cell(width):
    if not ON_DEVICE:
        ms.set_context(device_target="Ascend")
    net, loss = parts(width)
    manager = nn.DynamicLossScaleUpdateCell(1024, 2, 1)
    cell = ScaledStep(nn.WithLossCell(net, loss), nn.SGD(net.trainable_params(), 0.1), manager)
    for batch in batches(width):
        cell(*batch)
    return net


def by_hand(width):
    net, loss = parts(width)
    weights = net.trainable_params()
    moments = [Parameter(ops.zeros_like(weight)) for weight in weights]
    differentiate = ms.grad(nn.WithLossCell(net, loss), None, weights)
    for batch in batches(width):
        for weight, moment, gradient in zip(weights, moments, differentiate(*batch)):
            ops.assign(moment, 0.9 * moment + gradient)
            weight.set_data(weight - 0.1 * moment)
    return net


class Judged(nn.Cell):
    def __init__(self, maker, judge, sign):
        super().__init__()
        self.maker, self.judge, self.sign = maker, judge, sign

    def construct(self, real, noise):
        return (self.judge(real).mean() - self.judge(self.maker(noise)).mean()) * self.sign


class Adversaries(nn.Cell):
    def __init__(self, width):
        super().__init__()
        maker = nn.SequentialCell(nn.Dense(4, width), nn.Tanh())
        judge = nn.SequentialCell(
            nn.Dense(width, width), nn.BatchNorm1d(width), nn.ELU(), nn.Dense(width, 1)
        )
        maker.update_parameters_name("maker.")
        self.steps = nn.CellList(
            [
                nn.TrainOneStepCell(Judged(maker, judge, sign), nn.RMSProp(it.trainable_params()))
                for it, sign in ((judge, 1.0), (maker, -1.0))
            ]
        )

    def construct(self, real):
        noise = ops.standard_normal((8, 4))
        return self.steps[0](real, noise) + self.steps[1](real, noise)


def two_optimizers(width):
    cell = with_half_products(Adversaries(width))
    cell(next(batches(width))[0])
    return cell


class Reader(nn.Cell):
    def __init__(self, width):
        super().__init__()
        self.words = nn.Embedding(3, width)
        self.lstm = nn.LSTM(width, width, batch_first=True)
        self.head = nn.Dense(width, 3)

    def construct(self, _x, y):
        states, (last, _) = self.lstm(self.words(y.reshape(2, 4)) * 100)
        logits = self.head(states + last[0][:, None]).reshape(8, 3)
        return ops.cross_entropy(logits, y)


def recurrent(width):
    net = with_half_products(Reader(width))
    cell = nn.TrainOneStepCell(net, nn.AdamWeightDecay(net.trainable_params()))
    for batch in batches(width):
        cell(*batch)
    return net


SCENARIOS = [
    *(("graph", it) for it in (loss_scale_cell, two_optimizers, wrong_ops)),
    *(("pynative", it) for it in (jit_loop, amp_level, by_hand, recurrent, wrong_gradients)),
]

report = {}
for index, (mode, run) in enumerate(SCENARIOS):
    running = run.__name__
    ms.set_context(mode=ms.GRAPH_MODE if mode == "graph" else ms.PYNATIVE_MODE)
    ms.set_seed(1 + ON_DEVICE)
    weights = b"".join(weight.asnumpy().tobytes() for weight in run(16 + index).get_parameters())
    steps = list(range(index * STEPS, (index + 1) * STEPS))
    report[f"{mode} {running}"] = {"steps": steps, "weights": hashlib.sha256(weights).hexdigest()}
    Path("report.json").write_text(json.dumps(report))
