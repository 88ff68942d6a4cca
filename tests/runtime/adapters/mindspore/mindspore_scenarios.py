"""Trains a small network in many ways, dumped or not, and reports on each in `report.json`."""

import copy
import hashlib
import io
import json
import os
import sys
import threading
from pathlib import Path
from unittest import mock

import mindspore as ms
import numpy as np
import porter_runtime
from mindspore import nn, ops
from mindspore.train import CheckpointConfig, Model, ModelCheckpoint

IS_UNHOOKED = sys.argv[1:] == ["unhooked"]
if IS_UNHOOKED:
    porter_runtime.add_dump_callback()
    porter_runtime.add_dump_callback = porter_runtime.add_dump_hook = lambda _: None
else:
    porter_runtime.start()
ms.set_deterministic(True)  # would raise, had porter used up the one call
ms.device_context.cpu.op_tuning.threads_num(1)

RATE, STEPS = 0.1, 2
DATA = np.random.RandomState(0).rand(STEPS, 4, 5).astype(np.float32)
BATCHES = [(ms.Tensor(rows[:, :3]), ms.Tensor(rows[:, 3:])) for rows in DATA]
FIRST_VALUE = BATCHES[0][0][0, 0]


class Net(nn.Cell):
    def __init__(self):
        super().__init__()
        self.fc = nn.Dense(3, 6)  # the line of fc
        self.relu = nn.ReLU()
        self.head = nn.SequentialCell(nn.BatchNorm1d(6), nn.Dropout(p=0.5), nn.Dense(6, 2))

    def construct(self, x):
        return self.head(self.relu(self.relu(self.fc(x)) - 0.1))


class HomeMade(nn.Cell):
    def __init__(self, network, optimizer):
        super().__init__(auto_prefix=False)
        self.network = network
        self.optimizer = optimizer
        self.weights = optimizer.parameters
        self.grad = ops.GradOperation(get_by_list=True)

    def construct(self, x, y):
        loss = self.network(x, y)
        gradients = self.grad(self.network, self.weights)(x, y)
        return ops.depend(loss, self.optimizer(gradients))


def parts(net=None):
    net = (net or Net()).set_train()
    return net, nn.MSELoss(), nn.SGD(net.trainable_params(), RATE)


def dataset():
    columns = {"x": np.concatenate(DATA)[:, :3], "y": np.concatenate(DATA)[:, 3:]}
    return ms.dataset.NumpySlicesDataset(columns, shuffle=False, num_parallel_workers=1).batch(4)


def loop(step, target):
    for x, y in BATCHES:
        porter_runtime.add_dump_hook(target)
        step(x, y)


def model_train():
    net, loss, optimizer = parts()
    model = Model(net, loss, optimizer)
    porter_runtime.add_dump_callback(model)
    saver = ModelCheckpoint("net", "saved", CheckpointConfig(save_checkpoint_steps=STEPS))
    model.train(1, dataset(), callbacks=[saver], dataset_sink_mode=True)
    ms.load_checkpoint(os.path.join("saved", os.path.basename(saver.latest_ckpt_file_name)))
    return net


def model_fit():
    net, loss, optimizer = parts()
    model = Model(net, loss, optimizer, metrics={"mae"})
    porter_runtime.add_dump_callback(model)
    model.fit(1, dataset(), dataset())
    return net


def one_step_cell(net=None):
    net, loss, optimizer = parts(net)
    cell = nn.TrainOneStepCell(nn.WithLossCell(net, loss), optimizer)
    loop(cell, cell)
    return net


def home_made():
    net, loss, optimizer = parts()
    cell = HomeMade(nn.WithLossCell(net, loss), optimizer)
    loop(cell, cell)
    return net


def gradient_step(net, loss, optimizer):
    def forward(x, y):
        logits = net(x)
        return loss(logits, y), logits

    gradient = ms.value_and_grad(forward, None, optimizer.parameters, has_aux=True)

    def step(x, y):
        (value, _), gradients = gradient(x, y)
        optimizer(gradients)
        return value

    return step


def plain_loop():
    net, loss, optimizer = parts()
    step = gradient_step(net, loss, optimizer)

    def evaluate_and_step(x, y):
        net.fc(x * 2)
        step(x, y)

    loop(evaluate_and_step, optimizer)
    return net


def jit_loop():
    net, loss, optimizer = parts()
    loop(ms.jit(gradient_step(net, loss, optimizer)), optimizer)
    return net


def gradient_made_in_jit():
    net, loss, optimizer = parts()
    with_loss, weights = nn.WithLossCell(net, loss), optimizer.parameters

    @ms.jit
    def step(x, y):
        value, gradients = ms.value_and_grad(with_loss, None, weights)(x, y)
        optimizer(gradients)
        return value

    loop(step, optimizer)
    return net


