"""The real frameworks that tests train on, each in an interpreter of its own."""

import os
import re
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

import pytest

from tests.support.fork_server import run_forked

ENVS = Path(os.environ.get("PORTER_TEST_ENVS") or Path.home() / ".cache" / "porter" / "envs")
LOCAL = "tf2new"
USES_FRAMEWORK = re.compile(rb"(import|from) +(tensorflow|keras|mindspore|npu_bridge|npu_device)")

DOUBLES = Path(__file__).parents[1] / "doubles"
# The runtimes that the vendor supports: the folder with the doubles of its packages for each, and
# the package that holds the adapter for graphs.
ADAPTERS = {"tf115": ("tf1", "npu_bridge"), "tf26": ("tf2", "npu_device.compat.v1")}


@dataclass(frozen=True)
class Runtime:
    name: str

    @property
    def python(self):
        if self.name == LOCAL:
            return Path(sys.executable)
        python = ENVS / self.name / "bin" / "python"
        if not python.exists():
            pytest.fail(f"the {self.name} environment is missing: run `make test-runtimes`")
        return python

    @property
    def adapter(self):
        return ADAPTERS[self.name][1]

    def with_doubles(self, env=None):
        """`env`, in which the vendor's packages for this TensorFlow can be imported, if any."""
        env = dict(env or {})
        if self.name in ADAPTERS:
            paths = [env.get("PYTHONPATH"), str(DOUBLES / ADAPTERS[self.name][0])]
            # NPUEstimator needs a JOB_ID.
            env.update(PYTHONPATH=os.pathsep.join(filter(None, paths)), JOB_ID="1")
        return env

    def run(self, script, *args, cwd=None, env=None):
        """Run a script, which must succeed. If it uses the framework, that is imported already."""
        path = Path(cwd or "", script)
        if not (path.is_file() and USES_FRAMEWORK.search(path.read_bytes())):
            return self.launch(script, *args, cwd=cwd, env=env)
        with tempfile.TemporaryDirectory() as folder:
            streams = {name: Path(folder, name) for name in ("stdout", "stderr")}
            status = self.fork([script, *args], cwd=cwd, env=env, **streams)
            outputs = (stream.read_text() for stream in streams.values())
            return _succeeded(subprocess.CompletedProcess([script, *args], status, *outputs))

    def launch(self, *args, cwd=None, env=None):
        """The same in a new interpreter, for a test of what happens before or during the import."""
        command, env = [self.python, *args], _environment(env)
        return _succeeded(
            subprocess.run(command, cwd=cwd, env=env, capture_output=True, text=True, timeout=600)
        )

    def fork(self, argv, *, env, **job):
        framework = "mindspore" if self.name == "ms" else "tensorflow"
        return run_forked(self.python, framework, argv, env=_environment(env), **job)


def _environment(variables):
    """Bytecode is kept, or each run would compile the runtime again."""
    usual = {"TF_CPP_MIN_LOG_LEVEL": "2", "PYTHONDONTWRITEBYTECODE": ""}
    return {**os.environ, **usual, **(variables or {})}


def _succeeded(result):
    assert result.returncode == 0, result.stdout[-2000:] + result.stderr[-4000:]
    return result


def runtime_param(name, *others, id=None):
    """One test case on the named runtime, marked for `make test-runtimes` unless it is local."""
    marks = [] if name == LOCAL else [pytest.mark.runtimes]
    return pytest.param(Runtime(name), *others, id=id or name, marks=marks)


def on_runtimes(*names):
    return pytest.mark.parametrize("runtime", [runtime_param(name) for name in names])
