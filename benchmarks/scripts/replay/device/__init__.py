"""A simulated NPU, which rounds its products and miscomputes the ops of chosen lines.

SIMULATED_DEVICE is `float32`, or a half type and a way of rounding, as in `bfloat16-split`:

    casts     the operands and the result are rounded
    operands  only the operands are rounded
    split     the sum is taken in two parts, which are rounded apart

Matmuls and convolutions are rounded, forward and backward, and their tensors stay float32.
DEVICE_FAULTS lists what is miscomputed, each as KIND:LINE of the net's file.
"""

import os

SETTING = os.environ.get("SIMULATED_DEVICE", "")
PRECISION, _, ROUNDING = SETTING.partition("-")
_FAULTS = (fault.split(":") for fault in os.environ.get("DEVICE_FAULTS", "").split())
BY_LINE = {int(line): kind for kind, line in _FAULTS}
