"""Courses of training on a framework of two NumPy functions, for test_replayer.py.

Usage: replayer_scenarios.py NAME [ARGUMENT...]. FAULT holds the rank and step of a wrong layer.
"""

import multiprocessing
import os
import socket
import subprocess
import sys

import numpy as np
import porter_runtime
from porter_runtime import recording
from porter_runtime.labels import Label
from porter_runtime.replay.trace import Call, Capture, Change, Node, Trace, Value
from porter_runtime.sources import Source
from porter_runtime.step import Step

porter_runtime.add_dump_callback()


class Function(Node):
    def __init__(self, function, inputs, output):
        super().__init__("Function", inputs, [output])
        self.compute = lambda arrays: [function(*arrays)]


class Model:
    def __init__(self, name="dense", size=4, gain=1.0, rank=0):
        self.name, self.gain, self.rank = name, np.float32(gain), rank
        self.weight = np.linspace(0.1, 1, size, dtype="float32")

    def optimizer(self, rate):
        self.rate, self.line = np.float32(rate), Source(__file__, sys._getframe(1).f_lineno)
        return self

    def train(self, steps):
        for _ in range(steps):
            record = recording.current()
            step = Step()
            step.trace = self.step(
                step, os.environ.get("FAULT") == f"{self.rank} {record.next_step}"
            )
            record.end_step(step)

    def step(self, step, is_faulty):
        roles = ("input", "state", "result", "result")
        x, before, y, after = (Value(role, "float32", self.weight.shape, role) for role in roles)
        arrays = {x: np.random.rand(self.weight.size).astype("float32"), before: self.weight}
        forward = Function(lambda x, w: np.sin(x * w) * self.gain, [x, before], y)
        update = Function(lambda y, w: w - self.rate * y, [y, before], after)
        [arrays[y]] = forward.compute([arrays[x], self.weight])
        arrays[y] *= 1.5 if is_faulty else 1
        [self.weight] = [arrays[after]] = update.compute([arrays[y], self.weight])
        forward.call = Call("layer", self.name, "Dense", Source(__file__, 1), [x], [y], [before])
        update.call = Call("update", "SGD", "SGD", self.line, [y], [after], [before])
        step.tap(Label(self.name, "output"), arrays[y])
        changes = [Change(before, after, update.call)]
        return Capture(Trace([forward.call, update.call], changes=changes), arrays.get)


def long():
    model = Model().optimizer(0.001)
    model.train(2)
    assert "PORTER_REPLAY" not in os.environ, "the replay has trained on"
    model.train(5000)


def stages():
    model = Model()
    model.optimizer(0.01).train(30)
    model.optimizer(0.001).train(30)


def folds():
    for number in range(3):
        Model(f"dense_{number}", gain=number + 1).optimizer(0.01).train(20)


def alternating():
    critic, generator = Model().optimizer(0.01), Model("generator", 6).optimizer(0.01)
    for _ in range(3):
        critic.train(int(os.environ.get("CRITIC_STEPS", "5")))
        generator.train(1)


def task(rank):
    Model(gain=rank + 1, size=4 + rank // 2, rank=rank).optimizer(0.01).train(4)


def pool():
    with multiprocessing.Pool(1) as workers:
        workers.map(task, range(3), chunksize=1)


def launcher():
    ends = [end.detach() for end in socket.socketpair()]
    jobs = [
        subprocess.Popen(
            [sys.executable, __file__, "replica", str(end)],
            env={**os.environ, "RANK_ID": str(rank), "RANK_SIZE": "2"},
            pass_fds=[end],
        )
        for rank, end in enumerate(ends)
    ]
    sys.exit(max(job.wait() for job in jobs))


def replica(end):
    """It cannot take a step without the other one."""
    peer, model = socket.socket(fileno=int(end)), Model(rank=int(os.environ["RANK_ID"]))
    peer.settimeout(20)
    recording.current().replicate("a socket")
    for _ in range(20):
        peer.send(b".")
        peer.recv(1)
        model.optimizer(0.01).train(1)


if __name__ == "__main__":
    globals()[sys.argv[1]](*sys.argv[2:])
