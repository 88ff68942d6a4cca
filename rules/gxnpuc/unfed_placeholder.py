from collections.abc import Iterator

from porter.gxnpuc.config import Config
from porter.gxnpuc.model import Model
from porter.lint.rule import Diagnostic
from porter.rules.gxnpuc import _examples
from porter.rules.gxnpuc._rule import GraphRule


class UnfedPlaceholder(GraphRule):
    """An output depends on a placeholder that INPUT_OPS does not list.

    LEO compiles the whole file, so there every placeholder must be listed.
    """

    code = "GX025"
    name = "unfed-placeholder"
    why = "gxnpuc stops with `You must feed a value` at the end of a long traceback."
    bad = (_examples.with_graph(op="Mul", other="Placeholder"),)
    good = (_examples.with_graph(op="Mul", other="PlaceholderWithDefault"),)

    def compare(self, config: Config, model: Model) -> Iterator[Diagnostic]:
        if not model.knows_inputs:
            return
        for node in model.compiled:
            if node.is_placeholder and node.name not in model.inputs:
                sizes = "[...]" if node.shape is None else [n or 1 for n in node.shape] or [1]
                yield config.report(
                    config.settings["INPUT_OPS"].key,
                    f"Nothing feeds the placeholder `{node.name}`; add `{node.name}: {sizes}`, "
                    "or export the graph without it",
                )
