"""Iteration offload for `sess.run`."""

import tensorflow.compat.v1 as tf


def check_positive_integer(value, name):
    if not isinstance(value, int) or value <= 0:
        raise ValueError(f"{name} must be a positive int, not {value!r}")


def create_or_get_var(var_name):
    with tf.variable_scope("npu_runconfig", reuse=tf.AUTO_REUSE):
        return tf.get_variable(
            var_name,
            shape=[],
            dtype=tf.int64,
            initializer=tf.zeros_initializer(),
            trainable=False,
            collections=[tf.GraphKeys.LOCAL_VARIABLES],
        )


def _check_operation(train_op):
    if not isinstance(train_op, tf.Operation):
        raise ValueError(f"train_op must be an Operation, not {type(train_op).__name__}")


class IterationPerLoop:
    def create_iteration_per_loop_var(self, train_op):
        _check_operation(train_op)
        self._variable = create_or_get_var("iterations_per_loop")
        return tf.group(train_op, name="IterationOp")

    def load_iteration_per_loop_var(self, sess, iterations_per_loop=1):
        check_positive_integer(iterations_per_loop, "iterations_per_loop")
        self._variable.load(iterations_per_loop - 1, sess)


def set_iteration_per_loop(sess, train_op, iterations_per_loop=1):
    _check_operation(train_op)
    check_positive_integer(iterations_per_loop, "iterations_per_loop")
    if iterations_per_loop == 1:
        return train_op
    loop = IterationPerLoop()
    looped = loop.create_iteration_per_loop_var(train_op)
    loop.load_iteration_per_loop_var(sess, iterations_per_loop)
    return looped
