"""Rewrites the nodes of a graph or function so that they run the device's kernels."""

import numpy as np
import tensorflow as tf
from tensorflow.python.framework import op_def_registry
from tensorflow.python.ops import script_ops

from . import BY_LINE
from .kernels import kernel_for
from .lines import announce

FAULTY_LINE = "_faulty_line"
"""The attribute that marks a node."""
FLOAT = tf.float32.as_datatype_enum
_callbacks = []  # TensorFlow holds them weakly.


def in_numpy(function):
    return lambda *arrays: np.asarray(function(*map(np.asarray, arrays)), np.float32, order="C")


def _python_node(name, function, inputs):
    _callbacks.append(in_numpy(function))
    node = tf.compat.v1.NodeDef(name=name, op="PyFuncStateless", input=inputs)
    node.attr["token"].s = script_ops._py_funcs.insert(_callbacks[-1]).encode()
    node.attr["Tin"].list.type.extend([FLOAT] * len(inputs))
    node.attr["Tout"].list.type.append(FLOAT)
    return node


def _kernel_of(node):
    types = [node.attr[key].type for key in ("T", "Ta", "dtype", "Tparams") if key in node.attr]
    line = node.attr[FAULTY_LINE].i if FAULTY_LINE in node.attr else None
    if FLOAT not in types:
        return None
    if line:
        announce(line)
    return kernel_for(node.op, BY_LINE.get(line))


def _expanded(node, output_of):
    """The nodes that take this one's place. The last has its name."""
    kernel = _kernel_of(node)
    if not kernel:
        return [node]
    nodes, results = [], []
    for number, changes in enumerate(kernel.passes):
        copy = tf.compat.v1.NodeDef()
        copy.CopyFrom(node)
        copy.op = kernel.op or node.op
        for name, change in kernel.attributes:
            copy.attr[name].f = change(_float_attribute(node, name))
        for index, change in changes.items():
            name = f"{node.name}/device_{number}_{index}"
            nodes.append(_python_node(name, change, [node.input[index]]))
            copy.input[index] = output_of(nodes[-1])
        nodes.append(copy)
        if kernel.finish:
            copy.name += f"/device_{number}"
            results.append(output_of(copy))
    return [*nodes, _python_node(node.name, kernel.finish, results)] if results else nodes


def _float_attribute(node, name):
    if name in node.attr:
        return node.attr[name].f
    return next(it for it in op_def_registry.get(node.op).attr if it.name == name).default_value.f


def rewritten_graph(nodes):
    return [new for node in nodes for new in _expanded(node, lambda it: it.name)]


def rewrite_function(function):
    def output_of(node):
        return f"{node.name}:{op_def_registry.get(node.op).output_arg[0].name}:0"

    nodes, renamed = [], {}
    for node in function.node_def:
        nodes += _expanded(node, output_of)
        if nodes[-1].op != node.op:
            renamed[output_of(node)] = output_of(nodes[-1])
    for node in nodes:
        node.input[:] = [renamed.get(name, name) for name in node.input]
    for key, name in list(function.ret.items()):
        function.ret[key] = renamed.get(name, name)
    replacement = type(function)(node_def=nodes)
    function.ClearField("node_def")
    function.MergeFrom(replacement)
