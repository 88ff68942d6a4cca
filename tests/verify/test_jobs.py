"""Jobs of several processes: which ranks they get, how they stop, and how they fail."""

import json
import os
import shlex
import subprocess
import sys
import textwrap
from pathlib import Path

import numpy as np
import pytest

import porter
from porter.errors import PorterError
from porter.verify import supervisor

TRAINER = """\
import multiprocessing, os, subprocess, sys, time
from porter_runtime import attachment, journal, process, recording
from porter_runtime.labels import Label
from porter_runtime.step import Step

def train(value, steps=10**6, delay=0):
    time.sleep(delay)
    attachment.attach()
    for _ in range(steps):
        step = Step()
        step.tap(Label("loss", "loss"), float(value))
        recording.current().end_step(step)

def first_is_late(value, steps=10**6):
    train(value, steps, delay=0.5 * (value == 0))

def briefly(value):
    first_is_late(value, steps=3)

def draw(_):
    import random, numpy as np
    from porter_runtime.portable import host_random
    train(host_random.fresh("kernel").uniform(()) + random.random() + np.random.rand(), steps=1)

def crash(steps):
    journal.saw("a model")
    train(1, steps)
    time.sleep(0.6)
    os.kill(os.getpid(), 9)

def call(code):
    exec(code)
"""
PYTHON = shlex.quote(sys.executable)


@pytest.fixture(autouse=True)
def _impatient(monkeypatch):
    monkeypatch.setattr(supervisor, "LINGER_SECONDS", 0.5)


def job(body):
    Path("trainer.py").write_text(TRAINER)
    main = textwrap.indent(textwrap.dedent(body), "    ")
    Path("job.py").write_text(f"from trainer import *\nif __name__ == '__main__':\n{main}")
    return [sys.executable, "job.py"]


def losses(folder="dumps"):
    """The value with which each rank trained."""
    files = sorted(Path(folder).glob("rank_*/step_0/loss.*"))
    return {int(path.parts[-3][5:]): float(np.load(path)) for path in files}


def launch(size, body):
    """A launcher that waits for all ranks, and passes none of their failures on."""
    job(body)
    ranks = (f"RANK_ID={rank} RANK_SIZE={size} {PYTHON} job.py & " for rank in range(size))
    return ["sh", "-c", "".join(ranks) + "wait"]


POOLS = {
    "Pool": "multiprocessing.Pool(2).map(work, range(5), chunksize=1)",
    "spawned Pool": """
        with multiprocessing.get_context("spawn").Pool(2) as pool:
            [result.get() for result in [pool.apply_async(work, [n]) for n in range(5)]]
    """,
    "executor": """
        from concurrent.futures import ProcessPoolExecutor
        list(ProcessPoolExecutor(2).map(work, range(5)))
    """,
}


@pytest.mark.parametrize("pool", POOLS)
def test_the_first_tasks_of_a_pool_are_ranks_in_the_order_of_their_submission(pool):
    recording = porter.record("dumps", job(POOLS[pool].replace("work", "first_is_late")))
    assert (losses(), recording.steps, recording.warnings) == ({0: 0, 1: 1}, (0, 1, 9), ())
    assert json.loads(Path("dumps/rank_1/manifest.json").read_text())["rank"] == 1


def test_short_tasks_each_get_a_rank(sandbox):
    porter.record("dumps", job(POOLS["spawned Pool"].replace("work", "briefly")))
    assert losses() == {n: n for n in range(5)}


def test_a_job_that_porter_does_not_start_numbers_its_tasks_too():
    lent = porter.copy_runtime("lent").parent.absolute()
    env = {"PYTHONPATH": str(lent), "PORTER_DUMP_DIR": "dumps", "PORTER_STOP": "1"}
    command = job(POOLS["executor"].replace("work", "briefly"))
    subprocess.run(command, env=os.environ | env | {"PORTER_STEPS": "0"}, check=True, timeout=60)
    assert losses() == {n: n for n in range(5)}
    again = subprocess.run(job("train(9)"), env=os.environ | env, capture_output=True, text=True)
    assert (again.returncode, "never overwritten" in again.stderr) == (2, True)


def test_a_parent_that_waits_for_the_results_of_stopped_workers_is_ended():
    command = job("""
        for value in range(2):
            multiprocessing.Process(target=first_is_late, args=[value]).start()
        multiprocessing.Queue().get()
    """)
    porter.record("dumps", command, env={"RANK_ID": "0"})
    assert losses() == {0: 0, 1: 1}


