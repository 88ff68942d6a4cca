"""What holds for every TensorFlow style: the vendor's dumper, kernels and thread counts."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from porter.runtime.adapters.tf_session.private_names import ESTIMATOR
from tests.support.forks import Job, outcome_of, run_jobs
from tests.support.recordings import read_rank
from tests.support.runtimes import on_runtimes, runtime_param

SCRIPT = Path(__file__).with_name("backend_scenarios.py")


@pytest.fixture(scope="module", params=[runtime_param("tf26")])
def out(request, tmp_path_factory, lent):
    folder = tmp_path_factory.mktemp("backend")
    env = {
        **request.param.with_doubles(lent),
        "PORTER_BACKEND": "tfdbg_ascend",
        "PORTER_STEPS": "1,2,4",
        "TF_NUM_INTEROP_THREADS": "5",
    }
    request.param.run(SCRIPT, "relative", cwd=folder, env=env)
    return folder / "relative"


def manifest(folder):
    return read_rank(folder / "rank_0")


@pytest.mark.parametrize("style", ["fit", "eager_tape", "function_tape", "session"])
def test_the_vendors_dumper_is_on_for_the_chosen_steps_alone(out, style):
    files = sorted((out / style / "rank_0" / "tfdbg_ascend").glob("*/*"))
    dumped = [(file.parent.name, np.load(file).item()) for file in files]
    assert dumped == [("step_1", 1), ("step_2", 2), ("step_4", 4)]
    assert manifest(out / style)["steps"] == [1, 2, 4]
    assert not list(out.parent.glob("*.npy"))


def test_only_a_device_with_deterministic_kernels_has_them_noted(out):
    assert manifest(out / "fit")["deterministic"] == []
    assert manifest(out / "adapter")["deterministic"] == ["ascend"]


def test_thread_counts_are_those_in_use(out):
    threads = manifest(out / "fit")["threads"]
    assert (threads["intra_op"], threads["inter_op"]) == (3, 5)


@pytest.mark.parametrize(
    ("version", "package", "cause"),
    [
        ("2.6.5", None, "PORTER_BACKEND is tfdbg_ascend, but that package is not installed"),
        ("2.6.5", "import absent", "cannot be loaded (No module named 'absent')"),
        ("1.15.5", "", "needs TensorFlow 2, and this is 1.15.5"),
        (None, "", "needs a TensorFlow 2 script that calls porter_runtime.start()"),
    ],
)
def test_a_dumper_that_cannot_be_had_stops_the_run(tmp_path, lent, version, package, cause):
    if package is not None:
        (tmp_path / "tfdbg_ascend.py").write_text(package)
    call = f"install(types.SimpleNamespace(__version__={version!r}))" if version else "switch_on()"
    script = f"import types; from porter_runtime.adapters.tensorflow import tfdbg; tfdbg.{call}"
    env = {**os.environ, **lent, "PORTER_DUMP_DIR": "dumps", "PORTER_BACKEND": "tfdbg_ascend"}
    result = subprocess.run(
        [sys.executable, "-c", script], cwd=tmp_path, env=env, capture_output=True, text=True
    )
    assert result.returncode == 2
    assert cause in result.stderr
    assert cause in manifest(tmp_path / "dumps")["error"]


LACKING = """\
import importlib, sys
import porter_runtime

module, _, name = sys.argv[1].partition(":")
delattr(importlib.import_module(module), name)
porter_runtime.start()
"""


@on_runtimes("tf115")
def test_a_release_that_lacks_a_private_name_stops_the_run(runtime, tmp_path, lent):
    get_seed = "tensorflow.python.data.util.random_seed:get_seed"
    cases = [
        ("tensorflow.python.eager.context:_context", "0", 2),
        ("tensorflow.python.ops.gradients_util:_GradientsHelper", "0", 2),
        (f"{ESTIMATOR}:_load_global_step_from_checkpoint_dir", "0", 2),
        (get_seed, "1", 2),
        (get_seed, "0", 0),
    ]
    script, jobs = tmp_path / "lacking.py", []
    script.write_text(LACKING)
    for number, (name, portable, _) in enumerate(cases):
        variables = {"PORTER_DUMP_DIR": f"dumps{number}", "PORTER_PORTABLE": portable}
        jobs.append(Job(script, [name], variables, tmp_path / f"job{number}"))
    run_jobs(runtime, "tensorflow", jobs, lent)
    for job, (name, _, status) in zip(jobs, cases, strict=True):
        outcome = outcome_of(job.result)
        assert outcome.status == status, outcome.output
        assert (f" lacks {name}." in outcome.output) == bool(status)
