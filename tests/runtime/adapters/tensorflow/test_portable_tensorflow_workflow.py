"""One fixed script, recorded with --portable on several TensorFlows, gives the same tensors."""

import json
import re

import numpy as np
import pytest
from click.testing import CliRunner

import porter
from porter.cli.group import porter as cli
from tests.support.runtimes import Runtime

pytestmark = pytest.mark.runtimes

SESSION = """\
import numpy as np
import tensorflow.compat.v1 as tf

tf.disable_v2_behavior()
digits = np.load("digits.npz")
rows = tf.data.Dataset.from_tensor_slices((digits["x"], digits["y"]))
rows = rows.shuffle(2000).map(lambda x, y: (tf.image.random_brightness(x, 0.1), y), 2)
x, y = tf.data.make_one_shot_iterator(rows.repeat().batch(32)).get_next()
keep = tf.placeholder_with_default(0.7, [])

filters = tf.Variable(tf.truncated_normal([3, 3, 1, 8], stddev=0.3), name="filters")
hidden = tf.reshape(tf.tanh(tf.nn.conv2d(x, filters, 1, "VALID")), [-1, 288])
hidden = tf.matmul(tf.nn.dropout(hidden, keep), tf.get_variable("mix", [288, 32]))
with tf.variable_scope("classes", initializer=tf.orthogonal_initializer()):
    scores = tf.matmul(tf.tanh(hidden), tf.get_variable("kernel", [32, 10]))
scores += tf.Variable(tf.random_uniform([10], -0.1, 0.1))
loss = tf.losses.sparse_softmax_cross_entropy(y, scores)
train_op = tf.train.MomentumOptimizer(0.05, 0.9).minimize(loss)

with tf.Session() as session:
    session.run(tf.global_variables_initializer())
    for _ in range(150):
        session.run(train_op)
    found = session.run(scores, {x: digits["test_x"], keep: 1.0})
print("ACCURACY", np.mean(found.argmax(1) == digits["test_y"]))
"""
ESTIMATOR = """\
import numpy as np
import tensorflow.compat.v1 as tf


def model_fn(features, labels, mode):
    hidden = tf.layers.conv2d(features["image"], 4, 3, activation=tf.tanh)
    hidden = tf.layers.batch_normalization(hidden, training=tf.placeholder_with_default(True, []))
    hidden = tf.layers.max_pooling2d(hidden, 2, 1, "same")
    hidden = tf.layers.dropout(tf.reshape(hidden, [-1, 6, 24]), 0.3, training=True)
    cell = tf.nn.rnn_cell.DropoutWrapper(tf.nn.rnn_cell.GRUCell(8), 0.8, 0.8)
    outputs, state = tf.nn.dynamic_rnn(cell, hidden, dtype=tf.float32)
    mean, variance = tf.nn.moments(outputs, 1)
    state = tf.nn.l2_normalize(tf.concat([state, mean, variance], 1), 1)
    loss = tf.losses.sparse_softmax_cross_entropy(labels, tf.layers.dense(state, 10))
    train_op = tf.train.AdagradOptimizer(0.1).minimize(loss, tf.train.get_global_step())
    return tf.estimator.EstimatorSpec(mode, loss=loss, train_op=train_op)


digits = np.load("digits.npz")
input_fn = tf.estimator.inputs.numpy_input_fn(
    {"image": digits["x"]}, digits["y"], 16, num_epochs=None, shuffle=True, num_threads=2
)
tf.estimator.Estimator(model_fn).train(input_fn, steps=20)
"""
TAPE = """\
import numpy as np
import tensorflow as tf
from tensorflow.keras import layers

digits = np.load("digits.npz")
rows = tf.data.Dataset.from_tensor_slices((digits["x"][::12], digits["y"][::12]))
rows = rows.shuffle(200).map(lambda x, y: (tf.image.random_flip_left_right(x), y)).batch(20)
model = tf.keras.Sequential(
    [layers.Conv2D(4, 3, activation="tanh"), layers.Dropout(0.3), layers.Flatten(),
     layers.Dense(16)]
)
classes = tf.Variable(tf.random.normal([16, 10], stddev=0.2), name="classes")
optimizer = tf.keras.optimizers.SGD(0.05, 0.9)


@tf.function
def step(x, y):
    with tf.GradientTape() as tape:
        scores = tf.nn.dropout(model(x, training=True), 0.2) @ classes
        loss = tf.reduce_mean(tf.nn.sparse_softmax_cross_entropy_with_logits(y, scores))
    weights = [*model.trainable_variables, classes]
    optimizer.apply_gradients(zip(tape.gradient(loss, weights), weights))


for epoch in range(2):
    for x, y in rows:
        step(x + tf.random.normal(x.shape, stddev=0.01), y)
"""
# The script, its runtimes, and the number of its weights.
STYLES = {
    "session": (SESSION, ("tf115", "tf26", "tf215", "tf2new"), 4),
    "estimator": (ESTIMATOR, ("tf115", "tf26", "tf215"), 12),
    "tape": (TAPE, ("tf26", "tf215", "tf2new"), 5),
}
PORTED = """\
import sys

import numpy as np
import tensorflow as tf

tf.set_random_seed(3)
x = tf.constant(np.linspace(-1, 1, 24, dtype="float32").reshape(8, 3))
if "--ported" in sys.argv:
    tf.constant(1, name="iterations_per_loop")
if "--noisy" in sys.argv:
    x += tf.random.normal([8, 3])
code = tf.contrib.slim.fully_connected(x, 5)
loss = tf.nn.l2_loss(tf.layers.dense(code, 3) - x)
train_op = tf.train.GradientDescentOptimizer(0.01).minimize(loss)
with tf.Session() as session:
    session.run(tf.global_variables_initializer())
    for _ in range(10):
        session.run(train_op)
"""


