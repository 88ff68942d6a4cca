"""The user's path from one Keras to another: fix a script, record it, compare or verify."""

import json

import pytest
from click.testing import CliRunner

import porter
from porter.cli.group import porter as cli
from porter.errors import PorterError
from tests.support.runtimes import Runtime, on_runtimes

CLASSIFIER = """\
import numpy as np
from tensorflow import keras
from tensorflow.keras import layers

x = np.random.normal(size=(100, 8, 8, 1)).astype("float32")
model = keras.Sequential(
    [
        layers.Conv2D(4, 3, activation="relu", input_shape=(8, 8, 1)),
        layers.GaussianNoise(0.1),
        layers.Flatten(),
        layers.Dense(16, activation="relu"),
        layers.Dropout(0.5),
        layers.Dense(3, activation="softmax"),
    ]
)
y = np.random.randint(3, size=100)
model.compile("adam", "sparse_categorical_crossentropy", metrics=["accuracy"])
model.fit(x, y, batch_size=16, epochs=3, shuffle=True, validation_split=0.2)
"""
RECURRENT = """\
import numpy as np
from tensorflow import keras

words = np.random.randint(20, size=(80, 5))
model = keras.Sequential()
model.add(keras.layers.Embedding(20, 4))
model.add(keras.layers.LSTM(3, dropout=0.2))
model.add(keras.layers.Dense(1))
model.compile("sgd", "mse")
model.fit(words, words[:, :1] / 20, batch_size=8)
"""
PATCHED = """\
import random
import sys

import numpy as np
import porter_runtime
from tensorflow import keras


def parts():
    methods = [keras.layers.Layer.add_weight, keras.layers.Dropout.call, keras.Model.fit]
    return [random.random, np.random.rand, *methods]


before = parts()
porter_runtime.start()
dropped = keras.layers.Dropout(0.5)(np.ones((1, 100), "float32"), training=True)
print(parts() == before, "porter_runtime.portable" in sys.modules, float(np.min(dropped)))
"""


def run(*args):
    return CliRunner().invoke(cli, list(map(str, args)), catch_exceptions=False)


def fixed(text, folder):
    (folder / "train.py").write_text(text)
    assert run("fix", folder / "train.py").exit_code == 0
    return folder / "train.py"


@pytest.fixture(scope="module")
def reference(tmp_path_factory):
    """The fixed classifier, and its whole training on Keras 3."""
    script = fixed(CLASSIFIER, tmp_path_factory.mktemp("reference"))
    return script, record(Runtime("tf2new"), script)


def record(runtime, script):
    folder = script.with_name(runtime.name)
    result = run("record", folder, "--portable", "--full", "--", runtime.python, script)
    assert result.exit_code == 0, result.output
    return folder


@on_runtimes("tf215", "tf115")
def test_one_script_matches_on_every_version(runtime, reference):
    script, folder = reference
    result = run("compare", folder, record(runtime, script), "--output-format", "json")
    printed = json.loads(result.stdout)
    assert (result.exit_code, printed["coverage"], printed["live_random_ops"]) == (0, 1, [])
    assert {tensor["step"] for tensor in printed["tensors"]} == {0, 1, 9, 14}
    roles = [tensor["role"] for tensor in printed["tensors"]]
    assert roles.count("initial_weight") == roles.count("final_weight") == 6
    drawn = [t for t in printed["tensors"] if t["role"] in ("initial_weight", "batch")]
    assert {tensor["metrics"]["differing"] for tensor in drawn} == {0}


@pytest.mark.runtimes
def test_the_default_lstms_change_is_traced_to_its_line(tmp_path):
    script, old = fixed(RECURRENT, tmp_path), tmp_path / "old"
    porter.record(old, [Runtime("tf115").python, script], portable=True)
    result = run("verify", "--against", old, "--portable", "--", Runtime("tf215").python, script)
    line = next(at for at, text in enumerate(script.read_text().split("\n"), 1) if "LSTM" in text)
    assert result.exit_code == 1
    assert "First divergence: lstm (step 0, output)" in result.output
    assert f"created at {script}:{line}\n" in result.output


@on_runtimes("tf2new", "tf215")
def test_nothing_is_patched_without_the_flag(runtime, tmp_path, lent):
    env = {**lent, "PORTER_DUMP_DIR": str(tmp_path)}
    assert runtime.run("-c", PATCHED, env=env).stdout.split() == ["True", "False", "0.0"]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ("keras.__version__ = '4.0.0'", r"does not understand Keras 4\.0\.0: it takes Keras 2"),
        (
            "del keras.src.layers.layer.Layer",
            r"does not understand Keras 3\..*add_weight or fit was not found",
        ),
        ("keras.backend.backend = lambda: 'jax'", "jax back end: set KERAS_BACKEND=tensorflow"),
    ],
)
def test_a_keras_that_is_not_understood_stops_the_run(change, message, tmp_path):
    code = f"import keras, porter_runtime; {change}; porter_runtime.start()"
    command, after_the_change = [Runtime("tf2new").python, "-c", code], {"PORTER_AUTOMATIC": "0"}
    with pytest.raises(PorterError, match=message):
        porter.record(tmp_path / "d", command, portable=True, env=after_the_change)
