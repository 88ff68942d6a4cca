"""A config as the rules see it: its settings, and the ways to point at them and to mend them."""

import os
import re
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any, NamedTuple

from porter.gxnpuc import config_yaml
from porter.gxnpuc.config_yaml import YamlEntry, YamlError, YamlTooLarge, YamlValue, parse
from porter.gxnpuc.graph import Graph, GraphError
from porter.gxnpuc.graph_reader import read_graph
from porter.gxnpuc.model import Model
from porter.gxnpuc.schema import KeySpec, core_named, keys
from porter.gxnpuc.words import is_node_name, known_key, value_of
from porter.lint.rule import Diagnostic, Severity
from porter.rewrite.edits import Fix, Location, Overwrite
from porter.rewrite.text import TextEdit, splice
from porter.source.document import Document

_LONGEST_QUOTE = 60
_MOST_REPAIRS = 2000


class Setting(NamedTuple):
    name: str
    key: YamlValue
    item: YamlValue
    row: KeySpec


class Config:
    def __init__(self, document: Document) -> None:
        self.document = document
        self.root = YamlValue(None, 0, 0)
        self.error: YamlError | None = None
        """Why the text does not parse, even when repaired."""
        self.repairs: list[TextEdit] = []
        """What it took to read the text. Items are placed in the repaired text."""
        try:
            self.root = _mapping(document.text)
        except YamlTooLarge as error:
            self.error = error
        except YamlError:
            self.repairs = list(config_yaml.repairs(document.text))[:_MOST_REPAIRS]
            try:
                self.root = _mapping(splice(document.text, self.repairs))
            except YamlError as error:
                self.error = error

    @cached_property
    def entries(self) -> dict[str, YamlEntry]:
        """The entry that is meant for each known key, even if it is miscased."""
        written = self.root.by_key
        meant = {name: entry for key, entry in written.items() if (name := known_key(key))}
        return {name: written.get(name, entry) for name, entry in meant.items()}

    @cached_property
    def core(self) -> str | None:
        entry = self.entries.get("CORENAME")
        return core_named(entry.item.value) if entry else None

    @cached_property
    def settings(self) -> dict[str, Setting]:
        """The entries that the core reads."""
        rows = keys(self.core)
        return {
            name: Setting(name, entry.key, entry.item, rows[name])
            for name, entry in self.entries.items()
            if name in rows and self.applies(rows[name])
        }

    def applies(self, row: KeySpec) -> bool:
        return not row.needs or self.value(row.needs) is True

    def value(self, name: str) -> Any:
        return self.entries[name].item.value if name in self.entries else None

    @property
    def is_pytorch(self) -> bool:
        setting = self.settings.get("FRAMEWORK")
        takes_it = setting is not None and "PT" in setting.row.choices.split()
        return takes_it and str(self.value("FRAMEWORK")).upper() == "PT"

    @property
    def other_format(self) -> Setting | None:
        """The setting which says that the model is no plain TensorFlow graph."""
        if self.is_pytorch:
            return self.settings["FRAMEWORK"]
        encrypted = self.settings.get("MODEL_ENCRYPTED")
        return encrypted if encrypted and encrypted.item.value is True else None

    def names(self, name: str) -> list[YamlValue]:
        """The nodes that a setting names. A lone name where a list belongs counts."""
        setting = self.settings.get(name)
        if setting is None or not setting.row.names or setting.row.of == "integer":
            return []
        item = setting.item
        if setting.row.type == "mapping":
            items = [entry.key for entry in item.by_key.values()]
        else:
            items = [item] if is_node_name(item.value) else list(item.items)
        return [item for item in items if isinstance(item.value, str)]

    @cached_property
    def unindented(self) -> list[YamlEntry]:
        """The inputs that follow an empty INPUT_OPS at its own level."""
        entries, inputs = self.root.entries, self.entries.get("INPUT_OPS")
        found: list[YamlEntry] = []
        if inputs in entries and inputs.item.start == inputs.item.end:
            for entry in entries[entries.index(inputs) + 1 :]:
                if known_key(entry.key.value) or not entry.item.items:
                    break
                found.append(entry)
        return found

    @property
    def model_keys(self) -> list[str]:
        """The keys that may name the model. The first that is there counts."""
        names = ["MODEL_FILE"] if self.is_pytorch else ["PB_FILE", "MODEL_FILE"]
        return [name for name in names if name in keys(self.core)]

    @property
    def model_setting(self) -> Setting | None:
        return next((self.settings[key] for key in self.model_keys if key in self.settings), None)

    def file(self, setting: Setting | None) -> Path | None:
        """The file that gxnpuc reads for a setting."""
        name = setting.item.value if setting else None
        return self.document.path.parent / name if name and isinstance(name, str) else None

    @cached_property
    def graph(self) -> Graph | GraphError | None:
        """None if there is no graph yet, or the model is of a kind that porter does not read."""
        path = self.file(self.model_setting)
        if path is None or not os.path.exists(path):
            return None
        try:
            return read_graph(path)
        except GraphError as error:
            return None if self.other_format else error

    @cached_property
    def model(self) -> Model | None:
        if self.other_format or not isinstance(self.graph, Graph):
            return None
        listed = self.settings.get("INPUT_OPS")
        inputs = [*(listed.item.by_key.values() if listed else ()), *self.unindented]
        return Model(self.graph, self.core, inputs, self.names("OUTPUT_OPS"))

    def place(self, start: int, end: int) -> Location:
        """The location of a range of the repaired text."""
        offsets = (config_yaml.offset_before(self.repairs, offset) for offset in (start, end))
        return Location(self.document.path, self.document.span(*offsets))

    def source(self, item: YamlValue) -> str:
        return self.document.segment(self.place(item.start, item.end).span)

    def quote(self, item: YamlValue) -> str:
        """An item as it is written, cut to fit in a message."""
        text = " ".join(self.source(item).split())
        return f"`{text[:_LONGEST_QUOTE]}{'...' * (len(text) > _LONGEST_QUOTE)}`"

    def report(
        self,
        item: YamlValue,
        message: str,
        fix: Fix | None = None,
        severity: Severity | None = None,
    ) -> Diagnostic:
        return Diagnostic(self.place(item.start, item.end), message, fix, severity)

    def rewritten(self, item: YamlValue, text: str, safe: bool = True) -> Fix | None:
        """The fix that writes `text` for an item, unless that would lose an anchor or a comment."""
        old = self.source(item)
        if item.is_shared or re.search(r"[\r\n]", old):
            return None
        title = f"Write {text} for {old}" if old else f"Write {text}"
        edit = Overwrite(self.place(item.start, item.end), text if old else f" {text}")
        return Fix(title, (edit,), safe)

    def renamed(self, item: YamlValue, name: str) -> Fix | None:
        """The fix that changes a word, and keeps its quotes."""
        text = self.source(item).replace(item.value, name)
        return self.rewritten(item, text) if value_of(text) == name else None

    def repaired(self, repair: TextEdit, message: str) -> Diagnostic:
        """The report of a repair, which is its fix if the repaired text parses."""
        at = Location(self.document.path, self.document.span(repair.start, repair.end))
        fix = Fix("Write a plain colon or spaces", (Overwrite(at, repair.replacement),))
        return Diagnostic(at, message, None if self.error else fix)


@lru_cache(maxsize=1)
def config_in(document: Document) -> Config:
    """Read once for all the rules."""
    return Config(document)


def _mapping(text: str) -> YamlValue:
    root = parse(text)
    if not isinstance(root.value, dict):
        raise YamlError("it is not a mapping of keys to values", root.start)
    return root
