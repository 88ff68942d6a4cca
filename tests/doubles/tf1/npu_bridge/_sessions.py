"""The NpuOptimizer entry of a session's config."""

import tensorflow.compat.v1 as tf
from tensorflow.core.protobuf.rewriter_config_pb2 import RewriterConfig


def for_npu(config):
    """`config` itself with the adapter's defaults, or a new config if it is anything else."""
    config = config if isinstance(config, tf.ConfigProto) else tf.ConfigProto()
    rewriting = config.graph_options.rewrite_options
    if "NpuOptimizer" not in [entry.name for entry in rewriting.custom_optimizers]:
        rewriting.custom_optimizers.add(name="NpuOptimizer")
        rewriting.memory_optimization = RewriterConfig.OFF
    rewriting.remapping = RewriterConfig.OFF
    config.allow_soft_placement = True
    config.log_device_placement = False
    config.graph_options.optimizer_options.global_jit_level = tf.OptimizerOptions.OFF
    return config


def give_defaults(session_class):
    original = session_class.__init__

    def __init__(self, *args, **kwargs):
        config = kwargs.pop("config", None)
        if len(args) > 2 and config is None:
            config = args[2]
            if config is None:
                raise AttributeError("'NoneType' object has no attribute 'graph_options'")
        original(self, *args[:2], config=for_npu(config), **kwargs)

    session_class.__init__ = __init__
