"""Keras under a distribution strategy. The models are in replica_scenarios.py."""

import json
import socket
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path

import numpy as np
from numpy.testing import assert_allclose, assert_array_equal

from tests.support.histories import assert_history_fits
from tests.support.recordings import read_rank
from tests.support.runtimes import on_runtimes

SCRIPT = Path(__file__).with_name("replica_scenarios.py")
RATE = 0.125
X = np.random.RandomState(0).normal(size=(24, 4)).astype("float32")


def values_of(folder, step):
    entries = (entry for entry in read_rank(folder)["tensors"] if entry["step"] == step)
    return {entry["name"]: np.load(folder / entry["file"]) for entry in entries}


def assert_two_ranks(out, strategy):
    folders = sorted(out.glob("rank_*"))
    assert [folder.name for folder in folders] == ["rank_0", "rank_1"]
    for manifest in map(read_rank, folders):
        assert (manifest["replicated_by"], manifest["status"]) == (strategy, "finished")
        assert (manifest["steps"], manifest["steps_run"]) == ([0, 1], 6)
    histories = list(map(assert_history_fits, folders))
    assert len({tuple(row["batch_checksum"] for row in it) for it in histories}) == 2
    first, second = ranks = [values_of(folder, 0) for folder in folders]
    assert list(first) == list(second)
    gradient = first["grad_out_kernel"] + second["grad_out_kernel"]
    for own in ranks:
        assert_allclose(own["hidden"], own["batch_x"] @ own["initial_hidden_kernel"], atol=1e-6)
        error = own["out"] - own["batch_y"]
        assert_allclose(own["loss"], np.mean(error**2) / 2, rtol=1e-5)
        assert_allclose(own["grad_out_kernel"], own["dropout"].T @ error / 8, atol=1e-6)
        moved = own["initial_out_kernel"] - own["weight_out_kernel"]
        assert_allclose(moved, RATE * gradient, atol=1e-6)
    finals = [values_of(folder, 5)["final_out_kernel"] for folder in folders]
    assert_array_equal(*finals)
    return ranks


def assert_own_rows(ranks):
    assert_array_equal(np.concatenate([own["batch_x"] for own in ranks]), X[:8])


def assert_own_moving_means(ranks):
    for own in ranks:
        assert_allclose(own["weight_norm_moving_mean"], 0.01 * own["hidden"].mean(0), atol=1e-6)


@on_runtimes("tf2new", "tf215", "tf26")
def test_each_mirrored_replica_is_a_rank(runtime, tmp_path, lent):
    is_keras_3 = runtime.name == "tf2new"  # It cannot loop over steps under this strategy.
    names = ["scaled", "on_batch" if is_keras_3 else "several_steps"]
    runtime.run(SCRIPT, tmp_path, *names, env=lent)
    ranks = assert_two_ranks(tmp_path / "scaled", "MirroredStrategy")
    assert_own_rows(ranks)
    assert_own_moving_means(ranks)


@on_runtimes("tf215", "tf26")
def test_each_worker_is_a_rank(runtime, tmp_path, lent):
    with ExitStack() as stack:
        servers = [stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(2)]
        cluster = {"worker": [f"127.0.0.1:{server.getsockname()[1]}" for server in servers]}

    def work(index):
        config = json.dumps({"cluster": cluster, "task": {"type": "worker", "index": index}})
        runtime.launch(SCRIPT, tmp_path, "fit", env=lent | {"TF_CONFIG": config})

    with ThreadPoolExecutor() as pool:
        list(pool.map(work, range(2)))
    ranks = assert_two_ranks(tmp_path / "fit", "MultiWorkerMirroredStrategy")
    assert_own_rows(ranks)
    assert_own_moving_means(ranks)
