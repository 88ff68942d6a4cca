"""The user's path on each Keras: an unseeded script is fixed, recorded and verified."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import porter
from tests.support.recordings import read_rank
from tests.support.runtimes import runtime_param

SCRIPT = """\
import hashlib

import numpy as np
{imports}

x = np.random.normal(size=(16, 4)).astype("float32")
y = np.random.normal(size=(16, 2)).astype("float32")


def batches():
    while True:
        rows = np.random.permutation(16)[:4]
        yield x[rows], y[rows]


class Net(keras.Model):
    def __init__(self):
        super().__init__()
        self.last = keras.layers.Dense(2, name="last")

    def call(self, inputs):
        return self.last(inputs)


dropout = keras.layers.Dropout(0.5, name="dropout")
stack = keras.Sequential([dropout, keras.layers.Dense(2, name="top")])
stack.compile(keras.optimizers.SGD(0.125), "mse"{options})
stack.fit(x, y, batch_size=4, verbose=0)

net = Net()
net.compile(keras.optimizers.SGD(0.125), "mse")
for start in range(0, 16, 4):
    net.train_on_batch(x[start : start + 4], y[start : start + 4])

inputs = keras.Input((4,))
shared = keras.layers.Dense(4, name="shared")
head = keras.Sequential([keras.layers.Dense(2, name="fc")], name="head")
graph = keras.Model(inputs, head(shared(shared(inputs))))
graph.compile(keras.optimizers.SGD(0.125), "mse")
graph.{fit}(batches(), steps_per_epoch=4, verbose=0)

weights = stack.get_weights() + net.get_weights() + graph.get_weights()
with open("trained.txt", "a") as log:
    log.write(hashlib.sha256(b"".join(w.tobytes() for w in weights)).hexdigest() + "\\n")
"""
BUNDLED = "from tensorflow import keras"
IN_PAIRS = ", steps_per_execution=2"
#: Each model's second step, with its last layer and the tensor that feeds that layer.
LAST_LAYERS = {1: ("top", "dropout"), 5: ("last", "batch_x"), 9: ("head_fc", "shared-2")}


def tensors_at(step, folder):
    entries = read_rank(folder)["tensors"]
    return {t["name"]: np.load(folder / t["file"]) for t in entries if t["step"] == step}


@pytest.mark.parametrize(
    ("runtime", "imports", "options", "fit"),
    [
        runtime_param("tf2new", "import keras", IN_PAIRS, "fit"),
        runtime_param("tf215", BUNDLED, IN_PAIRS, "fit_generator"),
        runtime_param("tf115", BUNDLED, "", "fit_generator"),
        runtime_param("tf115", "import keras", "", "fit_generator", id="tf115-standalone"),
    ],
)
def test_fixed_script_verifies_and_trains_as_if_undumped(runtime, imports, options, fit, tmp_path):
    script, recording = tmp_path / "train.py", tmp_path / "recording"
    script.write_text(SCRIPT.format(imports=imports, options=options, fit=fit))
    porter.fix([script])
    command = [runtime.python, script]
    where = {"cwd": tmp_path, "in_place": True}  # Each run appends to one file.

    runtime.run(script, cwd=tmp_path)
    porter.record(recording, command, steps=[0, 1, 4, 5, 8, 9], full=True, **where)
    result = porter.verify(command, against=recording, tolerance="exact", **where)

    assert result.verdict == "pass"
    undumped, *dumped = (tmp_path / "trained.txt").read_text().split()
    assert dumped == [undumped, undumped]
    for step, (layer, source) in LAST_LAYERS.items():
        before, now = (tensors_at(number, recording / "rank_0") for number in (step - 1, step))
        kernel, bias = before[f"weight_{layer}_kernel"], before[f"weight_{layer}_bias"]
        error = now[source] @ kernel + bias - now["batch_y"]
        gradient = now[source].T @ error * 2 / error.size
        assert_allclose(now["loss"], np.mean(error**2), rtol=1e-5)
        assert_allclose(now[f"grad_{layer}_kernel"], gradient, atol=1e-5)
        assert_allclose(now[f"weight_{layer}_kernel"], kernel - 0.125 * gradient, atol=1e-5)
