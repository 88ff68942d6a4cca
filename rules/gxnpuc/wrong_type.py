import re
from collections.abc import Iterator

from porter.gxnpuc.config import Config, Setting
from porter.gxnpuc.config_yaml import YamlValue
from porter.gxnpuc.words import is_node_name, value_of, whole_number
from porter.lint.rule import Diagnostic
from porter.rewrite.edits import Fix, Overwrite
from porter.rules.gxnpuc import _examples
from porter.rules.gxnpuc._rule import ConfigRule

_KINDS: dict[str, tuple[tuple[type, ...], str]] = {
    "flag": ((bool,), "true or false"),
    "integer": ((int,), "a whole number"),
    "number": ((int, float), "a number"),
    "text": ((str,), "text"),
    "list": ((list,), "a list"),
    "range": ((list,), "a list, `[min, max]`"),
    "mapping": ((dict,), "a mapping"),
}
_FLAGS = {
    **dict.fromkeys(("true", "yes", "on", "y", "1"), "true"),
    **dict.fromkeys(("false", "no", "off", "n", "0"), "false"),
}
_FORMS = {
    "flag": "one of those",
    "text": "it in quotes",
    "list": "`[a, b]`",
    "range": "`[-1, 1]`",
    "mapping": "`name: value` on an indented line",
}


class WrongType(ConfigRule):
    """A value is of the wrong type, or is empty."""

    code = "GX009"
    name = "wrong-type"
    why = 'gxnpuc stops, or takes any text for true, as it does `CONV2D_COMPRESS: "false"`.'
    fix_safety = (
        "Safe: it is offered only where one value can be meant, such as a list of the one name, "
        "or `false` without its quotes."
    )
    bad = (
        _examples.config("[result]", "result"),
        _examples.config(new='CONV2D_COMPRESS: "false"\nCOMPRESS: 1\nFUSE_BN: banana\n'),
        _examples.config(new="FP16_OUT_OPS:  # None\n"),
        _examples.config("    input_x", "input_x"),
    )
    good = (_examples.config(new="COMPRESS: yes\nFP16_OUT_OPS: []\n"),)

    def examine(self, config: Config) -> Iterator[Diagnostic]:
        for setting in config.settings.values():
            name, _, item, row = setting
            if name == "INPUT_OPS" and config.unindented:
                yield _unindented(config, setting)
            elif item.value is None or (item.value in ("", [], {}) and _is_needed(config, setting)):
                yield from _empty(config, setting)
            elif type(item.value) not in _KINDS[row.type][0]:
                yield _mistyped(config, name, item, row.type, row.of)
            else:
                yield from _contents(config, setting)


def _is_needed(config: Config, setting: Setting) -> bool:
    return bool(setting.row.required) or setting is config.model_setting


def _unindented(config: Config, setting: Setting) -> Diagnostic:
    starts = (entry.key.start for entry in config.unindented)
    edits = tuple(Overwrite(config.place(start, start), "    ") for start in starts)
    is_simple = all(config.source(entry.item).startswith("[") for entry in config.unindented)
    fix = Fix("Indent the inputs", edits) if is_simple else None
    return config.report(setting.key, "INPUT_OPS is empty; indent the inputs under it", fix)


def _empty(config: Config, setting: Setting) -> Iterator[Diagnostic]:
    name, key, item, row = setting
    if _is_needed(config, setting):
        remedy = f"give it one, as in `{name}: {row.required or 'model.pb'}`"
        yield config.report(key, f"{name} has no value; {remedy}")
    elif not row.empty:
        nothing = None if row.choices else {"list": "[]", "mapping": "{}"}.get(row.type)
        remedy = f"write `{nothing}`" if nothing else f"give it {_KINDS[row.type][1]}"
        fix = config.rewritten(item, nothing) if nothing else None
        yield config.report(key, f"{name} has no value; {remedy}, or remove it", fix)


def _contents(config: Config, setting: Setting) -> Iterator[Diagnostic]:
    name, _, item, row = setting
    entries = item.by_key.values()
    parts = [(part, row.of) for part in (*item.items, *(entry.item for entry in entries))]
    parts += [(entry.key, "text") for entry in entries]
    for part, kind in parts:
        is_index = config.is_pytorch and row.names and type(part.value) is int and kind == "text"
        if kind in _KINDS and type(part.value) not in _KINDS[kind][0] and not is_index:
            yield _mistyped(config, f"An entry of {name}", part, kind)


def _mistyped(config: Config, subject: str, item: YamlValue, kind: str, of: str = "") -> Diagnostic:
    meant = _meant(config, item, kind, of)
    given = config.quote(item) if config.source(item) else "empty"
    remedy = f"`{meant}`" if meant else _FORMS.get(kind, "one")
    message = f"{subject} is {given}, and must be {_KINDS[kind][1]}; write {remedy}"
    return config.report(item, message, config.rewritten(item, meant) if meant else None)


def _meant(config: Config, item: YamlValue, kind: str, of: str) -> str | None:
    """The one value of the right type that a scalar can stand for."""
    value, source = item.value, config.source(item)
    if value is None or isinstance(value, list | dict):
        return None
    if kind == "flag":
        return _FLAGS.get(str(value).lower())
    if kind == "integer":
        return whole_number(value)
    if kind == "text":
        return f'"{source}"' if re.fullmatch(r"[\w.:+-]+", source) else None
    if kind == "list" and of:
        wrapped = value_of(f"[{source}]")
        is_index = of == "integer" or config.is_pytorch
        if isinstance(wrapped, list) and wrapped:
            fits = (type(part) is int if is_index else is_node_name(part) for part in wrapped)
            return f"[{source}]" if all(fits) and source not in ("None", "none") else None
    return None
