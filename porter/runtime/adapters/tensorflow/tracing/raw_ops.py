"""Writes an op as a call of `tf.raw_ops`, for a reproducer."""

from __future__ import annotations

import inspect
from typing import Any, Iterator, Mapping, Sequence

from ....lazy_modules import np, tf
from . import functions, kinds

_WIDTH = 96


def code(
    kind: str, inputs: Sequence[str], outputs: Sequence[str], attrs: Mapping[str, Any]
) -> list[str]:
    if kind in kinds.HANDING_ON:
        return [f"{output} = {name}" for output, name in zip(outputs, inputs)]
    definition = kinds.definition_of(kind)
    keywords = list(_keywords(definition, inputs, attrs))
    is_list = [bool(it.number_attr or it.type_list_attr) for it in definition.output_arg]
    if is_list == [False]:
        return wrapped(f"{outputs[0]} = tf.raw_ops.{kind}(", keywords)
    lines = assigned(outputs, f"tf.raw_ops.{kind}(", keywords)
    if len(is_list) > 1 and any(is_list):
        lines.insert(-len(outputs), "results = tf.nest.flatten(results)")
    return lines


def assigned(outputs: Sequence[str], start: str, arguments: Sequence[str]) -> list[str]:
    """A call that gives a list."""
    return [*wrapped(f"results = {start}" if outputs else start, arguments), *unpacked(outputs)]


def unpacked(outputs: Sequence[str]) -> list[str]:
    return [f"{name} = results[{index}]" for index, name in enumerate(outputs)]


def wrapped(start: str, items: Sequence[str], end: str = ")") -> list[str]:
    whole = f"{start}{', '.join(items)}{end}"
    if len(whole) <= _WIDTH:
        return [whole]
    rows: list[str] = []
    for item in items:
        if rows and len(rows[-1]) + len(item) + 2 <= _WIDTH:
            rows[-1] += f" {item},"
        else:
            rows.append(f"    {item},")
    return [start, *rows, end]


def _keywords(definition: Any, inputs: Sequence[str], attrs: Mapping[str, Any]) -> Iterator[str]:
    """Without the attributes that describe the inputs, or have their default."""
    given: dict[str, str | None] = {}
    inferred: set[str] = set()
    rest = list(inputs)
    for argument in definition.input_arg:
        inferred.update((argument.number_attr, argument.type_attr, argument.type_list_attr))
        listed = argument.number_attr or argument.type_list_attr
        count = attrs[listed] if argument.number_attr else len(attrs[listed]) if listed else 1
        taken, rest = ", ".join(rest[:count]), rest[count:]
        given[argument.name] = f"[{taken}]" if listed else taken
    for setting in sorted(definition.attr, key=lambda it: it.HasField("default_value")):
        if setting.name not in inferred:
            given[setting.name] = _setting(setting, attrs)
    parameters = inspect.signature(getattr(tf.raw_ops, definition.name)).parameters
    renamed = (name for name in parameters if name not in given)
    for name, text in given.items():
        keyword = name if name in parameters else next(renamed)
        if text is not None:
            yield f"{keyword}={text}"


def _setting(setting: Any, attrs: Mapping[str, Any]) -> str | None:
    text, has_default = (
        _text(setting.type, attrs.get(setting.name)),
        setting.HasField("default_value"),
    )
    usual = (
        ("None", _text(setting.type, functions.plain(setting.default_value))) if has_default else ()
    )
    return None if text in usual else text


def _text(kind: str, value: Any) -> str:
    if value is None:
        return "None"
    if kind.startswith("list("):
        return f"[{', '.join(_text(kind[5:-1], item) for item in value)}]"
    if kind == "type":
        return f'"{tf.as_dtype(value).name}"'
    if kind == "shape":
        shape = tf.TensorShape(
            [None if it == -1 else it for it in value] if isinstance(value, list) else value
        )
        return "None" if shape.ndims is None else str(shape.as_list())
    if kind == "float":
        return str(np.float32(value)) if np.isfinite(value) else f'float("{value}")'
    return repr({"string": tf.compat.as_str, "bool": bool, "int": int}.get(kind, str)(value))
