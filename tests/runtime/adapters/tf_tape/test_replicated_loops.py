"""Custom loops under real strategies. The loops are in replicated_loops_scenarios.py."""

import json
import pickle
import socket
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from functools import cache
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from tests.support.histories import assert_history_fits
from tests.support.recordings import read_rank
from tests.support.runtimes import runtime_param

SCRIPT = Path(__file__).with_name("replicated_loops_scenarios.py")
SCENARIOS = {
    "MirroredStrategy": ["function", "eager", "in_a_loop", "left_out"],
    "MultiWorkerMirroredStrategy": ["function", "eager", "left_out"],
}
RATE = 0.125
X = np.random.RandomState(0).normal(size=(3, 2, 4, 3)).astype("float32")
TRAINED = ["norm_gamma", "norm_beta", "out_kernel", "out_bias"]


def worker_variables():
    with ExitStack() as stack:
        sockets = [stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(2)]
        cluster = {"worker": [f"127.0.0.1:{each.getsockname()[1]}" for each in sockets]}
    tasks = ({"type": "worker", "index": index} for index in range(2))
    return [{"TF_CONFIG": json.dumps({"cluster": cluster, "task": task})} for task in tasks]


@pytest.fixture(scope="module")
def record(tmp_path_factory, lent):
    @cache
    def record(runtime, strategy):
        out = tmp_path_factory.mktemp("replicas")
        env = {**lent, "PORTER_STEPS": "0,2", "PORTER_FULL": "1"}
        command = SCRIPT, out, *SCENARIOS[strategy]
        if strategy == "MirroredStrategy":
            runtime.run(*command, env=env)
        else:
            with ThreadPoolExecutor() as pool:
                variables = ({**env, **own} for own in worker_variables())
                list(pool.map(lambda env: runtime.launch(*command, env=env), variables))
        return out

    return record


def values(folder, step):
    entries = (entry for entry in read_rank(folder)["tensors"] if entry["step"] == step)
    return {entry["name"]: np.load(folder / entry["file"]) for entry in entries}


@pytest.mark.parametrize(
    ("runtime", "strategy", "name"),
    [
        runtime_param(runtime, strategy, name, id=f"{runtime}-{strategy}-{name}")
        for runtime in ("tf2new", "tf215", "tf26")
        for strategy, names in SCENARIOS.items()
        for name in names
        if runtime != "tf215" or strategy == "MirroredStrategy"
    ],
)
def test_each_replica_is_a_rank_with_tensors_of_its_own(record, runtime, strategy, name):
    out = record(runtime, strategy) / name
    folders = sorted(out.glob("rank_*"))
    results = [pickle.loads(path.read_bytes()) for path in out.glob("*.pkl")]

    assert [folder.name for folder in folders] == ["rank_0", "rank_1"]
    assert results
    assert all(result["dumped"] == result["undumped"] for result in results)
    for manifest in map(read_rank, folders):
        assert (manifest["steps"], manifest["steps_run"]) == ([0, 2], 3)
        assert manifest["replicated_by"] == strategy
    for folder in folders:
        assert_history_fits(folder)
    first, last = ([values(folder, step) for folder in folders] for step in (0, 2))
    assert list(first[0]) == list(first[1])
    for rank, own in enumerate(first):
        assert_array_equal(own["batch_x"], X[0, rank])
        assert_array_equal(last[rank]["batch_x"], X[2, rank])
        error = own["out"] - own["batch_y"]
        assert_allclose(own["loss"], np.mean(error**2) / 2, rtol=1e-5)
        assert_allclose(own["grad_out_kernel"], own["norm"].T @ error / error.size, atol=1e-6)
        for part in TRAINED:
            is_left_out = (name, rank, part) == ("left_out", 1, "out_bias")
            gradient = sum(each[f"grad_{part}"] for each in ([own] if is_left_out else first))
            moved = own[f"initial_{part}"] - RATE * gradient
            assert_allclose(own[f"weight_{part}"], moved, atol=1e-6, err_msg=part)
            assert_array_equal(last[rank][f"final_{part}"], last[rank][f"weight_{part}"])
    same = [np.array_equal(*(own[f"weight_{part}"] for own in first)) for part in TRAINED]
    assert same == [True, True, True, name != "left_out"]
