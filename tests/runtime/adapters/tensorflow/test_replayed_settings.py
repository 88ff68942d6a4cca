"""A late step of an optimizer that keeps both its settings and its counters in variables."""

import pytest

import porter
from tests.support.runtimes import on_runtimes

KERAS = """\
import os
import numpy as np
from tensorflow import keras
model = keras.Sequential([keras.layers.Dense(8)])
model.compile(keras.optimizers.Nadam(beta_1=float(os.environ["BETA"])), "mse")
model.fit(np.random.rand(200, 4), np.random.rand(200, 8), batch_size=4, verbose=0)
"""
SESSION = """\
import tensorflow as tf
loss = tf.reduce_mean(tf.square(tf.layers.dense(tf.random.normal([4, 4]), 8) - 1))
train = tf.train.AdamOptimizer().minimize(loss)
with tf.Session() as session:
    session.run(tf.global_variables_initializer())
    for _ in range(50):
        session.run(train)
"""


@pytest.fixture
def replayed(tmp_path):
    def run(runtime, script, step, beta):
        (tmp_path / "train.py").write_text(script)
        job = {"command": [runtime.python, "train.py"], "cwd": tmp_path, "timeout": 300}
        porter.record(tmp_path / f"npu{step}{beta}", steps=[step], env={"BETA": beta}, **job)
        return porter.replay(tmp_path / f"npu{step}{beta}", env={"BETA": "0.9"}, **job)

    return run


@on_runtimes("tf26")
def test_a_setting_is_never_taken_from_the_recording_unnoticed(replayed, runtime):
    assert replayed(runtime, KERAS, 40, "0.9").verdict == "pass"
    [fault] = replayed(runtime, KERAS, 3, "0.5").faults
    assert (fault.kind, fault.source.line) == ("update", 5)
    late = replayed(runtime, KERAS, 40, "0.5")
    assert late.verdict == "incomplete"
    assert "beta_1 is 0.5 in the recording and 0.9 here" in late.unpinned[0].reason


@on_runtimes("tf115")
def test_the_powers_of_adam_are_no_settings(replayed, runtime):
    assert replayed(runtime, SESSION, 40, "0.9").verdict == "pass"
