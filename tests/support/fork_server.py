"""Shares the import of a framework, which takes seconds, among all the tests of one worker."""

import atexit
import itertools
import json
import os
import subprocess
from functools import cache
from pathlib import Path

SCRIPT = Path(__file__).with_name("fork_server_scenarios.py")
# A framework reads these while it is imported, so each choice of them needs a server of its own.
READ_AT_IMPORT = ("TF_", "KERAS_", "MS_", "OMP_", "GLOG_", "CUDA_")


class ForkServer:
    def __init__(self, python, framework, env):
        self._process = subprocess.Popen(
            [python, SCRIPT, framework],
            cwd=SCRIPT.parent,
            env=env,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            text=True,
        )
        atexit.register(self._process.kill)

    def run(self, **job):
        print(json.dumps(job, default=str), file=self._process.stdin, flush=True)
        status = self._process.stdout.readline()
        assert status, f"{self._process.args} has ended"
        return int(status)


# Two runs in a row come from different servers, so that they differ in the hashes of strings and
# the addresses of objects, as two launches do.
_hash_seeds = itertools.cycle(["1", "2"])


def run_forked(python, framework, argv, *, cwd, env, stdout, stderr, seen=None):
    """Run a script, and give its exit status. `seen` gets what the adapter's double was given."""
    fixed = frozenset(item for item in env.items() if item[0].startswith(READ_AT_IMPORT))
    server = _server(python, framework, fixed | {("PYTHONHASHSEED", next(_hash_seeds))})
    argv, cwd = list(map(str, argv)), os.path.abspath(cwd or ".")
    return server.run(argv=argv, cwd=cwd, env=env, stdout=stdout, stderr=stderr, seen=seen)


@cache
def _server(python, framework, variables):
    kept = {name: os.environ[name] for name in ("PATH", "HOME", "LANG") if name in os.environ}
    return ForkServer(python, framework, {**kept, **dict(variables)})
