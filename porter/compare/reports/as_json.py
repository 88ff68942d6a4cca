"""A comparison as JSON, with the field names of the result types."""

import json
import math
import os
from typing import Any

from porter.compare.reports.wording import encodable
from porter.compare.results import Comparison

VERSION = 1


def render(comparison: Comparison) -> str:
    """A key to a line, then a tensor to a line: `grep` can use it, and `indent` is slow."""
    head = {
        "version": VERSION,
        "verdict": comparison.verdict,
        "first_divergence": comparison.first_divergence,
        "first_disagreement": comparison.first_disagreement,
        "widest_tolerance": comparison.widest_tolerance,
        **vars(comparison),
    }
    del head["tensors"]
    encode = json.JSONEncoder(allow_nan=False, check_circular=False).encode
    keys = "".join(f'  "{key}": {encode(_plain(value))},\n' for key, value in head.items())
    tensors = ",\n".join(f"    {encode(_plain(tensor))}" for tensor in comparison.tensors)
    return f'{{\n{keys}  "tensors": [\n{tensors}\n  ]\n}}\n'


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
    return {name: _plain(field) for name, field in vars(value).items()}
