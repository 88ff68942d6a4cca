"""TensorFlow 1 code on TensorFlow 2."""

import npu_device.compat  # noqa: F401
from npu_device.npu_device import enable_v1

__all__ = ["enable_v1"]
