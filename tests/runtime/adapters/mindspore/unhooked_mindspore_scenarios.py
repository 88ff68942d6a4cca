"""Trains without hooks, four steps in each way, and reports on each in `report.json`.

The arguments choose scenarios. Without any, all of those in `SCENARIOS` run.
"""

import hashlib
import json
import sys
import threading
from pathlib import Path
from unittest import mock

import mindspore as ms
import numpy as np
import porter_runtime
from mindspore import nn, ops
from mindspore.experimental import optim

porter_runtime.add_dump_callback()
ms.device_context.cpu.op_tuning.threads_num(1)

RATE = 0.5
DATA = np.random.RandomState(0).rand(4, 4, 5).astype(np.float32)
BATCHES = [(ms.Tensor(rows[:, :3]), ms.Tensor(rows[:, 3:])) for rows in DATA]


class Net(nn.Cell):
    def __init__(self):
        super().__init__()
        self.fc = nn.Dense(3, 2)

    def construct(self, x, y):
        return ((self.fc(x) - y) ** 2).mean()


def repeat(step, batches=BATCHES):
    for x, y in batches:
        step(x, y)


def train_cell(net, optimizer=None):
    repeat(nn.TrainOneStepCell(net, optimizer or nn.SGD(net.trainable_params(), RATE)))


def loop_step(net, update):
    gradient = ms.value_and_grad(net, None, net.trainable_params())

    def step(x, y):
        loss, gradients = gradient(x, y)
        update(gradients)
        return loss

    return step


def evaluated_first(net):
    net(*BATCHES[0])
    train_cell(net)


def jitted(net):
    repeat(ms.jit(loop_step(net, nn.SGD(net.trainable_params(), RATE))))


def experimental(net):
    repeat(loop_step(net, optim.SGD(net.trainable_params(), RATE)))


def in_thread(net):
    thread = threading.Thread(target=train_cell, args=(net,))
    thread.start()
    thread.join()


class Descent(nn.Optimizer):
    def construct(self, grads):
        for index in range(len(grads)):
            ops.assign_sub(self.parameters[index], RATE * grads[index])
        return True


def own_optimizer(net):
    optimizer = Descent(RATE, net.trainable_params())
    repeat(loop_step(net, lambda gradients: optimizer(grads=gradients)))


class Outer(nn.Optimizer):
    def __init__(self, inner):
        super().__init__(RATE, inner.parameters)
        self.inner = inner

    def construct(self, gradients):
        return self.inner(gradients)


def wrapped_later(net):
    inner = nn.SGD(net.trainable_params(), RATE)
    repeat(loop_step(net, inner), BATCHES[:1])
    repeat(loop_step(net, Outer(inner)), BATCHES[1:])


class Agent(nn.Cell):
    """It holds an optimizer, but is no train cell."""

    def __init__(self, net):
        super().__init__(auto_prefix=False)
        self.net, self.optimizer = net, nn.SGD(net.trainable_params(), RATE)

    def construct(self, x, y):
        return self.net(x, y)


def agent(net):
    owner = Agent(net)
    gradient = ms.grad(owner, None, owner.optimizer.parameters)
    repeat(lambda x, y: (owner(x, y), owner.optimizer(gradient(x, y))))


class Branching(nn.TrainOneStepCell):
    """It also evaluates, and has a branch in its graph."""

    def construct(self, x, y, trains):
        loss = self.network(x, y)
        if trains:
            gradients = self.grad_no_sens(self.network, self.weights)(x, y)
            if loss > 0:
                loss = ops.depend(loss, self.optimizer(gradients))
        return loss


def branching(net):
    cell = Branching(net, nn.SGD(net.trainable_params(), RATE))
    repeat(lambda x, y: (cell(x, y, False), cell(x, y, True)))


def assigned(net):
    weights = net.trainable_params()

    @ms.jit
    def descend(weight, gradient):
        return ops.assign_sub(weight, RATE * gradient)

    repeat(loop_step(net, lambda gradients: list(map(descend, weights, gradients))))


def in_numpy(net):
    def update(gradients):
        for weight, gradient in zip(net.trainable_params(), gradients):
            weight.set_data(ms.Tensor(weight.asnumpy() - RATE * gradient.asnumpy()))

    repeat(loop_step(net, update))


