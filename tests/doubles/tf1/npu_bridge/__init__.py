"""A test double for the Ascend adapter of TensorFlow 1.15.

It has the adapter's module paths and signatures, and builds real TensorFlow objects. Everything
runs on the CPU, so one run of the train op is one step whatever `iterations_per_loop` says.

The modules import each other by relative names, because the double of `npu_device` loads them as
`npu_device.compat.v1`. The vendor builds that package from the same sources too.
"""

import tensorflow as tf

from . import _graphs
from .estimator.npu import npu_plugin  # noqa: F401

if not tf.__version__.startswith("1.15."):
    raise ImportError(f"npu_bridge is built for TensorFlow 1.15, not {tf.__version__}")

_graphs.register_optimizer()
