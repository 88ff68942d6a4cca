"""Opening the device, and what that does to TensorFlow."""

import atexit
import importlib
import os
import threading
from contextlib import suppress
from types import SimpleNamespace

import tensorflow as tf
from tensorflow.python.eager import context, def_function

from npu_device._options import defaults

if not tf.__version__.startswith("2.6."):
    raise ImportError(f"npu_device is built for TensorFlow 2.6, not {tf.__version__}")

state = SimpleNamespace(
    options=None,
    is_default=False,
    is_closed=False,
    loop_size=int(os.environ.get("NPU_LOOP_SIZE", "1")),
)

_npu_device_instances = {}
_options = defaults()
_thread = threading.local()
# The adapter takes these when it is imported, so `as_default` undoes any later patch of them.
_hacked_tensorflow_function = def_function.function
_hacked_def_function_function_call = def_function.Function.__call__


def global_options():
    return _options


def set_npu_loop_size(loop_size):
    if loop_size > 0:
        state.loop_size = int(loop_size)


def enable_v1():
    tf.compat.v1.disable_v2_behavior()
    importlib.import_module("npu_device.compat.v1._graphs").register_optimizer()


def open(device_id=None):
    """The first call reads the options, and drops the eager context with its seed and settings."""
    if device_id is None:
        device_id = int(os.environ.get("ASCEND_DEVICE_ID", "0"))
    if not _npu_device_instances:
        fresh = context.Context()
        fresh.ensure_initialized()
        context._set_context(fresh)
        state.options = _options.as_dict()
        _npu_device_instances[device_id] = NpuDeviceHandle()
    if device_id not in _npu_device_instances:
        raise RuntimeError(f"cannot open device {device_id}: another one is open")
    return _npu_device_instances[device_id]


@atexit.register
def close():
    state.is_closed = True


class NpuDeviceHandle:
    def name(self):
        return "/job:localhost/replica:0/task:0/device:CPU:0"

    def scope(self):
        return context.device(self.name())

    def as_default(self):
        from npu_device.train import convert_dropout

        def_function.Function.__call__ = _call_outermost
        tf.function = def_function.function = _without_xla
        convert_dropout.dropout_api_convert()
        state.is_default = True
        return self


def _call_outermost(function, *args, **kwargs):
    """A `tf.function` that another one calls is run as plain Python, if it can be."""
    if getattr(_thread, "is_inside", False):
        with suppress(Exception):
            return function._python_function(*args, **kwargs)
        return _hacked_def_function_function_call(function, *args, **kwargs)
    _thread.is_inside = True
    try:
        return _hacked_def_function_function_call(function, *args, **kwargs)
    finally:
        _thread.is_inside = False


def _without_xla(func=None, *args, **kwargs):
    for key in {"jit_compile", "experimental_compile"} & kwargs.keys():
        kwargs[key] = kwargs[key] and False
    decorate = _hacked_tensorflow_function(*args, **kwargs)
    return decorate if func is None else decorate(func)
