"""A small regression in NumPy that trains for long under the real runtime, with a history.

Its arguments are the number of steps and some faults, each as NAME or NAME@STEP.
"""

import os
import signal
import sys

import numpy as np
import porter_runtime
from porter_runtime import recording, sources
from porter_runtime.history.summary import Reducer, Scaled, Summary
from porter_runtime.labels import Label, Op, Weight
from porter_runtime.step import Step

STEPS, EPOCH, DECAY = int(sys.argv[1]), 40, 200
RANK = os.environ.get("RANK_ID")
FAULTS = {name: int(at or 0) for name, _, at in (it.partition("@") for it in sys.argv[2:])}
DTYPE = "float16" if "half" in FAULTS else "float32"

porter_runtime.start()
record, reducer = recording.current(), Reducer()
np.seterr(all="ignore")
random = np.random.RandomState(0)
X = random.normal(size=(EPOCH * 8, 16)).astype("float32")
NOISE = 0 if "noiseless" in FAULTS else 1
Y = (X @ random.normal(size=(16, 4)) + NOISE * random.normal(size=(len(X), 4))).astype("float32")
kernel = np.zeros((16, 4), "float32") + 0.1
KERNEL = Weight("kernel", "kernel", sources.caller())
record.on_finish(lambda: [(KERNEL, kernel, None)])


def since(fault):
    return step >= FAULTS.get(fault, STEPS)


def at(fault):
    return step == FAULTS.get(fault)


def summarize():
    if since("unsummarized"):
        raise ValueError("no such luck")
    return [Summary(reducer.reduce(tapped.filled(lambda tap: Scaled(tap.value))), lambda: tapped)]


for step in range(STEPS):
    if step % EPOCH == 0:
        order = np.random.RandomState(step + since("reshuffled")).permutation(len(X))
    rows = order.reshape(EPOCH, -1)[step % EPOCH]
    x, y = X[rows] * np.float32(1e5 if at("outlier") and RANK != "0" else 1), Y[rows]
    tapped = Step()
    if step == 0:
        tapped.tap_weight("initial_weight", KERNEL, kernel)
    tapped.tap(Label("x", "batch"), x, "x")
    hidden = (np.tanh(x @ kernel) if "bounded" in FAULTS else x @ kernel).astype(DTYPE)
    if "rounding" in FAULTS:  # as an NPU does it, inside a float32 tensor
        hidden = hidden.astype("float16").astype("float32")
    if "saturating" in FAULTS:
        hidden = np.clip(hidden, -65504, 65504)
    hidden *= 1.5 if since("forward") else 1
    source = sources.caller()  # line of hidden
    tapped.tap(Label("hidden", "output", op="Dense", inputs=("x",), source=source), hidden, "h")
    if "masked" in FAULTS:
        mask = np.where(np.eye(8, 4), -np.inf, 0).astype("float32")
        tapped.tap(Label("mask", "output", op="Mask"), mask, "mask")
    error = hidden.astype("float32") - y
    loss = np.mean(np.minimum(error**2, 100) if "robust" in FAULTS else error**2)
    loss *= np.float32(1 + 0.002 * max(0, step - FAULTS.get("growing", STEPS)))
    tapped.tap(Label("loss", "loss", inputs=("hidden",)), loss)
    gradient = x.T @ error / np.float32(len(x))
    if "robust" in FAULTS:
        gradient = gradient / max(1, np.linalg.norm(gradient) / 20)
    gradient *= np.float32(0.9 if since("gradient") else 1)
    is_skipped = at("scaler") or since("stalled") or ("skipping" in FAULTS and step < 5)
    if is_skipped:
        gradient[0] = np.inf
        record.course.skip_update()
    tapped.tap_gradients([(KERNEL, gradient)])
    updates = step - ("lagging" in FAULTS) * 5
    rate = 0.002 if updates >= DECAY and "undecayed" not in FAULTS else 0.02
    rate *= 1 if NOISE else 10
    if not is_skipped:
        kernel = kernel - np.float32(rate * (2 if since("update") else 1)) * gradient
    if at("last_bit"):
        kernel = np.nextafter(kernel, np.float32(9))
    optimizer = Op("SGD", sources.caller(), {} if "by_hand" in FAULTS else {"learning_rate": rate})
    tapped.tap_weight("weight", KERNEL, kernel, optimizer)
    record.end_step(tapped, summarize=summarize)
    if at("killed"):
        os.kill(os.getpid(), signal.SIGKILL)
    if "raising" in FAULTS and not np.isfinite(loss):
        raise ValueError("Invalid loss, terminating training.")
