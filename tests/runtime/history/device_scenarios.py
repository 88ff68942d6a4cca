"""Trains with a late overflow. With the argument `device`, the CPU is taken for an accelerator."""

import sys

import numpy as np
import porter_runtime

porter_runtime.add_dump_callback()
STYLE, IS_ON_DEVICE = sys.argv[1], sys.argv[2] == "device"
DATA = np.random.RandomState(0).normal(size=(6, 4, 3, 2)).astype("float32")
DATA[5, 0, 0] = np.inf, np.nan
KERNEL = np.random.RandomState(1).normal(size=(2, 2)).astype("float32")
reduced = []


def counted(function):
    def call(*args):
        reduced.append(function)
        return function(*args)

    return call


def keras():
    import tensorflow as tf
    from porter_runtime.adapters.tensorflow.history import eager

    eager._compiled = counted(eager._compiled)
    if IS_ON_DEVICE:
        eager.is_on_accelerator = lambda tensor: hasattr(tensor, "_numpy")
    dense = tf.keras.layers.Dense(2, kernel_initializer=tf.keras.initializers.Constant(KERNEL))
    model = tf.keras.Sequential([dense, tf.keras.layers.Activation("tanh", dtype="float16")])
    model.compile("sgd", "mse")
    for rows in DATA:
        model.train_on_batch(rows, np.arange(24).reshape(rows.shape))


def mindspore():
    import mindspore as ms
    from mindspore import nn
    from porter_runtime.adapters.mindspore import reductions

    if IS_ON_DEVICE:
        reductions.is_on_accelerator = counted(lambda: True)
    ms.set_context(mode=ms.GRAPH_MODE if STYLE == "graph" else ms.PYNATIVE_MODE)
    net = nn.SequentialCell(nn.Dense(2, 2, ms.Tensor(KERNEL), "zeros"), nn.Tanh())
    optimizer = nn.SGD(net.trainable_params(), loss_scale=8.0)
    step = nn.TrainOneStepCell(nn.WithLossCell(net, nn.MSELoss()), optimizer, sens=8.0)
    for rows in DATA:
        step(ms.Tensor(rows), ms.Tensor(np.ones_like(rows)))


(keras if STYLE == "keras" else mindspore)()
assert bool(reduced) == IS_ON_DEVICE
