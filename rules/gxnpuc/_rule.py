"""What the rules on configs share."""

from collections.abc import Iterator, Sequence
from typing import ClassVar

from porter.gxnpuc.config import Config, config_in
from porter.gxnpuc.detection import looks_like_config
from porter.gxnpuc.model import Model
from porter.lint.rule import Diagnostic, DocumentRule, Example, Neighbours
from porter.rules.gxnpuc import _examples
from porter.source.document import Document

EXPORT_WORDS = (
    *("write_graph", "convert_variables_to_constants", "freeze_graph", "export_meta_graph"),
    *("simple_save", "SavedModelBuilder", "saved_model.Builder", "SerializeToString"),
)


class ConfigRule(DocumentRule):
    """Reads a gxnpuc config. One that does not parse has no settings."""

    suffixes = (".yaml", ".yml", ".YAML", ".YML")
    source = "Observed with gxnpuc 1.6.7 on TensorFlow 1.15."
    good: ClassVar[Sequence[Example]] = (_examples.config(),)

    def concerns(self, document: Document) -> bool:
        return looks_like_config(document.text)

    def check(self, document: Document, neighbours: Neighbours) -> Iterator[Diagnostic]:
        return self.examine(config_in(document))

    def examine(self, config: Config) -> Iterator[Diagnostic]:
        raise NotImplementedError


class GraphRule(ConfigRule):
    """Reads a config with its graph, if that is there."""

    def examine(self, config: Config) -> Iterator[Diagnostic]:
        if config.model:
            yield from self.compare(config, config.model)

    def compare(self, config: Config, model: Model) -> Iterator[Diagnostic]:
        raise NotImplementedError
