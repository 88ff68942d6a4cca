"""The settings of a cell, under the names that Keras gives them."""

from __future__ import annotations

import inspect
from typing import Any

from . import values

_RENAMED = {"eps": "epsilon"}
_NOISE = ("dtype", "device", "inplace", "auto_prefix", "flags", "p", "keep_prob")


def attributes_of(cell: Any) -> dict[str, Any]:
    """Of a script's own settings only `epsilon` is safe: others may be a loss scale, or a count."""
    kind = next(kind for kind in type(cell).__mro__ if kind.__module__.startswith("mindspore."))
    names = ("eps", "epsilon", *inspect.signature(kind.__init__).parameters)  # type: ignore[misc]
    found = {
        _RENAMED.get(name, name): vars(cell)[name]
        for name in names
        if name in vars(cell) and name not in _NOISE and not name.endswith("_init")
    }
    if isinstance(found.get("momentum"), float):  # Every class holds the share of the new value.
        found.update(momentum=1 - found["momentum"], training=cell.training)
    if kind.__name__.startswith("Dropout"):
        found.update(rate=dropout_rate(cell), training=cell.training)
    return found


def dropout_rate(cell: Any) -> float | None:
    """The share that one of MindSpore's dropout or attention cells drops in training."""
    own = vars(cell)
    rate = values.number(own.get("p", own.get("prob", own.get("dropout"))))
    kept = values.number(own.get("keep_prob"))
    return round(1 - kept, 6) if rate is None and kept is not None else rate
