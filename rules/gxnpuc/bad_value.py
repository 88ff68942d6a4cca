from collections.abc import Iterator
from typing import Any

from porter.gxnpuc.config import Config, Setting
from porter.gxnpuc.schema import cores, keys
from porter.gxnpuc.words import in_another_case, listed
from porter.lint.rule import Diagnostic
from porter.rules.gxnpuc import _examples
from porter.rules.gxnpuc._rule import ConfigRule


class BadValue(ConfigRule):
    """A value is not one that the core allows, or two settings exclude each other."""

    code = "GX010"
    name = "bad-value"
    why = "gxnpuc stops, and does not always name the values that it takes."
    fix_safety = "Safe: it corrects letter case only."
    bad = (
        _examples.config("GRUS", "grus"),
        _examples.config(new="NPU_UNIT: NPU64\nSPACE_OPTIMIZATION: 2\n"),
        _examples.config(new="WEIGHT_MIN_MAX: {weights: [1, -1]}\n"),
    )
    good = (_examples.config("GRUS", "V150"), _examples.config(new="OUTPUT_TYPE: c_code\n"))

    def examine(self, config: Config) -> Iterator[Diagnostic]:
        for setting in config.settings.values():
            name, key, item, row = setting
            if row.choices and isinstance(item.value, str):
                yield from _choice(config, setting)
            elif row.between and type(item.value) is int:
                yield from _range(config, setting)
            elif row.excludes and item.value is True and config.value(row.excludes) is True:
                yield config.report(key, f"{name} and {row.excludes} are both on; turn one off")
            elif row.of == "range":
                for entry in item.by_key.values():
                    if isinstance(entry.item.value, list) and not _is_range(entry.item.value):
                        message = f"{config.quote(entry.item)} is no range; write `[min, max]`"
                        yield config.report(entry.item, message)


def _choice(config: Config, setting: Setting) -> Iterator[Diagnostic]:
    name, _, item, row = setting
    choices = row.choices.split()
    if item.value in choices or (not item.value and (row.empty or row.required)):
        return
    meant = in_another_case(item.value, choices)
    remedy = meant or listed(cores() if name == "CORENAME" else choices, "or")
    where = f" on {config.core}" if row.choices != keys(None)[name].choices else ""
    message = f"{name} cannot be {config.quote(item)}{where}; write {remedy}"
    yield config.report(item, message, config.renamed(item, meant) if meant else None)


def _range(config: Config, setting: Setting) -> Iterator[Diagnostic]:
    name, _, item, row = setting
    least, *most = map(int, row.between.split())
    if not least <= item.value <= min([item.value, *most]) and str(item.value) != row.also:
        allowed = f"from {least} to {most[0]}" if most else f"of at least {least}"
        also = f", or {row.also}" if row.also else ""
        message = f"{name} cannot be {config.quote(item)}; write a number {allowed}{also}"
        yield config.report(item, message)


def _is_range(ends: list[Any]) -> bool:
    return len(ends) == 2 and all(type(end) in (int, float) for end in ends) and ends[0] <= ends[1]
