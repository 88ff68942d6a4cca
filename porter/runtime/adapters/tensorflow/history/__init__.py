"""Reduces the tensors of each step for the history, where they are computed."""
