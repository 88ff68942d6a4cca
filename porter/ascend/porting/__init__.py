"""Porting a single-device TensorFlow program to the adapter."""
