"""`record`, `verify --against` and `runtime`."""

import json
import os
import re
import shlex
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner

import porter
from porter.cli.group import porter as cli
from porter.errors import PorterError


def run(*args):
    return CliRunner().invoke(cli, list(map(str, args)), catch_exceptions=False)


def contents(folder):
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


def edit_manifest(folder, **changes):
    path = Path(folder, "rank_0", "manifest.json")
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))


def test_a_recording_is_made_and_verified_on_its_own_steps(train, scratch):
    made = run("record", "runs/gpu", "--steps", "0-2,5,40", "--", *train)
    assert re.fullmatch(r"Recorded 25 tensors in runs/gpu \(steps 0, 1, 2, 5; .*B\)\n", made.stdout)
    assert "warning: the run ended without reaching step 40" in made.stderr
    assert Path("runs/gpu/training.log").read_text().startswith("step 0\nstep 1\n")
    before = contents("runs")
    checked = run("verify", "--against", "runs/gpu", "--", *train)
    assert checked.stdout.startswith("PASS: 25 tensors match (steps 0, 1, 2, 5; tolerance 0.0001)")
    assert "Compared: 4 of the 12 steps of the whole training" in checked.stdout
    assert "warning" not in checked.stderr
    assert (contents("runs"), list(scratch.iterdir())) == (before, [])


def test_against_goes_by_the_dtypes_and_keeps_only_a_failure(train):
    recording = porter.record("gpu", train)
    assert (recording.steps, recording.ranks, recording.tensor_count) == ((0, 1, 9), (0,), 19)
    assert porter.verify([*train, "--fault", "noise"], against="gpu")
    result = porter.verify([*train, "--fault", "noise"], against="gpu", tolerance="exact")
    assert sorted(os.listdir(result.kept)) == ["candidate", "candidate.log"]
    assert not porter.verify([*train, "--fault", "gradient"], against="gpu")


def test_against_can_take_a_part_of_the_recording(train):
    porter.record("gpu", train, full=True)
    result = porter.verify(train, against="gpu", steps=[1], tensors="loss,grad_*", full=False)
    assert [(t.step, t.name, t.status) for t in result.tensors] == [
        (1, "loss", "pass"),
        (1, "grad_kernel", "pass"),
    ]
    with pytest.raises(PorterError, match=r"lacks step 4\. It has 0,1,9: record it again"):
        porter.verify(train, against="gpu", steps=[1, 4])


def test_against_inherits_the_filter_and_the_final_weights(train):
    porter.record("gpu", train, steps=[0], full=True, tensors=["*_kernel"])
    assert Path("gpu/training.log").read_text().endswith("step 11\n")
    result = run("verify", "--against", "gpu", "--", *train)
    assert result.stdout.startswith("PASS: 4 tensors match (step 0; final weights; tolerance")
    result = porter.verify([*train, "--steps", "11"], against="gpu")
    assert [it.name for it in result.tensors if it.status == "fail"] == ["steps", "final_kernel"]


@pytest.mark.parametrize(
    ("recorded", "run_for", "reason"),
    [
        (12, 5, "the candidate ended after 5 steps"),
        (5, 12, "the reference ended after 5 steps"),
        (5, 7, "the reference ended after 5 steps"),
        (5, 3, "the candidate ended after 3 steps"),
        (5, 5, None),
    ],
)
def test_runs_that_end_at_different_steps_fail(train, recorded, run_for, reason):
    porter.record("gpu", [*train, "--steps", str(recorded)])
    result = porter.verify([*train, "--steps", str(run_for)], against="gpu", min_coverage=0)
    failures = [(it.kind, it.reason.split(",")[0]) for it in result.tensors if it.status == "fail"]
    assert failures == ([("length", reason)] if reason else [])


def test_the_final_weights_are_those_after_the_last_step(train):
    porter.record("gpu", train, steps=[0, 11], full=True)
    (final,), (last,) = (Path("gpu/rank_0").glob(p) for p in ("final/*", "step_11/weight_*"))
    assert np.array_equal(np.load(final), np.load(last))