def run(*args):
    return CliRunner().invoke(cli, list(map(str, args)), catch_exceptions=False)


@pytest.fixture(scope="module")
def recorded(tmp_path_factory):
    """Gives the folder that holds a style's recordings, which are named after their runtimes."""
    folders = {}

    def record(style):
        if style not in folders:
            script, runtimes, _ = STYLES[style]
            folder = tmp_path_factory.mktemp(style)
            save_sorted_digits(folder / "digits.npz")
            (folder / "train.py").write_text(script)
            porter.fix([folder / "train.py"])
            for name in runtimes:
                command = [Runtime(name).python, "train.py"]
                porter.record(folder / name, command, portable=True, full=True, cwd=folder)
            folders[style] = folder
        return folders[style]

    return record


def dumped_names(folder):
    return {path.name.partition(".")[0] for path in folder.rglob("*.npy")}


def save_sorted_digits(path):
    from sklearn.datasets import load_digits

    x, y = load_digits(return_X_y=True)
    x, y = x.reshape(-1, 8, 8, 1).astype("float32") / 16, y.astype("int32")
    held_out = np.arange(len(y)) % 5 == 0
    order = np.flatnonzero(~held_out)[np.argsort(y[~held_out], kind="stable")]
    np.savez(path, x=x[order], y=y[order], test_x=x[held_out], test_y=y[held_out])


@pytest.mark.parametrize(
    ("style", "other"), [(style, name) for style in STYLES for name in STYLES[style][1][1:]]
)
def test_versions_match_from_bit_identical_weights(recorded, style, other):
    folder, (_, runtimes, weights) = recorded(style), STYLES[style]
    result = run("compare", folder / runtimes[0], folder / other, "--output-format", "json")
    printed = json.loads(result.stdout)
    assert (result.exit_code, printed["coverage"], printed["live_random_ops"]) == (0, 1, [])
    names = [dumped_names(folder / name) for name in (runtimes[0], other)]
    assert names[0] == names[1] >= {"dropout", "loss"}
    assert {0, 1, 9} <= {tensor["step"] for tensor in printed["tensors"]}
    differing = {"initial_weight": [], "batch": []}
    for tensor in printed["tensors"]:
        differing.get(tensor["role"], []).append(tensor["metrics"]["differing"])
    assert differing == {"initial_weight": [0] * weights, "batch": [0] * 6}
    assert any("every epoch repeats" in note for note in printed["notes"])


@pytest.mark.parametrize("name", STYLES["session"][1])
def test_data_sorted_by_class_still_trains(recorded, name):
    log = (recorded("session") / name / "training.log").read_text()
    assert float(re.search(r"ACCURACY (\S+)", log)[1]) > 0.9


@pytest.fixture
def command(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "train.py").write_text(PORTED)
    porter.fix(["train.py"])
    return [Runtime("tf115").python, "train.py"]


@pytest.mark.parametrize("portable", [False, True])
def test_an_added_op_changes_the_weights_only_of_a_plain_run(command, portable):
    porter.record("gpu", command, portable=portable)
    flags = ["--portable"] * portable + ["--output-format", "json"]
    result = run("verify", "--against", "gpu", *flags, "--", *command, "--ported")
    printed = json.loads(result.stdout)
    assert result.exit_code == (0 if portable else 1)
    if portable:
        assert {tensor["metrics"]["differing"] for tensor in printed["tensors"]} == {0}
    else:
        assert printed["first_divergence"]["name"].startswith("initial_")


def test_verify_lists_a_live_op_with_its_line(command, tmp_path):
    result = run("verify", "--portable", "--", *command, "--noisy")
    lines = (tmp_path / "train.py").read_text().splitlines()
    line = lines.index("    x += tf.random.normal([8, 3])") + 1
    assert result.exit_code == 0
    assert re.search(rf"Still random: RandomStandardNormal .*at train.py:{line}\b", result.output)


def test_all_ops_can_be_asked_for(command, tmp_path, monkeypatch):
    monkeypatch.setenv("PORTER_ALL_OPS", "1")
    porter.record("all", command, portable=True, steps=[0])
    assert {"dense_MatMul", "gradients_dense_MatMul_grad_MatMul"} < dumped_names(tmp_path / "all")
