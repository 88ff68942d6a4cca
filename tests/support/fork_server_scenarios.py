"""Imports a framework once, and then runs each script in a forked process.

Usage: fork_server_scenarios.py FRAMEWORK. Each line of standard input is a job in JSON, and is
answered with its exit status.
"""

import gc
import importlib
import json
import logging
import os
import runpy
import signal
import sys

import numpy as np

TIMEOUT = 600


def seen_by_the_adapter():
    graphs = [module for name, module in sys.modules.items() if name.endswith("._graphs")]
    runs = [run for module in graphs for run in getattr(module, "runs", ())]
    state = getattr(sys.modules.get("npu_device"), "state", None)
    return {
        "loops": sorted({run.iterations for run in runs} - {1}),
        "options": runs[-1].options if runs else state and state.options,
    }


def run(argv, cwd, env, stdout, stderr, seen):
    """Do as a new interpreter would."""
    os.chdir(cwd)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    for number, path in ((1, stdout), (2, stderr)):
        os.dup2(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_APPEND), number)
    os.environ.clear()
    os.environ.update({**SET_BY_FRAMEWORK, **env})
    np.random.seed()
    sys.modules["tempfile"].tempdir = None
    script = os.path.abspath(argv[0])
    lent = filter(None, env.get("PYTHONPATH", "").split(os.pathsep))
    sys.argv, sys.path[:1] = argv, [os.path.dirname(script), *lent]
    sys.dont_write_bytecode = bool(env.get("PYTHONDONTWRITEBYTECODE"))
    if seen and "tensorflow" in sys.modules:  # The output is compared, so it must hold no log.
        logging.getLogger("tensorflow").setLevel(logging.ERROR)
    signal.alarm(TIMEOUT)
    runpy.run_path(script, run_name="__main__")
    if seen:
        with open(seen, "w") as file:
            json.dump(seen_by_the_adapter(), file, default=bytes.decode)
    sys.exit()


answers = os.fdopen(os.dup(1), "w", 1)
os.dup2(2, 1)
given = dict(os.environ)
framework = importlib.import_module(sys.argv[1])
if sys.argv[1] == "tensorflow":
    assert framework.keras.Model  # These two are loaded on first use.
    getattr(getattr(framework, "estimator", None), "Estimator", None)
SET_BY_FRAMEWORK = dict(os.environ.items() - given.items())
sys.stdout.flush()
gc.freeze()  # or each job would go through all of the framework's objects when it ends
for line in sys.stdin:
    child = os.fork()
    if not child:
        answers.close()
        run(**json.loads(line))
    status = os.waitpid(child, 0)[1]
    print(os.WEXITSTATUS(status) if os.WIFEXITED(status) else -os.WTERMSIG(status), file=answers)
