"""Data-parallel training. The double's ranks exchange nothing, as if all had the same gradients."""

import os

import tensorflow.compat.v1 as tf


def allreduce(tensor, average=True):
    size = int(os.environ["RANK_SIZE"])
    return tf.identity(tensor) if average else tensor * size


def _averaged(pairs):
    if int(os.environ.get("RANK_SIZE", "1")) <= 1:
        return pairs
    return [(None if gradient is None else allreduce(gradient), v) for gradient, v in pairs]


class NPUDistributedOptimizer(tf.train.Optimizer):
    def __init__(self, optimizer, is_weight_update_sharding=False, name=None):
        self._optimizer = optimizer
        super().__init__(name=name or "Distributed", use_locking=False)

    def compute_gradients(self, *args, **kwargs):
        return _averaged(self._optimizer.compute_gradients(*args, **kwargs))

    def apply_gradients(self, grads_and_vars, global_step=None, name=None):
        return self._optimizer.apply_gradients(grads_and_vars, global_step, name)
