"""Unedited programs on two ranks of the real Horovod, which talk through loopback."""

from pathlib import Path

import pytest

import porter
from tests.support.runtimes import on_runtimes

SCRIPT = Path(__file__).with_name("horovod_scenarios.py")

pytestmark = on_runtimes("horovod")


@pytest.fixture
def job(runtime, tmp_path):
    def job(*args):
        ranks = ["--gloo", "-np", "2", "-H", "127.0.0.1:2", "--network-interface", "lo"]
        command = [runtime.python.with_name("horovodrun"), *ranks, runtime.python, SCRIPT, *args]
        return {"command": command, "cwd": tmp_path, "timeout": 300}

    return job


@pytest.mark.parametrize(("style", "portable"), [("keras", False), ("session", True)])
def test_healthy_replicas_agree_once_they_are_broadcast(job, tmp_path, style, portable):
    recording = porter.record(tmp_path / "run", portable=portable, **job(style))
    assert (recording.ranks, recording.steps, recording.warnings) == ((0, 1), (0, 1, 9), ())
    result = porter.compare(recording.path, recording.path)
    assert [(it.status, it.replicated_by) for it in result.replicas] == [("agree", "Horovod")]
    lines = [line for it in result.tensors for line in (it.source, *it.stack)]
    assert {Path(line.file) for line in lines} == {SCRIPT}
    if style == "keras":
        replay = porter.replay(recording.path, **job(style))
        assert (replay.verdict, replay.ranks, replay.warnings) == ("pass", (0, 1), ())


def test_a_gradient_that_one_rank_leaves_out_of_the_average(job, tmp_path):
    [warning] = porter.record(tmp_path / "run", **job("tape", "0")).warnings
    assert warning.startswith("replicas disagree on weight_out_kernel (step 1, ")
    result = porter.verify(against=tmp_path / "run", tolerance="exact", **job("tape", "0"))
    [failure] = [it for it in result.tensors if it.status == "fail"]
    assert (failure.name, failure.step, failure.rank) == ("weight_out_kernel", 1, 0)
    assert failure.kind == "not_averaged"
    assert failure.reason.startswith("in both runs, rank 0 differs from rank 1")
