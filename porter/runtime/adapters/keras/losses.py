"""Where the loss of a compiled model is located."""

from __future__ import annotations

import inspect
from typing import Any

from ...labels import Label
from ...lazy_modules import tf
from ...script_paths import absolute
from ...sources import Source, source_of
from . import layers, models
from .lineage import LayerLineage
from .versions import is_keras


def label_of(model: Any, lineage: LayerLineage, loss: Any) -> Label:
    given = [item for item in tf.nest.flatten(getattr(model, "loss", None)) if callable(item)]
    code = [*given, *(getattr(type(model), name, None) for name in ("train_step", "compute_loss"))]
    is_the_scripts = not given and not getattr(model, "loss", None)
    label = lineage.of_loss(loss, is_the_scripts or not all(map(_is_built_in, filter(None, code))))
    sources = [label.source, *map(line_of, given), models.compile_source(model)]
    label = label._replace(source=next(filter(None, sources), None))
    if len(given) == 1 and not inspect.isroutine(given[0]) and is_keras(type(given[0])):
        return label._replace(op=type(given[0]).__name__, attributes=_attributes_of(given[0]))
    return label


def _is_built_in(function: Any) -> bool:
    return is_keras(function if inspect.isroutine(function) else type(function))


def line_of(loss: Any) -> Source | None:
    if inspect.isfunction(loss) and not is_keras(loss):
        code = inspect.unwrap(loss).__code__
        return Source(absolute(code.co_filename), code.co_firstlineno)
    return source_of(loss) if hasattr(loss, "reduction") else None


def _attributes_of(loss: Any) -> dict[str, Any]:
    found = {**vars(loss).get("_fn_kwargs", {}), **layers.attributes_of(loss)}
    return {key: value for key, value in found.items() if key not in ("fn", "reduction")}
