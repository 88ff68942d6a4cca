from collections.abc import Iterator

from porter.gxnpuc.config import Config
from porter.lint.rule import Diagnostic
from porter.rules.gxnpuc import _examples
from porter.rules.gxnpuc._rule import ConfigRule

_FREEZE = "freeze it with `porter gxnpuc build --freeze`, and name the result here"
_FORMATS = {
    "text": "is a graph in text form; write it with `as_text=False`, or freeze it",
    "saved_model": f"is a SavedModel; {_FREEZE}",
    "meta_graph": f"is a checkpoint's meta graph; {_FREEZE}",
}


class WrongGraphFormat(ConfigRule):
    """The model file is not a binary GraphDef, or is one where the config says otherwise.

    `tf.train.write_graph` writes text unless it is told otherwise, even to a name that ends in
    `.pb`. A text graph, a SavedModel and a meta graph are still compared with the config.
    """

    code = "GX021"
    name = "wrong-graph-format"
    why = "gxnpuc stops with a DecodeError."
    bad = (_examples.with_graph(), {**_examples.config(), "model.pb": "?"})

    def examine(self, config: Config) -> Iterator[Diagnostic]:
        graph, setting = config.graph, config.model_setting
        if graph is None or setting is None:
            return
        name = config.quote(setting.item)
        if isinstance(graph, Exception):
            message = f"{name} cannot be read as a graph: {graph.reason}; name a frozen `.pb` file"
            yield config.report(setting.item, message)
        elif other := config.other_format:
            message = f"{name} is a plain TensorFlow graph; remove {other.name}"
            yield config.report(other.key, message)
        elif graph.kind in _FORMATS:
            yield config.report(setting.item, f"{name} {_FORMATS[graph.kind]}")
