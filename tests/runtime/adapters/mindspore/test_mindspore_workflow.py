"""From an unseeded, unhooked MindSpore script to a passed `verify`, in each style and mode."""

from typing import NamedTuple

import numpy as np
import pytest

import porter
from tests.support.recordings import read_rank
from tests.support.runtimes import runtime_param

SCRIPT = """\
import sys

import mindspore as ms
import numpy as np
from mindspore import nn, value_and_grad

x, y = np.random.rand(8, 3).astype("float32"), np.random.rand(8, 1).astype("float32")


def batches():
    return ms.dataset.NumpySlicesDataset((x, y), ["x", "y"]).batch(4)


def model_train(net):
    model = ms.train.Model(net, nn.MSELoss(), nn.SGD(net.trainable_params(), 0.1))
    model.train(1, batches())


def train_cell(net):
    optimizer = nn.SGD(net.trainable_params(), 0.1)
    cell = nn.TrainOneStepCell(nn.WithLossCell(net, nn.MSELoss()), optimizer)
    for inputs, labels in batches():
        cell(inputs, labels)


def gradient_loop(net):
    optimizer = nn.SGD(net.trainable_params(), 0.1)
    gradient = value_and_grad(nn.WithLossCell(net, nn.MSELoss()), None, optimizer.parameters)
    for inputs, labels in batches():
        loss, gradients = gradient(inputs, labels)
        optimizer(gradients)


trained = []
for mode in (ms.GRAPH_MODE, ms.PYNATIVE_MODE):
    ms.set_context(mode=mode)
    nets = [nn.Dense(3, 1) for _ in range(3)]
    model_train(nets[0])
    train_cell(nets[1])
    gradient_loop(nets[2])
    trained += [np.append(net.weight.asnumpy(), net.bias.asnumpy()) for net in nets]
np.save(sys.argv[1], trained)
"""
CASES = [
    f"{mode} {style}"
    for mode in ("graph", "pynative")
    for style in ("model_train", "train_cell", "gradient_loop")
]
STEPS = range(2 * len(CASES))
each_case = pytest.mark.parametrize("case", range(len(CASES)), ids=CASES)


class Workflow(NamedTuple):
    plain: np.ndarray
    dumped: np.ndarray
    steps: list
    verification: object


@pytest.fixture(scope="module", params=[runtime_param("ms")])
def workflow(request, tmp_path_factory):
    runtime, folder = request.param, tmp_path_factory.mktemp("workflow")
    script = folder / "train.py"
    script.write_text(SCRIPT)
    porter.fix([script])
    command = [runtime.python, script]

    runtime.run(script, "plain.npy", cwd=folder)
    porter.record(folder / "dumps", [*command, "dumped.npy"], steps=STEPS, full=True, cwd=folder)
    # This run is halted right after its last step, so a file that was still being written is lost.
    options = {"full": False, "tolerance": "exact", "cwd": folder, "in_place": True}
    verification = porter.verify([*command, "never.npy"], against=folder / "dumps", **options)
    assert not (folder / "never.npy").exists()

    rank, steps = folder / "dumps" / "rank_0", [{} for _ in STEPS]
    for entry in read_rank(rank)["tensors"]:
        steps[entry["step"]][entry["name"]] = np.load(rank / entry["file"])
    plain, dumped = np.load(folder / "plain.npy"), np.load(folder / "dumps/output/cwd/dumped.npy")
    return Workflow(plain, dumped, steps, verification)


@each_case
def test_a_fixed_script_passes_verify(workflow, case):
    assert workflow.verification.verdict == "pass"
    for step in (2 * case, 2 * case + 1):
        names = {tensor.name for tensor in workflow.verification.tensors if tensor.step == step}
        assert {"batch_x", "batch_y", "Dense", "loss", "grad_weight", "weight_bias"} <= names


@each_case
def test_dumping_changes_no_bit_of_the_weights(workflow, case):
    assert workflow.dumped[case].tobytes() == workflow.plain[case].tobytes()


@each_case
def test_numpy_retraces_the_training(workflow, case):
    steps = workflow.steps[2 * case : 2 * case + 2]
    weight, bias = steps[0]["initial_weight"], steps[0]["initial_bias"]
    for dumped in steps:
        output = dumped["batch_x"] @ weight.T + bias
        error = output - dumped["batch_y"]
        of_weight, of_bias = 2 * error.T @ dumped["batch_x"] / len(error), 2 * error.mean(0)
        weight, bias = weight - 0.1 * of_weight, bias - 0.1 * of_bias
        expected = {
            "Dense": output,
            "loss": np.mean(error**2),
            "grad_weight": of_weight,
            "grad_bias": of_bias,
            "weight_weight": weight,
            "weight_bias": bias,
        }
        for name, value in expected.items():
            np.testing.assert_allclose(dumped[name], value, rtol=1e-5, atol=1e-6, err_msg=name)
    np.testing.assert_allclose(workflow.plain[case], np.append(weight, bias), rtol=1e-5, atol=1e-6)
