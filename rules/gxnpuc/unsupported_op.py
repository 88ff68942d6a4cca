from collections.abc import Iterator

from porter.gxnpuc.config import Config
from porter.gxnpuc.graph import GraphNode
from porter.gxnpuc.model import Model
from porter.gxnpuc.schema import OPS, cores, ops
from porter.gxnpuc.words import listed
from porter.lint.rule import Diagnostic
from porter.rules.gxnpuc import _examples
from porter.rules.gxnpuc._rule import GraphRule
from porter.tables import Table


class UnsupportedOp(GraphRule):
    """The way from the inputs to the outputs has an op that the core lacks.

    Ops that feed no output, or that depend on constants alone, do no harm, except on LEO: it
    compiles every node in the file.
    """

    code = "GX027"
    name = "unsupported-op"
    why = "gxnpuc stops with a traceback, and names neither the node nor the way round it."
    bad = (
        _examples.with_graph(op="Softmax"),
        _examples.with_graph(op="Mul", other="RandomUniform"),
    )
    good = (_examples.with_graph(op="Add", other="Range"),)

    def compare(self, config: Config, model: Model) -> Iterator[Diagnostic]:
        if config.core is None or config.model_setting is None:
            return
        lacking: dict[str, list[GraphNode]] = {}
        flags = OPS["flagged"].get(config.core, {})
        off = {op: flag for op, flag in flags.items() if not config.value(flag)}
        for node in _run_on_the_npu(model):
            if node.op not in ops(config.core) or node.op in off:
                lacking.setdefault(node.op, []).append(node)
        for op, nodes in lacking.items():
            names = listed([f"`{node.name}`" for node in nodes])
            output = model.output_after(nodes[0])
            remedy = _remedy(nodes[0]) if output else "export only what the outputs need"
            fault = f"{config.core} has no {op} ({names})"
            if op in off:
                remedy = f"write `{off[op]}: true`, or {remedy}"
            elif others := [core for core in cores() if op in ops(core)]:
                fault += f", unlike {listed(others)}"
            yield config.report(output or config.model_setting.item, f"{fault}; {remedy}")


def _run_on_the_npu(model: Model) -> list[GraphNode]:
    graph = model.graph
    if model.is_compiled_whole and graph.is_frozen and graph.kind in ("binary", "text"):
        return list(model.compiled)
    random = OPS.apis("random")
    sources = [node.name for node in model.needed if node.op in random or node.is_placeholder]
    varying = {node.name for node in graph.after([*sources, *model.inputs])} - model.inputs.keys()
    return [node for node in model.needed if node.name in varying]


def _remedy(node: GraphNode) -> str:
    advice = Table[str](OPS["advice"].items()).get(node.op)
    operand = next(iter(node.inputs), "")
    return (advice or "build it from other ops, or end the model before it").format(operand=operand)
