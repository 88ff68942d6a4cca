"""Runs each script in a process of its own, though TensorFlow is imported only once.

Usage: forked_scenarios.py JOBS. JOBS is a JSON list of [script, arguments, variables]. Beside each
script it leaves `output.txt`, and `outcome.json` with its status and what the adapter's double saw.
"""

import json
import os
import runpy
import sys
from pathlib import Path

import tensorflow as tf


def seen_by_the_adapter():
    graphs = [module for name, module in sys.modules.items() if name.endswith("._graphs")]
    runs = [run for module in graphs for run in getattr(module, "runs", ())]
    state = getattr(sys.modules.get("npu_device"), "state", None)
    return {
        "loops": sorted({run.iterations for run in runs} - {1}),
        "options": runs[-1].options if runs else state and state.options,
    }


def run(script, arguments, variables):
    os.chdir(script.parent)
    output = os.open("output.txt", os.O_WRONLY | os.O_CREAT | os.O_TRUNC)
    os.dup2(output, 1)
    os.dup2(output, 2)
    os.environ.update(variables)
    sys.argv, sys.path[0] = [str(script), *arguments], str(script.parent)
    runpy.run_path(str(script), run_name="__main__")
    Path("outcome.json").write_text(json.dumps(seen_by_the_adapter(), default=bytes.decode))
    sys.exit()


tf.compat.v1.logging.set_verbosity(tf.compat.v1.logging.ERROR)
assert tf.estimator.Estimator  # These two are loaded on first use.
assert tf.keras.Model
for path, *rest in json.loads(sys.argv[1]):
    outcome = Path(path).with_name("outcome.json")
    outcome.write_text("{}")
    if os.fork() == 0:
        run(Path(path), *rest)
    status = os.wait()[1]
    seen = json.loads(outcome.read_text())
    seen["status"] = os.WEXITSTATUS(status) if os.WIFEXITED(status) else -os.WTERMSIG(status)
    outcome.write_text(json.dumps(seen))
