from collections.abc import Iterator

from porter.gxnpuc.config import Config
from porter.gxnpuc.model import Model
from porter.lint.rule import Diagnostic, Severity
from porter.rules.gxnpuc import _examples
from porter.rules.gxnpuc._rule import GraphRule


class IdleEndpoint(GraphRule):
    """An input leads to no output, or an output is not computed from an input.

    It is only a warning where gxnpuc may accept it: on LEO, and for a constant output.
    """

    code = "GX026"
    name = "idle-endpoint"
    why = "gxnpuc stops with an IndexError or another traceback that names no node."
    bad = (_examples.with_graph("[result]", "[input_x]"),)
    good = (_examples.with_graph(),)

    def compare(self, config: Config, model: Model) -> Iterator[Diagnostic]:
        if not (model.knows_inputs and model.knows_outputs):
            return
        severity: Severity = "warning" if model.is_compiled_whole else "error"
        needed = {node.name for node in model.needed}
        for name, entry in model.inputs.items():
            if name not in needed:
                message = f"No output depends on `{name}`; remove it, or list an output that does"
                yield config.report(entry.key, message, severity=severity)
        sources = [*model.inputs, *(node.name for node in model.graph.placeholders)]
        varying = {node.name for node in model.graph.after(sources)}
        for name, item in model.outputs.items():
            if name in model.inputs:
                message = f"`{name}` is an input too; list a node that is computed from it"
                yield config.report(item, message, severity=severity)
            elif name not in varying:
                message = f"`{name}` depends on no input; list a node that does"
                yield config.report(item, message, severity="warning")
