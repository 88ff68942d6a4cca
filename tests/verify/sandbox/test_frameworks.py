"""The real frameworks save, delete and read back, and the user's files stay as they were."""

import shutil
from pathlib import Path

import pytest

import porter
from porter.dumps.layouts import read_recording
from tests.support.runtimes import runtime_param
from tests.support.training import CASES
from tests.verify.sandbox.support import crowd, run_protected, snapshot

SCENARIOS = Path(__file__).with_name("saving_scenarios.py")


@pytest.mark.parametrize(
    ("runtime", "framework"),
    [
        runtime_param("tf115", "tf1"),
        runtime_param("tf26", "tf2"),
        runtime_param("tf215", "tf2"),
        runtime_param("tf2new", "tf2"),
        runtime_param("ms", "ms"),
    ],
)
def test_every_way_of_saving(runtime, framework, tmp_path):
    project, outside = tmp_path / "project", tmp_path / "outside"
    for folder in (project / "copied", project / "absolute", outside):
        folder.mkdir(parents=True)
    crowd(project / "linked")
    folders = ["copied", "linked", project / "absolute", outside]
    trained = runtime.run(SCENARIOS, framework, "1", *folders, cwd=project).stdout
    expected = [line for line in trained.splitlines() if line.startswith("READ")]
    assert len(expected) > 4 * len(folders)
    assert all(line.endswith("True") for line in expected), trained
    before = snapshot(project, outside)
    for switch in "01":
        command = [runtime.python, SCENARIOS, framework, "2", *folders]
        log = run_protected(command, project, tmp_path / switch, PORTER_NO_OVERLAY=switch)
        assert [line for line in log.splitlines() if line.startswith("READ")] == expected
        assert snapshot(project, outside) == before


@pytest.mark.parametrize(
    ("runtime", "name", "saved"),
    [
        runtime_param("tf215", "keras-best-model", "best.keras", id="keras-best-model"),
        runtime_param("tf215", "checkpoint-manager", "ckpt/ckpt-30.index", id="checkpoint-manager"),
        runtime_param("tf115", "start-fresh", "model/model.ckpt-100.index", id="start-fresh"),
    ],
)
def test_verify_after_training_changes_no_file(runtime, name, saved, tmp_path):
    project = tmp_path / "project"
    project.mkdir()
    script = Path(shutil.copy(CASES / "files" / f"{name}.py", project / "train.py"))
    assert porter.fix(script).changes
    runtime.run(script, cwd=project)
    before = snapshot(project)
    assert project / saved in before
    command, mirrored = [runtime.python, "train.py"], {"PORTER_NO_OVERLAY": "1"}
    recording = porter.record(tmp_path / "mirrored", command, cwd=project, env=mirrored)
    (manifest,) = read_recording(recording.path)
    assert {tensor.source.file for tensor in manifest.tensors if tensor.source} == {str(script)}
    assert porter.verify(command, against=recording.path, tolerance="exact", cwd=project)
    assert snapshot(project) == before
