from collections.abc import Iterator

from porter.analysis.dataflow import reachable
from porter.gxnpuc.config import Config
from porter.gxnpuc.config_yaml import YamlEntry, YamlValue
from porter.lint.rule import Diagnostic
from porter.rules.gxnpuc import _examples
from porter.rules.gxnpuc._rule import ConfigRule


class DuplicateKey(ConfigRule):
    """A key is given twice in one mapping.

    It is only a warning if both give the same value.
    """

    code = "GX007"
    name = "duplicate-key"
    why = "gxnpuc takes the last value without a word."
    bad = (
        _examples.config(new="COMPRESS: true\nCOMPRESS: false\n"),
        _examples.config("    input_x", "    input_x: [1, 28, 28]\n    input_x"),
    )
    good = (_examples.config(new="<<: {COMPRESS: true}\nCOMPRESS: false\n"),)

    def examine(self, config: Config) -> Iterator[Diagnostic]:
        for mapping in reachable([config.root], _children):
            earlier: dict[object, YamlEntry] = {}
            for entry in mapping.entries:
                if first := earlier.get(entry.key.value):
                    line = config.place(first.key.start, first.key.end).span.line
                    is_same = first.item.value == entry.item.value
                    effect = "repeats" if is_same else "overrides"
                    message = f"{config.quote(entry.key)} {effect} the one on line {line}; keep one"
                    yield config.report(entry.key, message, severity="warning" if is_same else None)
                earlier[entry.key.value] = entry


def _children(item: YamlValue) -> list[YamlValue]:
    return [*item.items, *(entry.item for entry in (*item.entries, *item.inherited))]
