"""What the doubles of Huawei's adapters get from a run in which the runtime loads itself."""

import subprocess

import pytest

from tests.support.recordings import read_rank
from tests.support.runtimes import on_runtimes

ESTIMATOR = """\
from npu_bridge.npu_init import *
from npu_bridge import _graphs


def model_fn(features, mode):
    loss = tf.reduce_sum(features * tf.get_variable("w", [2]))
    optimizer = NPUDistributedOptimizer(tf.train.GradientDescentOptimizer(0.1))
    train = optimizer.minimize(loss, tf.train.get_global_step())
    return tf.estimator.EstimatorSpec(mode, loss=loss, train_op=train)


def announced(name, function):
    return lambda *args: (print("EVENT", name(*args), flush=True), function(*args))[1]


class Spy(tf.train.SessionRunHook):
    def after_create_session(self, session, coord):
        print("EVENT deterministic", _graphs.runs[-1].options["deterministic"])
        session.close = announced(lambda: "close training", session.close)


first, shutdown = init_resource()
first.run = announced(lambda op: f"shutdown {op is shutdown}", first.run)
first.close = announced(lambda: "close first", first.close)
npu_plugin.npu_close = announced(lambda: "npu_close", npu_plugin.npu_close)
print("EVENT chosen", NPURunConfig(deterministic=0)._options["deterministic"])
estimator = NPUEstimator(model_fn, "model", NPURunConfig())
estimator.train(lambda: tf.data.Dataset.from_tensors([1.0, 2.0]).repeat(), [Spy()], steps=5)
"""

DEVICE = """\
import npu_device
import tensorflow.compat.v1 as tf
import sys, time
from porter_runtime import process

npu_device.open().as_default()
print("EVENT", *(npu_device.state.options[key] for key in ("deterministic", "dump_step")))
npu_device.distribute.all_reduce([])
process.SHUTDOWN_SECONDS = 1
device = sys.modules["npu_device.npu_device"]
device.close = lambda: (print("EVENT close", flush=True), time.sleep(999))
from npu_device.compat.v1.npu_init import *

npu_device.compat.enable_v1()
train = tf.train.GradientDescentOptimizer(0.1).minimize(tf.Variable(1.0) ** 2)
with tf.Session() as sess:
    sess.run(tf.global_variables_initializer())
    while True:
        sess.run(train)
"""


@pytest.fixture
def launch(runtime, tmp_path, lent):
    def run(script, **variables):
        (tmp_path / "train.py").write_text(script)
        env = {"PORTER_DUMP_DIR": tmp_path / "dumps", "PORTER_STEPS": "0-1", "PORTER_STOP": "1"}
        env = runtime.with_doubles({**lent, **env, **variables})
        command = [runtime.python, "train.py"]
        result = subprocess.run(
            command, cwd=tmp_path, env=env, capture_output=True, text=True, timeout=300
        )
        assert result.returncode == 0, result.stderr[-3000:]
        return [line[6:] for line in result.stdout.splitlines() if line.startswith("EVENT ")]

    return run


def finish_rank(folder):
    """Stands in for the other rank, which the first waits for."""
    folder.mkdir(parents=True)
    (folder / "manifest.json").write_text('{"status": "finished"}')


@on_runtimes("tf115")
def test_an_npu_estimator_is_deterministic_and_is_shut_down(launch, tmp_path):
    finish_rank(tmp_path / "dumps" / "rank_0")
    events = launch(ESTIMATOR, RANK_ID="1", RANK_SIZE="2")
    assert events == [
        *("chosen 0", "deterministic 1"),
        *("close training", "shutdown True", "close first", "npu_close"),
    ]
    manifest = read_rank(tmp_path / "dumps" / "rank_1")
    assert (manifest["deterministic"], manifest["replicated_by"]) == (["ascend"], "HCCL")


@on_runtimes("tf26")
def test_npu_device_gets_its_options_if_imported_first_and_cannot_hang_a_stop(launch, tmp_path):
    assert launch(DEVICE, PORTER_BACKEND="ascend") == ["1 0-1", "close"]
    manifest = read_rank(tmp_path / "dumps" / "rank_0")
    assert (manifest["steps"], manifest["replicated_by"]) == ([0, 1], None)


@on_runtimes("tf26")
def test_a_process_that_only_imports_the_adapter_claims_no_recording(launch, tmp_path):
    launch("import npu_device, npu_device.compat.v1.npu_init", PORTER_BACKEND="ascend")
    assert not (tmp_path / "dumps").exists()
