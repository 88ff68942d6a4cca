"""Ascend host logs, and what they say about iteration offload."""
