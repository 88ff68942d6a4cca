"""The ways to train a TensorFlow net. Each calls `end_step` with the loss of every batch."""

import os
import tempfile

import device
import numpy as np
import tensorflow as tf
from tensorflow.compat import v1

SPEEDUP = os.environ.get("SPEEDUP", "")
COMPILER = {"jit_compile": True} if SPEEDUP == "xla" else {}

if SPEEDUP.startswith("mixed"):
    tf.keras.mixed_precision.set_global_policy(SPEEDUP)
if SPEEDUP == "grappler":
    tf.config.optimizer.set_experimental_options({"auto_mixed_precision_onednn_bfloat16": True})
if device.SETTING:
    from device import tf_device

    tf_device.install()


def fit(net, batches, end_step):
    model, loss, optimizer = net.build()
    model.compile(optimizer, loss, **COMPILER)
    x, y = map(np.concatenate, zip(*batches))
    report = tf.keras.callbacks.LambdaCallback(on_batch_end=lambda _, logs: end_step(logs["loss"]))
    model.fit(x, y, batch_size=len(x) // len(batches), callbacks=[report], verbose=0)


def _tape_step(net):
    if hasattr(net, "make_step"):
        return net.make_step()
    model, loss_of, optimizer = net.build()

    def step(x, y):
        with tf.GradientTape() as tape:
            loss = loss_of(y, model(x, training=True))
        weights = model.trainable_variables
        optimizer.apply_gradients(zip(tape.gradient(loss, weights), weights))
        return loss

    return step


def _loop(step, batches, end_step):
    for batch in batches:
        end_step(step(*map(tf.constant, batch)))


def eager(net, batches, end_step):
    _loop(_tape_step(net), batches, end_step)


def function(net, batches, end_step):
    _loop(tf.function(_tape_step(net), **COMPILER), batches, end_step)


def session(net, batches, end_step):
    with tf.Graph().as_default():
        inputs = [v1.placeholder(it.dtype, (None, *it.shape[1:])) for it in batches[0]]
        loss, train_op = net.build(*inputs)
        with v1.Session() as sess:
            sess.run(v1.global_variables_initializer())
            for batch in batches:
                end_step(sess.run([loss, train_op], dict(zip(inputs, batch)))[0])


def estimator(net, batches, end_step):
    class Report(tf.estimator.SessionRunHook):
        def __init__(self, loss):
            self.loss = loss

        def before_run(self, context):
            return tf.estimator.SessionRunArgs(self.loss)

        def after_run(self, context, values):
            end_step(values.results)

    def model_fn(features, labels, mode):
        loss, train_op = net.build(features, labels)
        hooks = [Report(loss)]
        return tf.estimator.EstimatorSpec(mode, loss=loss, train_op=train_op, training_hooks=hooks)

    def input_fn():
        return tf.data.Dataset.from_tensor_slices(tuple(map(np.stack, zip(*batches))))

    config = tf.estimator.RunConfig(save_summary_steps=0, save_checkpoints_secs=None)
    with tempfile.TemporaryDirectory() as folder:
        tf.estimator.Estimator(model_fn, folder, config).train(input_fn)
