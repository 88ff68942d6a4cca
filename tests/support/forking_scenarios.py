"""Runs many scripts for the price of one import of the framework: each in a fork of this process.

Usage: forking_scenarios.py FRAMEWORK JOBS.json, where a job is [script, environment, output file].
"""

import importlib
import json
import os
import runpy
import signal
import sys
import traceback

import numpy as np


def run(script, environment, output):
    os.environ.update(environment)
    os.chdir(os.path.dirname(script))
    for descriptor, path in ((1, output), (2, output + ".err")):
        os.dup2(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_APPEND), descriptor)
    np.random.seed()  # A new process would have a state of its own.
    sys.argv = [script, *environment.get("ARGUMENTS", "").split()]
    sys.path.insert(0, os.path.dirname(script))
    signal.alarm(300)
    try:
        runpy.run_path(script, run_name="__main__")
        print("FINISHED")
    except BaseException:
        traceback.print_exc()
    sys.stdout.flush()
    sys.stderr.flush()
    os._exit(0)


def main(framework, listing):
    module = importlib.import_module(framework)
    getattr(getattr(module, "keras", None), "Model", None)  # Keras is imported on first use.
    with open(listing) as file:
        jobs = json.load(file)
    for job in jobs:
        child = os.fork()
        if not child:
            run(*job)
        os.waitpid(child, 0)


if __name__ == "__main__":
    main(*sys.argv[1:])
