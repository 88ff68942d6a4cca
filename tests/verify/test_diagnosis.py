"""The kind of a mismatch, and its line."""

import json
import linecache

import numpy as np
import pytest
from click.testing import CliRunner

import porter
from porter.cli.verify import verify
from tests.dumps.writers import write_recording


@pytest.mark.parametrize(
    ("fault", "kind", "name", "code"),
    [
        ("data", "data_order", "batch_x", "record.end_step"),
        ("initial", "initial_weights", "initial_kernel", "KERNEL = "),
        ("dropout", "dropout_mask", "thinned", "return Label"),
        ("inner dropout", "dropout_mask", "hidden", "return Label"),
        ("forward", "forward", "hidden", "return Label"),
        ("gradient", "gradient", "grad_kernel", "KERNEL = "),
        ("update", "update", "weight_kernel", "KERNEL = "),
        ("noise", "noise", "grad_kernel", "KERNEL = "),
    ],
)
def test_each_fault_is_told_apart(train, fault, kind, name, code):
    result = porter.verify([*train, "--fault", fault], steps=[0])
    first = result.first_divergence
    assert (first.kind, first.name) == (kind, name)
    assert code in linecache.getline(first.source.file, first.source.line)
    assert all((tensor.kind is None) == (tensor.status == "pass") for tensor in result.tensors)
    if fault != "dropout":
        assert next(t.kind for t in result.tensors if t.name == "thinned") != "dropout_mask"


def test_text_and_json_give_the_kind_and_the_line(train):
    command = ["--steps", "0", "--", *train, "--fault", "data"]
    text = CliRunner().invoke(verify, command).stdout
    document = json.loads(CliRunner().invoke(verify, ["--output-format", "json", *command]).stdout)
    first = document["first_divergence"]
    assert first["kind"] == "data_order"
    assert f"trainer.py:{first['source']['line']}\n  kind: data order." in text


@pytest.mark.parametrize(
    ("options", "hint"),
    [([], "try --steps 2-8"), (["--steps", "0-4"], ""), (["--steps", "0", "--full"], "steps 1-11")],
)
def test_a_fault_between_the_dumped_steps_is_pointed_at(train, options, hint):
    command = [*options, "--", *train, "--fault", "update", "--fault-from", "3"]
    result = CliRunner().invoke(verify, command)
    assert result.exit_code == 1
    assert hint in result.stdout
    assert ("begun earlier" in result.stdout) == bool(hint)


@pytest.mark.parametrize(
    ("role", "reference", "candidate", "kind"),
    [
        ("output", np.float32([1, 2]), np.float32([1.000001, 2]), "noise"),
        ("output", np.float64([1, 2]), np.float64([1.000001, 2]), "forward"),
        ("output", np.float16([1, 2]), np.float16([1.001, 2]), "noise"),
        ("output", np.float16([1, 2]), np.float16([1.02, 2]), "forward"),
        ("output", np.float32([1, 2]), np.float32([np.nan, 2]), "forward"),
        ("output", np.float32([1, 2]), np.float32([0, 0]), "forward"),
        ("output", np.float32([1, 2]), np.float32([1, 2, 3]), "forward"),
        ("output", [10**9], [10**9 + 1], "forward"),
        ("weight", np.float32([1, 2]), np.float32([1.000005, 2]), "update"),
        ("batch", np.float32([1, 2]), np.float32([1.0000001, 2]), "data_order"),
        ("gradient", np.float32([1e-9]), np.float32([-2e-9]), "gradient"),
        (None, np.float32([1]), np.float32([2]), None),
    ],
)
def test_only_rounding_is_noise(tmp_path, role, reference, candidate, kind):
    folders = [
        write_recording(tmp_path / name, {0: {"a": 1.0, "b": 1.0, "x": x}}, entry={"role": role})
        for name, x in (("reference", reference), ("candidate", candidate))
    ]
    assert porter.compare(*folders, tolerance="exact").first_divergence.kind == kind
