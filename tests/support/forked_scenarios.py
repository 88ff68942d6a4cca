"""Runs each script in a process of its own, though the framework is imported only once.

Usage: forked_scenarios.py FRAMEWORK JOBS.json. A job is [script, arguments, variables, result].
It leaves `result.txt` with the script's output, and `result.json` with its status and what the
adapter's double saw.
"""

import importlib
import json
import os
import runpy
import signal
import sys
from pathlib import Path

import numpy as np


def seen_by_the_adapter():
    graphs = [module for name, module in sys.modules.items() if name.endswith("._graphs")]
    runs = [run for module in graphs for run in getattr(module, "runs", ())]
    state = getattr(sys.modules.get("npu_device"), "state", None)
    return {
        "loops": sorted({run.iterations for run in runs} - {1}),
        "options": runs[-1].options if runs else state and state.options,
    }


def run(script, arguments, variables, outcome):
    os.chdir(script.parent)
    output = os.open(outcome.with_suffix(".txt"), os.O_WRONLY | os.O_CREAT | os.O_TRUNC)
    os.dup2(output, 1)
    os.dup2(output, 2)
    os.environ.update(variables)
    np.random.seed()  # A new process would have a state of its own.
    sys.argv, sys.path[0] = [str(script), *arguments], str(script.parent)
    signal.alarm(300)
    runpy.run_path(str(script), run_name="__main__")
    outcome.write_text(json.dumps(seen_by_the_adapter(), default=bytes.decode))
    sys.exit()


framework = importlib.import_module(sys.argv[1])
if sys.argv[1] == "tensorflow":
    framework.compat.v1.logging.set_verbosity(framework.compat.v1.logging.ERROR)
    assert framework.keras.Model  # These two are loaded on first use.
    getattr(getattr(framework, "estimator", None), "Estimator", None)
for path, arguments, variables, result in json.loads(Path(sys.argv[2]).read_text()):
    outcome = Path(result + ".json")
    outcome.write_text("{}")
    if os.fork() == 0:
        run(Path(path), arguments, variables, outcome)
    status = os.wait()[1]
    seen = json.loads(outcome.read_text())
    seen["status"] = os.WEXITSTATUS(status) if os.WIFEXITED(status) else -os.WTERMSIG(status)
    outcome.write_text(json.dumps(seen))
