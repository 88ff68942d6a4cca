"""Portable mode for TensorFlow below Keras.

`weights` and `eager` draw on the host, `noise` turns dropout and augmentation off, `rates` records
what would have been dropped, `data` and `queues` fix the order, and `live` lists every random op
that runs all the same.
"""
