"""Collective operations."""

from npu_device.distribute.hccl import all_reduce

__all__ = ["all_reduce"]