def test_workers_are_not_held_up_under_a_parent_that_has_trained():
    command = job("""
        train(7, steps=2)
        multiprocessing.Pool(1).starmap(train, [(1, 12)])
        results = multiprocessing.Queue()
        multiprocessing.Process(target=lambda: results.put(train(2, 12))).start()
        results.get()
    """)
    porter.record("dumps", command, timeout=20)
    assert losses() == {0: 7, 1: 1, 2: 2}


def test_a_portable_task_draws_the_same_whichever_worker_runs_it():
    body = """
        import random
        for _ in range(2):
            fork = multiprocessing.Process(target=lambda: train(random.random(), steps=1))
            fork.start()
            fork.join()
        multiprocessing.Pool(1, maxtasksperchild=int(sys.argv[1])).map(draw, range(2), chunksize=1)
    """
    for tasks in "12":
        porter.record(tasks, [*job(body), tasks], portable=True)
    assert losses("1") == losses("2")
    assert len(set(losses("1").values())) == 4


@pytest.mark.parametrize(
    ("cluster", "task", "rank"),
    [
        ({"worker": ["a", "b"]}, ("worker", 1), 1),
        ({"chief": ["a"], "worker": ["b", "c"], "ps": ["d"]}, ("worker", 1), 2),
        ({"chief": ["a"], "worker": ["b"]}, ("chief", 0), 0),
        ({"worker": ["a"]}, ("worker", 0), 5),
    ],
)
def test_tf_config_gives_the_rank(cluster, task, rank):
    config = json.dumps({"cluster": cluster, "task": {"type": task[0], "index": task[1]}})
    env = {"TF_CONFIG": config, "SLURM_PROCID": "5"}
    assert porter.record("dumps", job("train(1)"), env=env).ranks == (rank,)


def test_a_rank_in_the_background_that_is_slow_to_start_is_waited_for():
    job("""
        while os.environ["RANK_ID"] == "1" and time.process_time() < 1.5:
            pass
        train(0)
    """)
    launcher = f"RANK_ID=0 {PYTHON} job.py & RANK_ID=1 {PYTHON} job.py &"
    assert porter.record("dumps", ["sh", "-c", launcher]).ranks == (0, 1)


def test_a_stopped_rank_stays_until_the_others_are_done():
    command = launch(
        2,
        """
        import socket
        if os.environ["RANK_ID"] == "0":
            server = socket.socket(socket.AF_UNIX)
            server.bind(f"\\0{os.environ['PORTER_JOB']}")
            server.listen()
            while not os.path.exists("dumps/rank_1"):
                time.sleep(0.01)
            train(0)
        train(1, steps=9)
        while "finished" not in os.popen("cat dumps/rank_0/manifest.json").read():
            time.sleep(0.01)
        time.sleep(0.3)
        socket.socket(socket.AF_UNIX).connect(f"\\0{os.environ['PORTER_JOB']}")
        train(1)
        """,
    )
    assert porter.record("dumps", command).ranks == (0, 1)


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ("raise KeyError('shard')", "rank 1 failed: KeyError: 'shard'"),
        ("train(1, steps=2); raise KeyError('shard')", "rank 1 failed: KeyError: 'shard'"),
        ("train(1, steps=2); time.sleep(1); os.kill(os.getpid(), 9)", "rank 1 was killed"),
        ("sys.exit('no data')", "rank 1 failed: no data"),
        ("train(1, steps=2); exit(3)", "rank 1 failed: exit status 3"),
        ("sys.exit()", "rank 1 has ended. The rest of the job has done nothing"),
        ("process.fail('no such model')", "the runtime ended the run in rank 1: no such model"),
    ],
)
def test_a_rank_that_fails_ends_the_others(fault, message, monkeypatch):
    monkeypatch.setattr(supervisor, "STALL_SECONDS", 2 if "exit()" in fault else 1000)
    body = f"""
        attachment.attach()
        if os.environ["RANK_ID"] == "1":
            while not os.path.exists("dumps/rank_0"):
                time.sleep(0.01)
            {fault}
        train(0, steps=2)
        time.sleep(1000)
    """
    with pytest.raises(PorterError, match=message):
        porter.record("dumps", launch(2, body), timeout=100)


def test_a_rank_that_fails_before_its_first_step_is_not_left_out():
    body = "attachment.attach(); train(1 / (1 - int(os.environ['RANK_ID'])))"
    with pytest.raises(PorterError, match="rank 1 failed: ZeroDivisionError"):
        porter.record("dumps", launch(2, body))


