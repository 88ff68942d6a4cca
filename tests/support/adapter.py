"""Running scripts on a real TensorFlow that has the doubles of its Ascend adapter."""

from tests.support.forks import Job, outcome_of, run_jobs
from tests.support.linting import texts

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
    jobs = {
        name: Job(path, args, (variables or {}).get(name, {}), path.with_name("output"))
        for name, path in scripts.items()
    }
    run_jobs(runtime, "tensorflow", list(jobs.values()), runtime.with_doubles(env))
    return {name: outcome_of(job.result) for name, job in jobs.items()}
