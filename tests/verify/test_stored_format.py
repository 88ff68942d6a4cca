"""Users keep recordings for years, so `fixtures/recordings/v1` is never made anew.

`train.py`, beside it, wrote it on TensorFlow 2.22. Only the folder in its `source` paths is cut.
"""

from pathlib import Path

import numpy as np

import porter
from porter.verify.reference import open_reference

V1 = Path(__file__).parents[2] / "fixtures" / "recordings" / "v1"


def test_version_1_opens_whole():
    (manifest,) = open_reference(V1).manifests
    assert (manifest.rank, manifest.steps, manifest.steps_run) == (0, {0, 2}, 4)
    assert (manifest.full, manifest.frameworks["tensorflow"]) == (True, "2.22.0")
    assert sorted(tensor.path for tensor in manifest.tensors) == sorted(V1.rglob("*.npy"))
    line = next(tensor for tensor in manifest.tensors if tensor.key.name == "line")
    assert (line.role, line.op, line.inputs) == ("output", "Mul", ("batch_x",))
    assert (line.source.file, line.source.line) == ("train.py", 15)


def test_version_1_holds_what_its_script_computes():
    (manifest,) = open_reference(V1).manifests
    stored = {(t.key.place.step, t.key.name): np.load(t.path) for t in manifest.tensors}
    slope = stored[0, "initial_slope"]
    assert slope.tolist() == [1, -2]
    for step in range(4):
        gradient = np.float32([step + 1, 0.5]) ** 2 * slope
        slope = slope - gradient / 8
        if step in manifest.steps:
            np.testing.assert_allclose(stored[step, "grad_slope"], gradient, rtol=1e-6)
    np.testing.assert_allclose(stored[3, "final_slope"], slope, rtol=1e-6)


def test_version_1_is_compared_in_execution_order():
    result = porter.compare(V1, V1, tolerance="exact")
    assert [tensor.status for tensor in result.tensors] == ["pass"] * 16
    roles = dict.fromkeys(tensor.role for tensor in result.tensors)
    assert " ".join(roles) == "initial_weight batch output loss gradient weight final_weight"
