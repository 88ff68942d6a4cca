"""Runs a command to compute a recording's tensors again, and lists the faults."""
