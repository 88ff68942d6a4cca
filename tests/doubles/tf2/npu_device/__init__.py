"""A test double for the Ascend adapter of TensorFlow 2.6. Everything runs on the CPU.

Tests read `state`, which the adapter lacks: `options` as the first `open` saw them (None until
then), `is_default`, `is_closed` and `loop_size`.
"""

# As in the adapter, the attribute `compat` ends up as another module than the package of that name.
# So only an import statement reaches the modules under `npu_device.compat.v1`.
from npu_device._api import compat, distribute
from npu_device.npu_device import global_options, open, set_npu_loop_size, state

__all__ = ["compat", "distribute", "global_options", "open", "set_npu_loop_size", "state"]
