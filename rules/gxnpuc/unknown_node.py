import re
from collections.abc import Iterator

from porter.gxnpuc.config import Config
from porter.gxnpuc.config_yaml import YamlValue
from porter.gxnpuc.model import Model
from porter.gxnpuc.words import hint, is_node_name, listed, without_index
from porter.lint.rule import Diagnostic, Severity
from porter.rules.gxnpuc import _examples
from porter.rules.gxnpuc._rule import ConfigRule

_ENDS = ("INPUT_OPS", "OUTPUT_OPS")
_MADE_BY_FOLDING = r"/_\d+__cf__\d+$"
_MOST_REPORTED = 20
"""For each setting. Seeking the nearest name in a large graph takes a while."""


class UnknownNode(ConfigRule):
    """A config names a node that is not in the graph.

    It is only a warning outside INPUT_OPS and OUTPUT_OPS, where gxnpuc passes over the name.
    Without a graph, only names that no node can have are reported, such as two without a comma.
    """

    code = "GX023"
    name = "unknown-node"
    why = "gxnpuc stops with `no output op called`, or drops the setting without a word."
    fix_safety = "Safe: it corrects letter case only, where just one node fits."
    bad = (
        _examples.with_graph("[result]", "[results]"),
        _examples.with_graph("input_x", "Input_X"),
        _examples.with_graph(new="EXCLUDE_COMPRESS_OPS: [weights]\n"),
    )
    good = (_examples.with_graph(),)

    def examine(self, config: Config) -> Iterator[Diagnostic]:
        model = config.model
        for key, setting in config.settings.items():
            if model is None and key in _ENDS and not config.is_pytorch:
                for item in config.names(key):
                    if not is_node_name(item.value):
                        remedy = "write plain names, with `,` between them"
                        yield config.report(item, f"{config.quote(item)} is no node name; {remedy}")
            elif model and setting.row.names == "nodes":
                unknown = [item for item in config.names(key) if not _is_node(model, key, item)]
                for item in unknown[:_MOST_REPORTED]:
                    yield _report(config, model, key, item)


def _is_node(model: Model, key: str, item: YamlValue) -> bool:
    name = without_index(item.value)
    return (name if key in _ENDS else re.sub(_MADE_BY_FOLDING, "", name)) in model.graph.nodes


def _report(config: Config, model: Model, key: str, item: YamlValue) -> Diagnostic:
    graph, name, meant = model.graph, without_index(item.value), model.meant(item)
    ends = {"INPUT_OPS": graph.placeholders, "OUTPUT_OPS": graph.outputs}.get(key, ())
    choices = listed([f"`{node.name}`" for node in ends], "or")
    related = [n for n in graph.nodes if n.endswith(f"/{name}") or n.startswith(f"{name}/")]
    if meant or related:
        remedy = f"; did you mean '{meant or related[-1]}'?"
    else:
        remedy = hint(name, graph.nodes, f"try {choices}" if choices else "remove it")
    is_free = all(other.value != meant for other in config.names(key))
    fix = config.renamed(item, item.value.replace(name, meant)) if meant and is_free else None
    severity: Severity = "error" if key in _ENDS else "warning"
    return config.report(item, f"The graph has no node `{name}`{remedy}", fix, severity)