class Applying(nn.Cell):
    def __init__(self, net):
        super().__init__(auto_prefix=False)
        self.net, self.weights = net, ms.ParameterTuple(net.trainable_params())
        self.moments = self.weights.clone("moments", "zeros")
        self.grad, self.momentum = ops.GradOperation(get_by_list=True), ops.ApplyMomentum()

    def construct(self, x, y):
        loss, gradients = self.net(x, y), self.grad(self.net, self.weights)(x, y)
        for index in range(len(gradients)):
            self.momentum(self.weights[index], self.moments[index], RATE, gradients[index], 0.0)
        return loss


def primitives(net):
    repeat(Applying(net))


class Both(nn.Cell):
    def __init__(self, net):
        super().__init__(auto_prefix=False)
        self.first = nn.TrainOneStepCell(net, nn.SGD([net.fc.weight], RATE))
        self.second = nn.TrainOneStepCell(net, nn.Adam([net.fc.bias], RATE))

    def construct(self, x, y):
        return self.first(x, y), self.second(x, y)


def two_optimizers(net):
    repeat(Both(net), BATCHES[:2])


class Dropping(nn.Cell):
    def __init__(self, net):
        super().__init__()
        self.net, self.drop = net, nn.Dropout(p=0.5)

    def construct(self, x, y):
        return self.net(self.drop(x), y)


def dropout(net):
    train_cell(Dropping(net).set_train())


class Counting(Dropping):
    """Python runs the first line, also in graph mode."""

    calls = 0

    def construct(self, x, y):
        self.calls += 1
        return self.net(ops.dropout(x, 0.5), y)


def interpreted(net):
    counting = Counting(net)
    train_cell(counting)
    assert counting.calls == len(BATCHES)


def count_reports(net):
    """Prints how many tensors each step's graph sends to the host."""
    stream = sys.modules["porter_runtime.adapters.mindspore.stream"].stream
    plain = nn.TrainOneStepCell(net, nn.SGD(net.trainable_params()))
    for cell, more in ((plain, ()), (Branching(net, nn.SGD(net.trainable_params())), (True,))):
        for x, y in BATCHES:
            with mock.patch.object(stream, "needs", wraps=stream.needs) as needs:
                cell(x, y, *more)
            print(sum(call.args[0] in ("output", "update") for call in needs.call_args_list))


class Noisy(Dropping):
    def construct(self, x, y):
        return self.net(x + ms.Tensor(np.random.rand(4, 3), ms.float32), y)


def host_noise(net):
    train_cell(Noisy(net))


def unused_optimizers(net):
    dropped = nn.Adam(Net().trainable_params())
    replaced = nn.Adam(net.trainable_params())
    step = loop_step(net, nn.SGD(net.trainable_params(), RATE))
    repeat(step)
    del dropped
    repeat(step, BATCHES * 5)
    return replaced


def no_training(net):
    model = ms.train.Model(net, optimizer=nn.SGD(net.trainable_params()))
    model.predict(*BATCHES[0])
    ms.export(net, *BATCHES[0], file_name="net", file_format="MINDIR")
    assert "construct" not in vars(net)


SCENARIOS = [
    *(f"graph {it}" for it in ("evaluated_first", "in_thread", "branching", "two_optimizers")),
    *(f"graph {it}" for it in ("own_optimizer", "primitives", "in_numpy")),
    *(f"graph {it}" for it in ("dropout", "interpreted")),
    *(f"pynative {it}" for it in ("jitted", "experimental", "wrapped_later", "agent", "branching")),
    *(f"pynative {it}" for it in ("two_optimizers", "primitives", "assigned")),
]
SCENARIOS.append("graph host_noise")  # No later graph has a twin.
SCENARIOS.append("pynative in_numpy")  # Its last step ends with the process.

report = {}
for scenario in sys.argv[1:] or SCENARIOS:
    mode, name = scenario.split()
    ms.set_context(mode=ms.GRAPH_MODE if mode == "graph" else ms.PYNATIVE_MODE)
    ms.set_seed(1)
    network = Net()
    globals()[name](network)
    weights = b"".join(weight.asnumpy().tobytes() for weight in network.get_parameters())
    report[scenario] = hashlib.sha256(weights + np.random.rand(1).tobytes()).hexdigest()
Path("report.json").write_text(json.dumps(report))
