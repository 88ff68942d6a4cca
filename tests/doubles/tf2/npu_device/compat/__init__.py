"""Holds the adapter of TensorFlow 1."""
