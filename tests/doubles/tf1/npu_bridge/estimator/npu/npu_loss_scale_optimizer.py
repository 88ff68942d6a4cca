"""The adapter's loss scale optimizer, as on a device that reports an overflow by inf and NaN."""

import tensorflow as tf
from tensorflow.contrib.mixed_precision.python import loss_scale_optimizer


class NPULossScaleOptimizer(loss_scale_optimizer.LossScaleOptimizer):
    """Like its base class, it never calls the constructor of `tf.train.Optimizer`."""

    def __init__(self, opt, loss_scale_manager, is_distributed=False):
        self._opt = opt
        self._float_status = tf.constant([0.0], dtype=tf.float32)
        super().__init__(opt=opt, loss_scale_manager=loss_scale_manager)

    def __getattr__(self, attr):
        return getattr(self._opt, attr)