class Skipping(HomeMade):
    """Leaves out its first update, as a cell with a loss scale does on overflow."""

    def construct(self, x, y):
        loss, gradients = ms.value_and_grad(self.network, None, self.weights)(x, y)
        if x[0, 0] != FIRST_VALUE:
            loss = ops.depend(loss, self.optimizer(gradients))
        return loss


def skipped_update():
    net, loss, optimizer = parts(Odd())
    cell = Skipping(nn.WithLossCell(net, loss), optimizer)
    loop(cell, cell)
    return net


def half_precision():
    net = Net()
    net.fc.to_float(ms.float16)
    net.relu.to_float(ms.float32)
    return one_step_cell(net)


def recompute():
    net = Net()
    net.fc.recompute()
    return one_step_cell(net)


def sunk():
    """A CPU ignores sink mode, so this runs all the steps in one graph, as a device would."""
    net, loss, optimizer = parts()
    cell = nn.TrainOneStepCell(nn.WithLossCell(net, loss), optimizer)

    @ms.jit
    def epoch(batches):
        value = 0.0
        for x, y in batches:
            value = cell(x, y)
        return value

    porter_runtime.add_dump_hook(cell)
    epoch(ms.mutable(tuple(BATCHES)))
    return net


class Nested(nn.Cell):
    def construct(self, x):
        return {"same": x, "rest": [x.astype(ms.bfloat16), None, x > 0.5]}


class Odd(nn.Cell):
    def __init__(self):
        super().__init__()
        self.nested = Nested()
        self.fc = nn.Dense(3, 3)
        self.twin = nn.Dense(3, 3)  # MindSpore can share the graph of cells that are made alike

    def construct(self, x):
        return self.twin(self.fc(self.nested(x)["same"]))[:, :2]


def two_optimizers():
    first, second = parts(), parts(Odd())
    steps = gradient_step(*first), gradient_step(*second)
    porter_runtime.add_dump_hook(first[2])
    porter_runtime.add_dump_hook(second[2])
    for step, batch in zip(steps, BATCHES):
        step(*batch)
    return first[0]


def copied_and_exported():
    net = one_step_cell(Odd())
    twin = copy.deepcopy(net)
    twin.fc.weight.set_data(twin.fc.weight * 0)
    assert not np.array_equal(twin(BATCHES[0][0]).asnumpy(), net(BATCHES[0][0]).asnumpy())
    ms.export(net.fc, BATCHES[0][0], file_name="fc", file_format="MINDIR")
    assert b"Custom" not in Path("fc.mindir").read_bytes()
    return net


def late_tensor_dump():
    """As on Ascend, the op returns before its file is complete."""

    def dump(path, tensor):
        whole, file = io.BytesIO(), Path(f"{path}_float32_0.npy")
        np.save(whole, tensor.asnumpy())
        file.write_bytes(whole.getvalue()[:-1])
        threading.Timer(0.02, append, (file, whole.getvalue()[-1:])).start()
        append(Path("late_dumps"), b".")

    def append(file, data):
        with file.open("ab") as opened:
            opened.write(data)

    on_ascend = mock.patch.object(ms, "get_context", lambda _: "Ascend")
    with on_ascend, mock.patch.object(ops, "TensorDump", lambda: dump):
        return one_step_cell()


def sunk_without_taps():
    """As on a back end whose graphs cannot call the host."""
    if "PORTER_DUMP_DIR" in os.environ:
        sys.modules["porter_runtime.adapters.mindspore.channel"].graphs_can_report = lambda: False
    return sunk()


BOTH = [model_train, one_step_cell, home_made, plain_loop]
SCENARIOS = [
    *(("graph", run) for run in (*BOTH, model_fit, half_precision, skipped_update, recompute)),
    *(("pynative", run) for run in (*BOTH, jit_loop, gradient_made_in_jit, two_optimizers)),
    *(
        ("pynative", run)
        for run in (late_tensor_dump, copied_and_exported, sunk, sunk_without_taps)
    ),
]
if IS_UNHOOKED:
    CHOSEN = (model_train, home_made, plain_loop, skipped_update, gradient_made_in_jit, sunk)
    SCENARIOS = [(mode, run) for mode, run in SCENARIOS if run in CHOSEN]

report = {}
for index, (mode, run) in enumerate(SCENARIOS):
    ms.set_context(mode=ms.GRAPH_MODE if mode == "graph" else ms.PYNATIVE_MODE)
    ms.set_seed(1)
    weights = b"".join(weight.asnumpy().tobytes() for weight in run().get_parameters())
    report[f"{mode} {run.__name__}"] = {
        "first_step": index * STEPS,
        "weights": hashlib.sha256(weights).hexdigest(),
    }
Path("report.json").write_text(json.dumps(report))
