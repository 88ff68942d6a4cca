"""Running scripts on a real TensorFlow that has the doubles of its Ascend adapter."""

import json
from pathlib import Path
from typing import NamedTuple

from tests.support.linting import texts

RUNNER = Path(__file__).with_name("forked_scenarios.py")
ABORTED = 134
"""The status with which the adapter ends the process."""

# The ways in which a script for graphs gets the adapter, and the runtimes that each works on.
HEADS = {
    "bridge": (
        ("tf115",),
        "import tensorflow as tf\nfrom npu_bridge.npu_init import *\n",
    ),
    "compat": (
        ("tf26",),
        "import npu_device\nfrom npu_device.compat.v1.npu_init import *\n"
        "import tensorflow.compat.v1 as tf\nnpu_device.compat.enable_v1()\n",
    ),
    "either": (
        ("tf115", "tf26"),
        "try:\n    from npu_bridge.npu_init import *\nexcept ImportError:\n    import npu_device\n"
        "    from npu_device.compat.v1.npu_init import *\n    npu_device.compat.enable_v1()\n"
        "import tensorflow.compat.v1 as tf\n",
    ),
}


class Outcome(NamedTuple):
    output: str
    status: int
    loops: list[int] | None = None
    """Each N with which the adapter would have looped over a graph."""
    options: dict | None = None
    """The options that the adapter read last."""

    @property
    def results(self):
        assert self.status == 0, self.output[-3000:]
        return [line for line in self.output.splitlines() if line.startswith("RESULT")]


def with_each_head(runtime, bodies):
    """Each script under each head that works on the runtime, by `name-head`."""
    return {
        f"{name}-{kind}": head + texts(body)["train.py"]
        for name, body in bodies.items()
        for kind, (runtimes, head) in HEADS.items()
        if runtime.name in runtimes
    }


def run_each(runtime, scripts, *args, variables=None, env=None):
    """`scripts` are paths by name, each in a folder of its own. `variables` are by name too."""
    jobs = [[str(path), args, (variables or {}).get(name, {})] for name, path in scripts.items()]
    runtime.run(RUNNER, json.dumps(jobs), env=runtime.with_doubles(env))
    return {
        name: Outcome(
            path.with_name("output.txt").read_text(),
            **json.loads(path.with_name("outcome.json").read_text()),
        )
        for name, path in scripts.items()
    }
