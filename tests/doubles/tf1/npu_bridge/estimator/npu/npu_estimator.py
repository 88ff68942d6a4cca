"""The Estimator that applies an NPURunConfig, and its spec."""

import inspect
import os
import sys
import tempfile
from unittest import mock

import tensorflow.compat.v1 as tf

from .. import npu_ops
from . import npu_hook
from .npu_config import NPURunConfig


class NPUEstimatorSpec(tf.estimator.EstimatorSpec):
    def __new__(
        cls,
        mode,
        predictions=None,
        loss=None,
        train_op=None,
        eval_metric_ops=None,
        export_outputs=None,
        training_chief_hooks=None,
        training_hooks=None,
        scaffold=None,
        evaluation_hooks=None,
        prediction_hooks=None,
        host_call=None,
    ):
        if host_call is not None:
            _check_host_call(host_call)
        spec = super().__new__(
            cls,
            mode,
            predictions,
            loss,
            train_op,
            eval_metric_ops,
            export_outputs,
            training_chief_hooks,
            training_hooks,
            scaffold,
            evaluation_hooks,
            prediction_hooks,
        )
        spec._host_call = host_call
        return spec


class NPUEstimator(tf.estimator.Estimator):
    def __init__(
        self,
        model_fn=None,
        model_dir=None,
        config=None,
        params=None,
        job_start_file="",
        warm_start_from=None,
    ):
        if not isinstance(config, NPURunConfig):
            raise ValueError("config must be an NPURunConfig")
        if not job_start_file and "JOB_ID" not in os.environ:
            raise ValueError("JOB_ID is not set")
        if config.session_config is None:
            config = config.replace(session_config=tf.ConfigProto())
        _add_options(config)
        if None not in (model_dir, config.model_dir) and model_dir != config.model_dir:
            raise ValueError("NPUEstimator and NPURunConfig have different values for model_dir")
        model_dir = model_dir or config.model_dir or tempfile.mkdtemp("", "model_dir_", os.getcwd())
        with mock.patch.object(tf.estimator.Estimator, "_assert_members_are_not_overridden"):
            super().__init__(_on_npu(model_fn, config), model_dir, config, params, warm_start_from)


def _check_host_call(host_call):
    if not isinstance(host_call, (tuple, list)) or len(host_call) != 2:
        raise ValueError("host_call must be a pair")
    function, tensors = host_call
    if not callable(function):
        raise TypeError("host_call must start with a callable")
    if not isinstance(tensors, (tuple, list, dict)):
        raise ValueError("host_call must end with a tuple, list or dict")
    takes = inspect.getfullargspec(function)
    arity = len(takes.args) - inspect.ismethod(function)
    if not isinstance(tensors, dict) and not takes.varargs and len(tensors) != arity:
        raise RuntimeError(f"host_call has {len(tensors)} tensors for {arity} parameters")


def _add_options(run_config):
    config = run_config.session_config
    entry = config.graph_options.rewrite_options.custom_optimizers.add(name="NpuOptimizer")
    for key, value in run_config._options.items():
        if isinstance(value, bool):
            entry.parameter_map[key].b = value
        elif isinstance(value, int):
            entry.parameter_map[key].i = value
        elif value is not None:
            entry.parameter_map[key].s = tf.compat.as_bytes(value)


def _on_npu(model_fn, config):
    """The model function gets the script's config, not the Estimator's copy with its model_dir."""
    wanted = inspect.signature(model_fn).parameters

    def npu_model_fn(features, labels, mode, params):
        offered = {"labels": labels, "mode": mode, "params": params, "config": config}
        spec = model_fn(features=features, **{k: v for k, v in offered.items() if k in wanted})
        if mode == tf.estimator.ModeKeys.PREDICT:
            return spec
        training = mode == tf.estimator.ModeKeys.TRAIN
        hooks, changes = [], {}
        if isinstance(spec, NPUEstimatorSpec):
            hooks.append(npu_hook.NPULogOutfeedSessionHook(sys.stderr))
            if spec._host_call is not None:
                with tf.control_dependencies([spec.train_op if training else spec.loss]):
                    send = _send(mode, spec._host_call[1])
                with tf.control_dependencies([send]):
                    changes["loss"] = tf.identity(spec.loss)
                received = _receive(mode, *spec._host_call)
                hooks.append(npu_hook.NPUInfeedOutfeedSessionHook(received, mode))
        if training and config.iterations_per_loop > 1:
            hooks.append(npu_hook.SetIterationsVarHook(config.iterations_per_loop))
            changes["train_op"] = tf.group(spec.train_op, name="IterationOp")
        field = "training_hooks" if training else "evaluation_hooks"
        changes[field] = (*hooks, *getattr(spec, field))
        return spec._replace(**changes)

    return npu_model_fn


def _listed(tensors):
    return list(tensors.values() if isinstance(tensors, dict) else tensors)


def _send(channel, tensors):
    return npu_ops.outfeed_enqueue_op(channel, _listed(tensors))


def _receive(channel, function, tensors):
    """What the host function makes of the tensors, which reach it only through the channel."""
    sent = _listed(tensors)
    dtypes, shapes = [x.dtype.base_dtype for x in sent], [x.shape for x in sent]
    received = npu_ops.outfeed_dequeue_op(channel, dtypes, shapes)
    if isinstance(tensors, dict):
        return [function(**dict(zip(tensors, received))), received]
    return [function(*received), received]