def test_a_rank_that_numbers_itself_after_its_imports_is_not_left_out():
    job("""
        attachment.attach()
        os.environ.update(RANK=sys.argv[1], WORLD_SIZE="2")
        sys.exit(train(0) if sys.argv[1] == "0" else 4)
    """)
    with pytest.raises(PorterError, match="rank 1 failed: exit status 4"):
        porter.record("dumps", ["sh", "-c", f"{PYTHON} job.py 0 & {PYTHON} job.py 1 & wait"])


def test_a_worker_that_fails_is_not_left_out():
    command = job("""
        multiprocessing.Process(target=train, args=[0]).start()
        multiprocessing.Process(target=train, args=[1, None]).start()
        multiprocessing.Queue().get()
    """)
    with pytest.raises(PorterError, match="the worker Process-2 failed"):
        porter.record("dumps", command)


@pytest.mark.parametrize(
    ("tasks", "message"),
    [
        (["crash(2)"], "rank 0 was killed"),
        (["crash(0)"], "the worker ForkPoolWorker-. was killed. The rest of the job has done"),
        (["train(0)", "crash(0)"], "the worker ForkPoolWorker-. was killed"),
        (["train(0)", "1 / 0", "train(2)"], "a task of ForkPoolWorker-. failed: ZeroDivisionError"),
    ],
)
def test_a_task_that_is_lost_fails_the_run(tasks, message, monkeypatch):
    monkeypatch.setattr(supervisor, "STALL_SECONDS", 1)
    monkeypatch.setattr(supervisor, "IDLE_SECONDS", 1.5)
    with pytest.raises(PorterError, match=message):
        porter.record("dumps", job(f"multiprocessing.Pool(2).map(call, {tasks}, 1)"), timeout=20)


def test_a_worker_that_its_owner_ends_is_not_lost():
    command = job("""
        with multiprocessing.Pool(1) as pool:
            pool.apply(journal.saw, ["a model"])
            time.sleep(0.6)
        multiprocessing.Pool(1).apply(train, [1])
    """)
    assert porter.record("dumps", command).warnings == ()


def test_a_rank_that_does_not_train_is_named():
    body = """
        import contextlib
        attachment.attach()
        with contextlib.suppress(SystemExit):
            sys.exit(2)
        train(0, steps=12 * (os.environ["RANK_ID"] == "0"))
    """
    warning = "rank 1 took no training step, so it is not recorded"
    assert porter.record("dumps", launch(2, body)).warnings == (warning,)


def test_a_helper_that_fails_is_the_scripts_own_affair():
    body = """
        attachment.attach()
        subprocess.run([sys.executable, "-c", "from trainer import *; attachment.attach(); 1 / 0"])
        train(0)
    """
    assert porter.record("dumps", launch(2, body)).ranks == (0, 1)


def test_a_launcher_that_waits_for_the_end_of_the_training_is_ended(monkeypatch):
    monkeypatch.setattr(supervisor, "STALL_SECONDS", 1)
    job("train(1)")
    command = ["sh", "-c", f"{PYTHON} job.py; sleep 1000"]
    assert porter.record("dumps", command, timeout=100).steps == (0, 1, 9)


@pytest.mark.parametrize("trainer", ["train(1)", "multiprocessing.Pool(2).map(train, [1])"])
def test_workers_that_object_to_being_ended_do_not_fail_the_run(trainer, monkeypatch):
    monkeypatch.setattr(supervisor, "IDLE_SECONDS", 1)
    command = job(f"""
        import signal
        signal.signal(signal.SIGTERM, lambda *_: sys.exit(1))
        multiprocessing.Process(target=time.sleep, args=[1000]).start()
        time.sleep(0.3)
        {trainer}
    """)
    assert porter.record("dumps", command, timeout=100).ranks == (0,)


def test_what_fails_for_lack_of_the_rest_of_the_training_is_only_a_warning():
    job("train(1)")
    evaluate = f"{PYTHON} -c 'open(\"model\")'"
    recording = porter.record("dumps", ["sh", "-c", f"{PYTHON} job.py && {evaluate}"])
    assert recording.warnings[0].startswith("after its training was stopped, `sh -c")
    with pytest.raises(PorterError, match="failed with exit status 3"):
        porter.record("other", ["sh", "-c", f"{evaluate}; {PYTHON} job.py; exit 3"])
