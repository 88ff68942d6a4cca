"""Checks that the replicas within one run hold the same weights after each update."""
