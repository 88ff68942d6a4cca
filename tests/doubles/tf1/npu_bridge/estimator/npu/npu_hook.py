"""The adapter's session hooks."""

import tensorflow.compat.v1 as tf
from tensorflow.python.ops import summary_ops_v2 as summary

from . import util


class SetIterationsVarHook(tf.train.SessionRunHook):
    """Leaves N - 1 in the variable `npu_runconfig/iterations_per_loop`."""

    def __init__(self, iterations_per_loop=None):
        self._iterations_per_loop = iterations_per_loop

    def begin(self):
        self._variable = util.create_or_get_var("iterations_per_loop")

    def after_create_session(self, session, coord):
        self._variable.load(self._iterations_per_loop - 1, session)


class NPUBroadcastGlobalVariablesHook(tf.train.SessionRunHook):
    """On one device there is nothing to broadcast."""

    def __init__(self, root_rank=None, index=None):
        pass


class NPULogOutfeedSessionHook(tf.train.SessionRunHook):
    """Marks a run whose device prints would be drained. On the CPU they need no help."""

    def __init__(self, output_stream):
        pass


class NPUInfeedOutfeedSessionHook(tf.train.SessionRunHook):
    """Runs the host call once after each step, where the adapter uses a thread."""

    def __init__(self, dequeue_ops, channel_name):
        self._dequeue_ops = dequeue_ops

    def begin(self):
        self._open = summary.summary_writer_initializer_op()
        self._flush = [summary.flush(op.inputs[0]) for op in self._open]

    def after_create_session(self, session, coord):
        session.run(self._open)

    def after_run(self, run_context, run_values):
        run_context.session.run(self._dequeue_ops)

    def end(self, session):
        session.run(self._flush)
