"""Which process and which of its steps replay a recorded one. See replayer_scenarios.py."""

import json
import sys
from pathlib import Path

import pytest

import porter

SCRIPT = Path(__file__).with_name("replayer_scenarios.py")


@pytest.fixture
def job(tmp_path):
    return lambda name, **env: {
        "command": [sys.executable, SCRIPT, name],
        "cwd": tmp_path,
        "env": env,
        "timeout": 120,
    }


def places(replay):
    assert not (replay.missed or replay.unpinned)
    return [(it.rank, it.step) for fault in replay.faults for it in fault.seen]


def test_a_late_step_is_replayed_without_training_up_to_it(job, tmp_path):
    porter.record(tmp_path / "npu", steps=[5000], **job("long", FAULT="0 5000"))
    assert places(porter.replay(tmp_path / "npu", **job("long"))) == [(0, 5000)]


@pytest.mark.parametrize("name", ["stages", "folds"])
def test_a_step_is_not_held_to_the_settings_of_an_earlier_model(job, tmp_path, name):
    porter.record(tmp_path / "npu", steps=[0, 45, 46], **job(name, FAULT="0 46"))
    assert places(porter.replay(tmp_path / "npu", **job(name))) == [(0, 46)]


def test_a_second_model_may_come_later_than_it_was_recorded(job, tmp_path):
    porter.record(tmp_path / "npu", steps=[0, 5], **job("alternating", FAULT="0 5"))
    replay = porter.replay(tmp_path / "npu", **job("alternating", CRITIC_STEPS="40"))
    assert places(replay) == [(0, 5)]


def test_each_task_of_a_pool_replays_its_own_rank(job, tmp_path):
    porter.record(tmp_path / "npu", **job("pool", FAULT="1 1"))
    replay = porter.replay(tmp_path / "npu", **job("pool"))
    assert (replay.ranks, places(replay)) == ((0, 1, 2), [(1, 1)])


def test_a_replica_that_is_done_trains_on_with_one_that_is_not(job, tmp_path):
    porter.record(tmp_path / "npu", **job("launcher", FAULT="1 9"))
    replay = porter.replay(tmp_path / "npu", **job("launcher"))
    assert (replay.ranks, places(replay), replay.warnings) == ((0, 1), [(1, 9)], ())


def test_a_step_that_cannot_be_replayed_says_why_and_spares_the_others(job, tmp_path):
    porter.record(tmp_path / "npu", steps=range(4), **job("folds", FAULT="0 3"))
    paths = [tmp_path / f"npu/rank_0/step_{step}/trace.json" for step in range(4)]
    paths[1].unlink()
    for path, key in ((paths[2], "inputs"), (paths[3], "attributes")):
        trace = json.loads(path.read_text())
        trace["calls"][0][key] = None
        path.write_text(json.dumps(trace))
    replay = porter.replay(tmp_path / "npu", **job("folds"))
    assert (replay.verdict, replay.steps) == ("incomplete", (0,))
    missing, damaged, failed = (it.reason for it in replay.missed)
    assert missing == f"{paths[1]} is missing"
    assert damaged.startswith(f"{paths[2]} is damaged: ")
    assert failed.startswith("its replay failed with AttributeError: ")
