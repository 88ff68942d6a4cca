"""Users keep recordings for years, so those in `fixtures/recordings` are never made anew.

`train.py`, beside them, wrote them on TensorFlow 2.22. Only the name of its folder was changed.
"""

from pathlib import Path

import numpy as np
import pytest

import porter
from porter.dumps.migrations import from_version_1
from porter.verify.reference import open_reference

RECORDINGS = Path(__file__).parents[2] / "fixtures" / "recordings"
each_version = pytest.mark.parametrize(
    "folder", [RECORDINGS / "v1", RECORDINGS / "v2"], ids=["1", "2"]
)


@each_version
def test_it_opens_whole(folder):
    (manifest,) = open_reference(folder).manifests
    assert (manifest.rank, manifest.steps, manifest.steps_run) == (0, {0, 2}, 4)
    assert (manifest.full, manifest.frameworks["tensorflow"]) == (True, "2.22.0")
    assert sorted(tensor.path for tensor in manifest.tensors) == sorted(folder.rglob("*.npy"))
    line = next(tensor for tensor in manifest.tensors if tensor.key.name == "line")
    assert (line.role, line.op, line.inputs) == ("output", "Mul", ("batch_x",))
    assert (Path(line.source.file).name, line.source.line) == ("train.py", 15)


@each_version
def test_it_holds_what_its_script_computes(folder):
    (manifest,) = open_reference(folder).manifests
    stored = {(t.key.place.step, t.key.name): np.load(t.path) for t in manifest.tensors}
    slope = stored[0, "initial_slope"]
    assert slope.tolist() == [1, -2]
    for step in range(4):
        gradient = np.float32([step + 1, 0.5]) ** 2 * slope
        slope = slope - gradient / 8
        if step in manifest.steps:
            np.testing.assert_allclose(stored[step, "grad_slope"], gradient, rtol=1e-6)
    np.testing.assert_allclose(stored[3, "final_slope"], slope, rtol=1e-6)


@each_version
def test_it_is_compared_in_execution_order(folder):
    result = porter.compare(folder, folder, tolerance="exact")
    assert [tensor.status for tensor in result.tensors] == ["pass"] * 16
    roles = dict.fromkeys(tensor.role for tensor in result.tensors)
    assert " ".join(roles) == "initial_weight batch output loss gradient weight final_weight"


def test_the_versions_compare_with_each_other():
    result = porter.compare(RECORDINGS / "v1", RECORDINGS / "v2", tolerance="exact")
    assert (result.passed, result.coverage, len(result.tensors)) == (True, 1, 16)


@pytest.mark.parametrize(
    ("fields", "stopped"),
    [
        ({"steps_run": 3}, True),
        ({"steps_run": 3, "full": True}, False),
        ({"steps_run": 2}, False),
        ({"steps_run": 3, "stopped": False}, False),
    ],
)
def test_the_migration_tells_whether_porter_ended_the_run(fields, stopped):
    assert from_version_1({"requested_steps": [0, 2], **fields})["stopped"] is stopped
