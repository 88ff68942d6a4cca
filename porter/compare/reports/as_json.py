"""A comparison as JSON, with the field names of the result types."""

import json
import math
import os
from collections.abc import Iterable, Mapping
from typing import Any

from porter.compare.reports.wording import encodable
from porter.compare.results import Comparison

VERSION = 1


def render(comparison: Comparison) -> str:
    head = {
        "version": VERSION,
        "verdict": comparison.verdict,
        "first_divergence": comparison.first_divergence,
        "first_disagreement": comparison.first_disagreement,
        "widest_tolerance": comparison.widest_tolerance,
        **vars(comparison),
    }
    del head["tensors"]
    return document(head, tensors=comparison.tensors)


def document(head: Mapping[str, object], **lists: Iterable[object]) -> str:
    """A key to a line, then a list's item to a line: `grep` can use it, and `indent` is slow."""
    encode = json.JSONEncoder(allow_nan=False, check_circular=False).encode
    members = [f'  "{key}": {encode(_plain(value))}' for key, value in head.items()]
    for key, items in lists.items():
        lines = ",".join(f"\n    {encode(_plain(item))}" for item in items)
        members.append(f'  "{key}": [{lines}\n  ]')
    return "{\n" + ",\n".join(members) + "\n}\n"


def _plain(value: Any) -> object:
    if isinstance(value, float):
        return value if math.isfinite(value) else None  # JSON has no NaN or infinity.
    if value is None or isinstance(value, int):
        return value
    if isinstance(value, str):
        return encodable(value)  # Strict parsers refuse a lone surrogate.
    if isinstance(value, tuple):
        return [_plain(item) for item in value]
    if hasattr(value, "__fspath__"):
        return encodable(os.fspath(value))
    fields = value if isinstance(value, dict) else vars(value)
    return {name: _plain(field) for name, field in fields.items()}
