"""Iteration offload: the NPU runs N training steps for each call from the host."""
