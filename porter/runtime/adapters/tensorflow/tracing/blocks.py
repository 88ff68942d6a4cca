"""Runs a loop or a branch of TensorFlow 1 again, in a session of its own."""

from __future__ import annotations

import base64
from typing import Any, Mapping, NamedTuple, Sequence

from ....lazy_modules import np, tf
from ....replay.rounding import Rounding
from ....replay.trace import Value
from ....replay.trial import UnpinnedError
from .. import claims
from ..graph import ops
from ..graph.control_flow import Block
from . import execution, kinds
from .graphs import attributes_of
from .nodes import LoggedNode
from .variables import Variable

_TENSORS = execution.EagerTensors()


class _Program(NamedTuple):
    """A graph, and the names of its tensors."""

    graph_def: Any
    feeds: list[str]
    loads: list[str]
    """The ops that give the variables their values."""
    results: list[str]
    reads: list[str]
    """Of the variables that it writes."""


class BlockNode(LoggedNode):
    def __init__(
        self,
        block: Block,
        inputs: Sequence[Value],
        outputs: Sequence[Value],
        results: Sequence[Any],
        variables: Mapping[int, Variable],
        written: Sequence[int],
    ) -> None:
        """`results` are the tensors of its first outputs. See `OpNode` for the variables."""
        super().__init__("Loop" if block.end.type.endswith("Exit") else "Branch", inputs, outputs)
        self._block = block
        self._results = results
        self._variables = variables
        self._written = written
        self._rounding: Rounding | None = None
        self._loaded: tuple[Any, _Program] | None = None
        self._callbacks: Any = None
        """The graph that keeps them alive."""
        self.products = kinds.products(op.type for op in block.ops)

    def run(self, inputs: Sequence[Any], rounding: Rounding | None) -> Sequence[Any]:
        """Each matrix product in it is rounded by itself."""
        self._rounding = rounding
        return rounding.around(self.compute, inputs, False) if rounding else self.compute(inputs)

    def compute(self, inputs: Sequence[Any]) -> Sequence[Any]:
        reason = obstacle(self._block)
        if reason:
            raise UnpinnedError(reason)
        session, program = self._loaded = self._loaded or self._load()
        feeds = dict(zip(program.feeds, map(_TENSORS.array, inputs)))
        with claims.claimed():
            session.run(program.loads, feeds)
            arrays = [*session.run(program.results, feeds), *session.run(program.reads)]
        return [_TENSORS.tensor(np.asarray(a), it.dtype) for a, it in zip(arrays, self.outputs)]

    def code(self, inputs: Sequence[str], outputs: Sequence[str]) -> list[str]:
        program = self._program()
        text = base64.b64encode(program.graph_def.SerializeToString()).decode()
        return [
            "import base64",
            f"arrays = [array(it) for it in [{', '.join(inputs)}]]",
            "with tf.Graph().as_default(), tf.compat.v1.Session() as session:",
            f"    graph = tf.compat.v1.GraphDef.FromString(base64.b64decode({text!r}))",
            '    tf.import_graph_def(graph, name="")',
            f"    feeds = dict(zip({program.feeds}, arrays))",
            f"    session.run({program.loads}, feeds)",
            f"    arrays = session.run({program.results}, feeds) + session.run({program.reads})",
            f"[{', '.join(outputs)}] = map(tf.constant, arrays)",
        ]

    def _load(self) -> tuple[Any, _Program]:
        program, self._callbacks = self._program(), tf.Graph()
        products = {op.name: op for op in self._block.ops if _is_product(op)}
        for node in program.graph_def.node:
            if node.name in products:
                self._call_back(node, products[node.name])
        config = tf.compat.v1.ConfigProto(inter_op_parallelism_threads=-1)
        config.graph_options.rewrite_options.disable_meta_optimizer = True
        with tf.Graph().as_default():
            tf.import_graph_def(program.graph_def, name="")
            return tf.compat.v1.Session(config=config), program

    def _program(self) -> _Program:
        feeds, loads, reads, names = [], [], {}, {}
        with tf.Graph().as_default() as graph, tf.name_scope("porter"):
            copies: dict[Variable, Any] = {}
            for index, (tensor, value) in enumerate(zip(self._block.inputs, self.inputs)):
                given = tf.compat.v1.placeholder(value.dtype)
                feeds.append(given.name)
                variable = self._variables.get(index)
                if variable and variable not in copies:
                    is_resource = tensor.dtype == tf.resource
                    copy = tf.compat.v1.Variable(
                        given, validate_shape=False, use_resource=is_resource
                    )
                    copies[variable] = copy.initializer.inputs[0]
                    loads.append(copy.initializer.name)
                    reads[index] = copy.read_value().name
                names[tensor.name] = (copies[variable] if variable else given).name
        graph_def, members = graph.as_graph_def(), set(self._block.ops)
        for op in self._block.ops:
            node = graph_def.node.add(name=op.name, op=op.type)
            node.input.extend(names.get(tensor.name, tensor.name) for tensor in op.inputs)
            node.input.extend(f"^{it.name}" for it in op.control_inputs if it in members)
            for key, setting in op.node_def.attr.items():
                if not key.startswith("_"):
                    node.attr[key].CopyFrom(setting)
        functions = self._block.end.graph._functions.values()
        if any(ops.runs_function(op) or op.graph._is_function(op.type) for op in members):
            graph_def.library.function.extend(map(ops.definition_of, functions))
        results = [tensor.name for tensor in self._results]
        return _Program(graph_def, feeds, loads, results, [reads[n] for n in self._written])

    def _call_back(self, node: Any, op: Any) -> None:
        """Have Python run a node, so that it can be rounded."""
        attrs, dtypes = attributes_of(op), [tensor.dtype.base_dtype for tensor in op.inputs]

        def compute(inputs: Sequence[Any]) -> Any:
            return execution.execute(op.type, inputs, attrs, len(op.outputs))

        def run(*arrays: Any) -> list[Any]:
            inputs = [
                _TENSORS.tensor(np.array(it), dtype.name) for it, dtype in zip(arrays, dtypes)
            ]
            rounding = self._rounding
            results = rounding.around(compute, inputs, True) if rounding else compute(inputs)
            return list(map(_TENSORS.array, results))

        with self._callbacks.as_default():
            given = list(map(tf.compat.v1.placeholder, dtypes))
            call = tf.compat.v1.py_func(run, given, [it.dtype for it in op.outputs])[0].op.node_def
        node.op = call.op
        node.ClearField("attr")
        for key, setting in call.attr.items():
            node.attr[key].CopyFrom(setting)


def obstacle(block: Block) -> str | None:
    """Why a block cannot be run again."""
    for op in block.ops:
        if kinds.is_random(op.type):
            return f"{op.name} draws random numbers inside a loop or branch, where none is recorded"
        is_foreign = any(it.dtype == tf.resource and _is_foreign(it) for it in op.inputs)
        if is_foreign or ops.is_input(op) or op.type in kinds.HOST or kinds.is_collective(op.type):
            return f"{op.name} takes values from outside the graph inside a loop or branch"
    return None


def _is_foreign(handle: Any) -> bool:
    """Whether it is that of a table, a queue or an iterator."""
    op = handle.op
    return not (op.inputs or op.type in ops.VARIABLES)


def _is_product(op: Any) -> bool:
    return bool(kinds.products([op.type])) and op.outputs[0].dtype == tf.float32