def test_other_versions_and_thread_counts_are_warned_of(train):
    porter.record("gpu", train, env={"OMP_NUM_THREADS": "1"})
    edit_manifest("gpu", frameworks={"numpy": "1.18.5"})
    result = porter.verify(train, against="gpu", env={"OMP_NUM_THREADS": "2"})
    versions, threads = result.warnings
    assert versions.endswith(f"numpy is 1.18.5 in the recording and {np.__version__} in this run")
    assert threads.endswith("OMP_NUM_THREADS is 1 in the recording and 2 in this run")


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda: shutil.rmtree("gpu"), "cannot read the recording gpu"),
        (lambda: shutil.rmtree("gpu/rank_0"), "gpu is not a recording"),
        (lambda: shutil.rmtree("gpu/rank_0/step_1"), "incomplete.*step_1"),
        (lambda: os.truncate(next(Path("gpu").rglob("hidden*")), 130), "incomplete.*hidden"),
        (lambda: os.mkdir("gpu/rank_1"), "incomplete.*rank_1"),
        (lambda: edit_manifest("gpu", status="running"), "incomplete.*killed"),
        (lambda: edit_manifest("gpu", tensor_count=0), "incomplete.*no tensors"),
        (lambda: edit_manifest("gpu", steps_run="many"), "damaged"),
        (lambda: None, "no final weights: record it with --full"),
    ],
)
def test_an_unusable_recording_is_refused_before_anything_runs(train, damage, message):
    porter.record("gpu", train)
    damage()
    with pytest.raises(PorterError, match=message):
        porter.verify(["no-such-trainer"], against="gpu", full=True)


@pytest.mark.parametrize("wait", ["wait", "true"])
def test_ranks_are_recorded_even_if_their_launcher_does_not_wait(train, wait):
    def launch(*ranks):
        jobs = "".join(f"RANK_ID={rank} {shlex.join(train)} & " for rank in ranks)
        return ["sh", "-c", jobs + wait]

    assert porter.record("gpu", launch(0, 3)).ranks == (0, 3)
    result = porter.verify(launch(0, 3), against="gpu")
    assert result.passed
    assert {tensor.rank for tensor in result.tensors} == {0, 3}
    assert porter.verify(launch(3), against="gpu/rank_3")
    with pytest.raises(PorterError, match="the recording has ranks 0, 3, but this run has rank 3"):
        porter.verify(launch(3), against="gpu")


def test_a_folder_in_use_is_left_alone(train):
    Path("mine").mkdir()
    Path("mine/.notes").write_text("keep")
    for target, message in [("mine", "not empty"), ("mine/.notes", "Not a dir"), ("", "is empty")]:
        with pytest.raises(PorterError, match=message):
            porter.record(target, train)
    assert contents("mine") == {Path("mine/.notes"): b"keep"}


def test_a_failure_removes_only_an_empty_folder_of_porters_own(train):
    Path("mine").mkdir()
    for folder in ("mine", "new"):
        with pytest.raises(PorterError, match="command not found"):
            porter.record(folder, ["no-such-trainer", "{run}"])
    assert (os.listdir("mine"), Path("new").exists()) == ([], False)
    with pytest.raises(PorterError, match=r"(?s)exit status 2.*kept in mine"):
        porter.record("mine", [*train, "--unknown"])
    assert "--unknown" in Path("mine/training.log").read_text()


@pytest.mark.parametrize(
    "words", [["--", "python", "train.py"], ["gpu", "python", "train.py"], ["a", "b", "--", "c"]]
)
def test_record_does_not_guess_its_folder(train, words):
    result = run("record", *words)
    assert (result.exit_code, os.listdir()) == (2, ["scratch"])
    assert "record DIR -- python train.py" in result.stderr


def test_the_copied_runtime_records_by_the_printed_commands(train):
    lines = run("runtime", "lent here").stdout.splitlines()[1:]
    script = "\n".join(lines).replace("python train.py", shlex.join(train))
    subprocess.run(["sh", "-c", script], check=True, capture_output=True)
    assert porter.verify(train, against="recording", tolerance="exact")
    assert run("runtime", "lent here").exit_code == 0


def test_another_runtime_is_not_overwritten(tmp_path):
    module = porter.copy_runtime(tmp_path) / "names.py"
    module.write_text("mine")
    with pytest.raises(PorterError, match="never overwritten"):
        porter.copy_runtime(tmp_path)
    assert module.read_text() == "mine"
