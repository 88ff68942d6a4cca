"""Portable mode for TensorFlow below Keras.

`weights` and `eager` draw on the host, `noise` turns dropout and augmentation off, `dropout_rates`
records what would have been dropped, `data` and `queues` fix the order, and `live_ops` lists every
random op that runs all the same.
"""
