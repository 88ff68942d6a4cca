"""Lets each session of TensorFlow 1.15 run a rewritten copy of its graph."""

import tensorflow as tf
from tensorflow.python import pywrap_tensorflow as c_api
from tensorflow.python.framework import c_api_util

from . import graph_defs


class DeviceGraph:
    def __init__(self, original):
        self._original, self._names = original, set()
        self.graph = c_api.TF_NewGraph()

    def operation(self, original):
        return c_api.TF_GraphOperationByName(self.graph, c_api.TF_OperationName(original))

    def output(self, original):
        return c_api_util.tf_output(self.operation(original.oper), original.index)

    def extend(self):
        """Copy the nodes that have been added since the last call."""
        with c_api_util.tf_buffer() as buffer:
            c_api.TF_GraphToGraphDef(self._original, buffer)
            whole = tf.compat.v1.GraphDef.FromString(c_api.TF_GetBuffer(buffer))
        nodes = [node for node in whole.node if node.name not in self._names]
        added = tf.compat.v1.GraphDef(
            node=graph_defs.rewritten_graph(nodes), library=whole.library, versions=whole.versions
        )
        options = c_api_util.ScopedTFImportGraphDefOptions()
        for node in added.node:
            if "_class" in node.attr:
                del node.attr["_class"]
            for tensor in node.input:
                self._connect(tensor, options.options)
        with c_api_util.tf_buffer(added.SerializeToString()) as buffer:
            c_api.TF_GraphImportGraphDef(self.graph, buffer, options.options)
        self._names.update(node.name for node in nodes)

    def _connect(self, tensor, options):
        name, _, index = tensor.lstrip("^").partition(":")
        if name not in self._names:
            return
        op, index = c_api.TF_GraphOperationByName(self.graph, name), int(index or 0)
        if tensor.startswith("^"):
            c_api.TF_ImportGraphDefOptionsRemapControlDependency(options, name, op)
        else:
            output = c_api_util.tf_output(op, index)
            c_api.TF_ImportGraphDefOptionsAddInputMapping(options, name, index, output)


def install():
    new, extend, run = c_api.TF_NewSessionRef, c_api.ExtendSession, c_api.TF_SessionRun_wrapper
    graphs = {}

    def new_on_device(original, options):
        graph = DeviceGraph(original)
        session = new(graph.graph, options)
        graphs[int(session)] = graph
        return session

    def extend_on_device(session):
        graphs[int(session)].extend()
        extend(session)

    def run_on_device(session, options, feeds, fetches, targets, metadata):
        graph = graphs[int(session)]
        feeds = {graph.output(tensor): value for tensor, value in feeds.items()}
        fetches, targets = list(map(graph.output, fetches)), list(map(graph.operation, targets))
        return run(session, options, feeds, fetches, targets, metadata)

    c_api.TF_NewSessionRef = new_on_device
    c_api.ExtendSession = extend_on_device
    c_api.TF_SessionRun_wrapper = run_on_device
