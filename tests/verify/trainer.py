"""A small network in NumPy that trains under the real runtime, and can be given faults."""

import argparse
import os

import numpy as np
import porter_runtime
from porter_runtime import recording, sources
from porter_runtime.labels import Label, Weight
from porter_runtime.step import Step

parser = argparse.ArgumentParser()
parser.add_argument("--steps", type=int, default=12)
parser.add_argument("--fault", default="")
parser.add_argument("--fault-from", type=int, default=0)
parser.add_argument("--checkpoints")
args = parser.parse_args()

porter_runtime.start()
record = recording.current()
FIRST = os.path.basename(os.environ["PORTER_DUMP_DIR"]) == "reference"


def faulty(name, step=0):
    return name == args.fault and step >= args.fault_from and not FIRST


def generator(name):
    return np.random.RandomState(1 + faulty(name))


def label(name, role, **fields):
    return Label(name, role, source=sources.caller(), **fields)


data, masks, inner = generator("data"), generator("dropout"), generator("inner dropout")
kernel = generator("initial").normal(size=(8, 8))
checkpoint = args.checkpoints and os.path.join(args.checkpoints, "kernel.npy")
if checkpoint and os.path.exists(checkpoint):
    kernel = np.load(checkpoint)
kernel = kernel.astype("float32")
KERNEL = Weight("kernel", "kernel", sources.caller())
record.on_finish(lambda: [(KERNEL, kernel, None)])

for step in range(args.steps):
    tapped = Step()
    if step == 0:
        tapped.tap_weight("initial_weight", KERNEL, kernel)
    x = data.normal(size=(4, 8)).astype("float32")
    tapped.tap(Label("x", "batch"), x, "x")
    hidden = (x @ kernel) * (inner.rand(4, 8) < 0.7) * np.float32(1 + faulty("forward", step) / 100)
    tapped.tap(label("hidden", "output", op="Dense", inputs=("x",)), hidden, "hidden")
    dropped = hidden * (masks.rand(4, 8) < 0.5)
    tapped.tap(label("thinned", "output", op="Dropout", inputs=("hidden",)), dropped, "thinned")
    tapped.tap(label("loss", "loss", inputs=("thinned",)), np.sum(dropped**2) / 2)
    gradient = x.T @ dropped * np.float32(1 + faulty("gradient", step) / 100)
    if faulty("noise", step):
        gradient = np.nextafter(gradient, np.float32(np.inf))
    tapped.tap_gradients([(KERNEL, gradient)])
    kernel = kernel - np.float32(0.011 if faulty("update", step) else 0.01) * gradient
    tapped.tap_weight("weight", KERNEL, kernel)
    print("step", step)
    record.end_step(tapped)
    if checkpoint and step == 4:
        os.makedirs(args.checkpoints, exist_ok=True)
        np.save(checkpoint, kernel)
