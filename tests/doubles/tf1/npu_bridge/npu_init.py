"""What `from npu_bridge.npu_init import *` binds. Like the adapter's, it has no `__all__`."""

# ruff: noqa: F401

import os

from tensorflow.core.protobuf import config_pb2, rewriter_config_pb2
from tensorflow.core.protobuf.rewriter_config_pb2 import RewriterConfig
from tensorflow.python.client import session
from tensorflow.python.training import session_run_hook

from . import _sessions
from .estimator import npu_ops
from .estimator.npu import keras_to_npu, npu_plugin, util
from .estimator.npu.npu_config import DumpConfig, NPURunConfig, ProfilingConfig
from .estimator.npu.npu_estimator import NPUEstimator, NPUEstimatorSpec
from .estimator.npu.npu_hook import NPUBroadcastGlobalVariablesHook, SetIterationsVarHook
from .estimator.npu.npu_optimizer import NPUDistributedOptimizer

if __package__ == "npu_bridge":
    import tensorflow as tf
    from tensorflow.python.keras import backend
else:
    import tensorflow.compat.v1 as tf
    from keras import backend


class NpuEmptyHook(session_run_hook.SessionRunHook):
    pass


class NPUBroadcastGlobalVariablesCallback(tf.keras.callbacks.Callback):
    def __init__(self, root_rank):
        super().__init__()


def _appended(items, item):
    items = items if isinstance(items, list) else []
    items.append(item)
    return items


def npu_hooks_append(hooks_list=()):
    return _appended(hooks_list, NPUBroadcastGlobalVariablesHook(0, 0))


def npu_callbacks_append(callbacks_list=()):
    return _appended(callbacks_list, NPUBroadcastGlobalVariablesCallback(0))


def npu_config_proto(config_proto=None):
    return _sessions.for_npu(config_proto)


def npu_run_config_init(run_config=None):
    if not isinstance(run_config, tf.estimator.RunConfig):
        run_config = tf.estimator.RunConfig()
    run_config._session_config = _sessions.for_npu(run_config.session_config)
    return run_config


def set_keras_session_npu_config(config=None):
    sess = session.Session(config=_sessions.for_npu(config))
    backend.set_session(sess)
    return sess


def npu_clear_session(config=None):
    backend.clear_session()
    set_keras_session_npu_config(config)


def init_resource(config=None):
    start, shutdown = npu_ops.initialize_system(), npu_ops.shutdown_system()
    sess = session.Session(config=_sessions.for_npu(config))
    sess.run(start)
    return sess, shutdown


def shutdown_resource(sess, npu_shutdown):
    sess.run(npu_shutdown)


def close_session(sess):
    sess.close()


def get_rank_id(group="hccl_world_group"):
    return 0


def get_rank_size(group="hccl_world_group"):
    return 1


get_local_rank_id = get_npu_rank_id = get_npu_local_rank_id = get_rank_id
get_local_rank_size = get_npu_rank_size = get_npu_local_rank_size = get_rank_size

_sessions.give_defaults(session.Session)
_sessions.give_defaults(session.InteractiveSession)
