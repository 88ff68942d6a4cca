"""Recordings of two ranks or replicas, replayed. The steps are in ranks_scenarios.py."""

import json
import os
import socket
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path

import pytest

from tests.support.replays import Replays
from tests.support.runtimes import on_runtimes

SCRIPT = Path(__file__).with_name("ranks_scenarios.py")
FAULTS = {"": [], "slope": [("forward", "slope")], "update": [("update", "update")]}


class Jobs:
    """All of them share the recordings."""

    def __init__(self, runtime, folder, lent):
        self._runtime, self._folder = runtime, folder
        paths = os.pathsep.join([lent["PYTHONPATH"], str(Path(__file__).parents[2] / "support")])
        self._env = runtime.with_doubles({**lent, "PYTHONPATH": paths, "PORTER_JOB": "ranks"})

    def record(self, library, names, envs=({},), launcher=()):
        """With a process for each of `envs`."""

        def run(env):
            arguments = (SCRIPT, library, self._folder / "recorded", self._folder / "-", *names)
            self._runtime.launch(*launcher, *arguments, env=self._env | env)

        with ThreadPoolExecutor() as pool:
            list(pool.map(run, envs))

    def replay(self, library, names):
        """In one process."""
        runs = self._folder / library
        self._runtime.run(SCRIPT, library, self._folder / "recorded", runs, *names, env=self._env)
        for name in names:
            (runs / name / "recording").symlink_to(self._folder / "recorded" / name / "recording")
        return Replays.left_in(runs, SCRIPT)


@pytest.fixture
def jobs(runtime, tmp_path, lent):
    return Jobs(runtime, tmp_path, lent)


def assert_faults_of_rank_1(replays, names):
    for name in names:
        replays.assert_names(name, *FAULTS[name.partition("+")[2]])
        assert replays[name].ranks == (0, 1)
        assert {it.rank for fault in replays[name].faults for it in fault.seen} <= {1}


@on_runtimes("horovod")
def test_horovod_in_one_process_of_the_same_script_or_of_the_original(jobs, runtime):
    same, original = ["synchronized", "session+slope"], ["fit+slope", "eager+update", "function"]
    ranks = ["--gloo", "-np", "2", "-H", "127.0.0.1:2", "--network-interface", "lo"]
    launcher = [runtime.python.with_name("horovodrun"), *ranks, runtime.python]
    jobs.record("horovod", same + original, launcher=launcher)
    assert_faults_of_rank_1(jobs.replay("horovod", same), same)
    replays = jobs.replay("none", [*original, "synchronized"])
    assert_faults_of_rank_1(replays, original)
    assert any(it.op == "AllReduce" and it.status == "pass" for it in replays["function"].tensors)
    assert replays["synchronized"].verdict == "incomplete"
    assert all("other ranks" in it.reason for it in replays["synchronized"].unpinned)


@on_runtimes("tf215")
def test_two_workers_in_one_process(jobs):
    with ExitStack() as stack:
        servers = [stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(2)]
        cluster = {"worker": [f"127.0.0.1:{server.getsockname()[1]}" for server in servers]}
    configs = ({"cluster": cluster, "task": {"type": "worker", "index": n}} for n in range(2))
    names = ["fit+slope", "eager+update"]
    envs = [{"TF_CONFIG": json.dumps(config)} for config in configs]
    jobs.record("workers", [*names, "synchronized"], envs)
    assert_faults_of_rank_1(jobs.replay("workers", ["synchronized"]), ["synchronized"])
    assert_faults_of_rank_1(jobs.replay("none", names), names)


@on_runtimes("tf26")
def test_two_local_replicas_on_a_machine_with_one_device(jobs):
    names = ["fit+slope", "function+slope", "eager+update", "estimator+slope"]
    jobs.record("two_cpus", names)
    assert_faults_of_rank_1(jobs.replay("mirrored", names), names)
    [reason] = {it.reason for it in jobs.replay("none", names[1:2])[names[1]].missed}
    assert reason.startswith("the recorded process ran 2 replicas, and the command runs 1.")


@on_runtimes("tf115", "tf26")
def test_an_all_reduce_of_the_ascend_adapter_that_exchanges_nothing(jobs, runtime):
    """That of the double does not, and the update is right for what it has given."""
    name, marker = ("session", "minimize") if runtime.name == "tf115" else ("eager", "all-reduce")
    jobs.record("hccl", [name], [{"RANK_ID": str(n), "RANK_SIZE": "2"} for n in range(2)])
    replays = jobs.replay("none", [name])
    replays.assert_names(name, ("update", marker))
    assert "not the mean of what the 2 ranks have sent" in replays[name].faults[0].reason
