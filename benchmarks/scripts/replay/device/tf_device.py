"""Puts the device below TensorFlow's Python code, where a real one is.

The script's graphs, tapes and op callbacks show the usual ops, with the device's results.
"""

import collections
import functools
import types

import tensorflow as tf
from tensorflow.python.eager import context, core
from tensorflow.python.framework import constant_op

from . import BY_LINE, ROUNDING, graph_defs, lines
from .kernels import BACKWARD_FAULTS, FAULTS, PRODUCTS, kernel_for

_FAULTY_OPS = {op for kind in BY_LINE.values() for op in FAULTS.get(kind, ())}
_WATCHED_OPS = _FAULTY_OPS | {op[:-4] for op in _FAULTY_OPS if op.endswith("Grad")}
"""Also the forward ops of those, as `Relu` is of `ReluGrad`."""
_differentiable = collections.deque(maxlen=500)
"""The latest ops of the lines whose gradients are wrong: each one's type, tensors and line."""


def install():
    if BY_LINE:
        for cls in (tf.keras.layers.Layer, tf.keras.optimizers.Optimizer):
            lines.note_instances(cls)
        lines.note_instances(tf.compat.v1.train.Optimizer)
        _mark_graph_ops()
    if tf.executing_eagerly():
        _take_eager_ops()
    else:
        from . import tf_sessions

        tf_sessions.install()


def _faulty_line(op, inputs, get_outputs):
    """The line whose fault applies to an op that is being created, or None."""
    for frame in lines.frames():
        if frame.f_code.co_name in ("_gradient_function", "_GradientsHelper"):
            return _faulty_gradient(op, inputs, frame.f_locals)
        line = lines.line_in_net(frame)
        if not line and frame.f_code.co_varnames[:1] == ("self",):
            line = lines.line_of(frame.f_locals.get("self"))
        if line:
            kind = BY_LINE.get(line)
            if kind in BACKWARD_FAULTS:
                _differentiable.append((op, list(inputs), get_outputs(), line))
                return None
            return line if op in FAULTS.get(kind, ()) else None
    return None


def _faulty_gradient(op, inputs, names):
    forward = names.get("mock_op") or names.get("op")
    if forward is None:
        return None
    for kind, operands, results, line in _differentiable:
        # A tape keeps only the tensors that the gradient needs.
        pairs = [*zip(forward.inputs or (), operands), *zip(forward.outputs or (), results)]
        same = [kept is tensor for kept, tensor in pairs if kept is not None]
        if kind != forward.type or not (same and all(same)) or op not in FAULTS[BY_LINE[line]]:
            continue
        if kind not in PRODUCTS:
            return line
        weight = operands[1]
        is_for_input = any(tensor is weight for tensor in inputs)
        return line if is_for_input != (BY_LINE[line] == "weight_gradient") else None
    return None


def _mark_graph_ops():
    finish = tf.Graph._create_op_helper

    def finish_and_mark(graph, op, *args, **kwargs):
        finish(graph, op, *args, **kwargs)
        if op.type in _WATCHED_OPS:
            line = _faulty_line(op.type, op.inputs, lambda: op.outputs)
            if line:
                op._set_attr(graph_defs.FAULTY_LINE, tf.compat.v1.AttrValue(i=line))

    tf.Graph._create_op_helper = finish_and_mark


def _take_eager_ops():
    from tensorflow.python import pywrap_tfe

    fast_path, execute = pywrap_tfe.TFE_Py_FastPathExecute, pywrap_tfe.TFE_Py_Execute
    taken = _WATCHED_OPS | set(PRODUCTS if ROUNDING else ())

    def fast_path_for_others(ctx, op, *args):
        if op in taken:
            raise core._FallbackException("the device runs this op")
        return fast_path(ctx, op, *args)

    def execute_on_device(handle, device, op, inputs, attrs, count):
        def run(op, inputs, attrs):
            return execute(handle, device, op, inputs, attrs, count)

        op = tf.compat.as_str(op)
        if op not in taken:
            return run(_device_function(op), inputs, attrs)
        outputs = []
        line = _faulty_line(op, inputs, lambda: outputs) if BY_LINE else None
        is_float = any(tensor.dtype == tf.float32 for tensor in inputs) or op == "ResourceGather"
        kernel = is_float and kernel_for(op, BY_LINE.get(line))
        if line and kernel:
            lines.announce(line)
        results = _run(kernel, run, op, inputs, attrs) if kernel else run(op, inputs, attrs)
        outputs += results or ()
        return results

    # Op callbacks run below this function, and must not take its frame for one of the script's.
    namespace = {**globals(), "__name__": "tensorflow.simulated_device"}
    pywrap_tfe.TFE_Py_FastPathExecute = types.FunctionType(
        fast_path_for_others.__code__, namespace, closure=fast_path_for_others.__closure__
    )
    pywrap_tfe.TFE_Py_Execute = execute_on_device


def _run(kernel, run, op, inputs, attrs):
    def apply(function, *tensors):
        array = graph_defs.in_numpy(function)(*(tensor.numpy() for tensor in tensors))
        return constant_op.convert_to_eager_tensor(array, context.context())

    attrs = list(attrs)
    for name, change in kernel.attributes:
        position = attrs.index(name) + 1
        attrs[position] = change(attrs[position])
    results = []
    for changes in kernel.passes:
        operands = [apply(changes[i], x) if i in changes else x for i, x in enumerate(inputs)]
        results.append(run(kernel.op or op, operands, tuple(attrs)))
    return [apply(kernel.finish, *(it[0] for it in results))] if kernel.finish else results[0]


@functools.lru_cache(maxsize=None)
def _device_function(name):
    """The name of a function's copy that runs on the device. An op's name is returned as it is."""
    ctx = context.context()
    if not ctx.has_function(name):
        return name
    original = ctx.get_function_def(name)
    function = type(original)()
    function.CopyFrom(original)
    function.signature.name += "_on_device"
    if "api_implements" in function.attr:  # or Grappler may choose the original again
        del function.attr["api_implements"], function.attr["api_preferred_device"]
    graph_defs.rewrite_function(function)
    for node in function.node_def:
        node.op = _device_function(node.op)
        for value in node.attr.values():
            for callee in [value.func] if value.HasField("func") else value.list.func:
                callee.name = _device_function(callee.name)
    ctx.add_function_def(function)
    return function.signature.name
