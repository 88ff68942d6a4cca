"""Scripts whose training no hook could be placed at, verified as they are."""

import json
import shlex
import socket

import pytest

import porter
from tests.support.runtimes import runtime_param
from tests.support.training import CASES

pytestmark = pytest.mark.spread


def compared(result):
    """The ranks, steps and roles of a pass."""
    assert result.passed, result.first_divergence
    return [{getattr(it, field) for it in result.tensors} for field in ("rank", "step", "role")]


@pytest.mark.parametrize(
    ("runtime", "script", "portable", "ranks", "steps"),
    [
        runtime_param("tf115", "session-made-late/train.py", False, {0}, {0, 1}, id="session"),
        runtime_param("ms", "jitted-step.py", False, {0}, {0, 1}, id="jit"),
        # These lack a seed, which a portable run does not need.
        runtime_param("tf115", "numpy-side-optimizer.py", True, {0}, {0, 1}, id="numpy"),
        runtime_param(
            "tf215", "tuner-search-is-the-training.py", True, {0}, {0, 1, 8, 9}, id="tuner"
        ),
        runtime_param(
            "tf215", "folds-train-in-worker-processes.py", True, {0, 1}, {0, 1, 9}, id="joblib"
        ),
    ],
)
def test_a_case_verifies(runtime, script, portable, ranks, steps):
    result = porter.verify([runtime.python, CASES / "unseen" / script], portable=portable)
    found_ranks, found_steps, roles = compared(result)
    assert (found_ranks, found_steps) == (ranks, steps)
    assert {"initial_weight", "gradient", "weight"} <= roles


@pytest.mark.parametrize("runtime", [runtime_param("tf215")])
def test_two_workers_of_a_strategy_are_two_ranks(runtime):
    with (
        socket.create_server(("127.0.0.1", 0)) as one,
        socket.create_server(("127.0.0.1", 0)) as two,
    ):
        cluster = {"worker": [f"127.0.0.1:{it.getsockname()[1]}" for it in (one, two)]}
    train = shlex.join(map(str, [runtime.python, CASES / "ranks/multi-worker.py"]))
    configs = (
        json.dumps({"cluster": cluster, "task": {"type": "worker", "index": n}}) for n in (0, 1)
    )
    launch = "".join(f"TF_CONFIG={shlex.quote(config)} {train} & " for config in configs) + "wait"
    ranks, steps, _ = compared(porter.verify(["sh", "-c", launch], timeout=300))
    assert (ranks, steps) == ({0, 1}, {0, 1, 9})
