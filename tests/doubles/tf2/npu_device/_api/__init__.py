"""The names that are attributes of `npu_device`."""
