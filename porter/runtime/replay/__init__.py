"""Compute each tensor of a recorded step again, from the recorded tensors just before it."""
