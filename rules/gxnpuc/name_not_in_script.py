import re
from collections.abc import Iterator

from porter.gxnpuc.config import Config, config_in
from porter.gxnpuc.config_yaml import YamlValue
from porter.gxnpuc.scripts import builds_a_graph, given_names
from porter.gxnpuc.words import hint, listed, without_index
from porter.lint.rule import Diagnostic, Neighbours
from porter.rules.gxnpuc import _examples
from porter.rules.gxnpuc._rule import EXPORT_WORDS, ConfigRule
from porter.source.document import Document

_SAVING_WORDS = ("Saver", ".save(", "save_model")
_IN_A_SCOPE = _examples.SCRIPT.replace("y = tf.id", 'with tf.name_scope("head"):\n    y = tf.id')
_AUTOMATIC = ("truediv", "input")


class NameNotInScript(ConfigRule):
    """An input or output of a config is given by no `name=` in the training script.

    The script is sought beside the config, and then in the folders above. If the graph is there,
    it settles the names that TensorFlow makes up, such as `add_1` or `dense/BiasAdd`; a name that
    the graph has and the script has lost means that the next export will break the config.
    """

    code = "GX030"
    name = "name-not-in-script"
    severity = "warning"
    why = "gxnpuc will find no such node in the graph that the script exports."
    bad = (
        {**_examples.config("[result]", "[output]"), "train.py": _examples.SCRIPT},
        {**_examples.config(), "train.py": _IN_A_SCOPE},
    )
    good = ({**_examples.config(), "train.py": _examples.SCRIPT},)

    def check(self, document: Document, neighbours: Neighbours) -> Iterator[Diagnostic]:
        config = config_in(document)
        items = [*config.names("INPUT_OPS"), *config.names("OUTPUT_OPS")]
        items = [item for item in items if not _is_settled_by_graph(config, item)]
        if not items or config.is_pytorch:
            return
        folders = neighbours((*EXPORT_WORDS, *_SAVING_WORDS))
        builders = ([trace for trace in traces if builds_a_graph(trace)] for traces in folders)
        traces = next(filter(None, builders), [])
        given = [name for trace in traces for name in given_names(trace)]
        scripts = listed([trace.script.path.name for trace in traces], "or")
        for item in items if traces else ():
            name = without_index(item.value)
            if not any(other.pattern.fullmatch(name) for other in given):
                remedy = _remedy(name, [other.example for other in given if other.example])
                yield config.report(item, f"No `name=` in {scripts} gives `{name}`{remedy}")


def _is_settled_by_graph(config: Config, item: YamlValue) -> bool:
    """Whether the graph lacks the name, which is an error already, or shows it to be automatic."""
    if config.model is None:
        return False
    node = config.model.graph.nodes.get(without_index(item.value))
    if node is None:
        return True
    word = re.sub(r"_\d+$|_", "", node.name.rpartition("/")[2]).lower()
    return word in node.op.lower() or word in _AUTOMATIC


def _remedy(name: str, examples: list[str]) -> str:
    if scoped := [example for example in examples if example.endswith(f"/{name}")]:
        return f"; its scope makes it `{scoped[0]}`"
    if f"{name}/..." in examples:
        return f"; a layer's name only starts those of its nodes, as in `{name}/BiasAdd`"
    return hint(name, examples, f'give the node `name="{name}"`')
