"""What layers and weights are called in a dump, where versions of Keras call them differently."""

from __future__ import annotations

import re
from typing import Any, Callable, Sequence

from ... import arrays, recording
from ...names import join
from ...patching import patch
from ...step import Step

# Keras 2 calls an unnamed functional model "model", and Keras 3 "functional".
_UNNAMED_MODEL = re.compile(r"(model|functional|sequential)(_\d+)?")
_UNNAMED_VARIABLE = re.compile(r"[Vv]ariable(_\d+)?")
# In a graph, stacked cells share a scope, which numbers their weights.
_CELL_WEIGHT = re.compile(r"^(kernel|recurrent_kernel|bias)_\d+$")
_RESPELLINGS = [
    (re.compile(r"conv_lst_m(?=\dd)"), "conv_lstm"),
    (re.compile(r"^conv_lstm\dd_cell"), "conv_lstm_cell"),
    # Older versions number the cells of recurrent layers.
    (re.compile(r"^((?:simple_rnn|gru|lstm|conv_lstm)_cell|stacked_rnn_cells)_\d+$"), r"\1"),
]
_NUMBERED = re.compile(r"(forward_|backward_|)(.+)_(\d+)")
# Keras 2 makes a layer of each operator or function that is applied to a symbolic tensor.
_OPERATORS = ("TensorFlowOpLayer", "TFOpLambda", "SlicingOpLambda", "ClassMethod", "InstanceMethod")
# The names that standalone Keras has made up, as `_key` spells them.
_counted_from_one: set[str] = set()


def layer_path(parent: str, layer: Any) -> str:
    name = _renumbered(layer.name)
    for pattern, spelling in _RESPELLINGS:
        name = pattern.sub(spelling, name)
    return parent if _UNNAMED_MODEL.fullmatch(name) else join(parent, name)


def short_name(weight: Any, holders: Sequence[Any]) -> str:
    """A weight's name within its owner, the last of the layers that hold it."""
    name = str(weight.name).rpartition("/")[2].partition(":")[0]
    kinds = [kind.__name__ for kind in type(holders[-1]).__mro__] if holders else []
    if name == "kernel" and any("DepthwiseConv" in kind for kind in kinds):
        return "depthwise_kernel"
    if any(kind.endswith("Cell") for kind in kinds):
        name = _CELL_WEIGHT.sub(r"\1", name)
    return "variable" if _UNNAMED_VARIABLE.fullmatch(name) else name


def count_from_zero(backend: Any) -> None:
    """Dump standalone Keras's `dense_1` as `dense`, like the others. The layer keeps its name."""

    def number(get_uid: Callable[[str], int], prefix: str = "") -> int:
        count = get_uid(prefix)
        _counted_from_one.add(_key(prefix, count))
        return count

    patch(backend, "get_uid", number)


def _renumbered(name: str) -> str:
    match = _NUMBERED.fullmatch(name)
    if not match or _key(match[2], match[3]) not in _counted_from_one:
        return name
    return join(match[1] + match[2], str(int(match[3]) - 1 or ""))


def _key(stem: str, count: object) -> str:
    return f"{stem.replace('_', '').lower()}_{count}"


def drop_fillers(step: Step) -> None:
    """Standalone Keras feeds ones for missing sample weights. No portable recording has those."""
    if not recording.current().settings.portable:
        return
    batch = [tap for tap in step.taps if tap.label.role == "batch"]
    weightings = [tap for tap in batch if tap.label.name.startswith("sample_weight")]
    fillers = {tap.key for tap in weightings if (arrays.storable(tap.value).array == 1).all()}
    step.taps = [tap for tap in step.taps if tap.key not in fillers]
    for tap in step.taps:
        inputs = tuple(key for key in tap.label.inputs if key not in fillers)
        tap.label = tap.label._replace(inputs=inputs)


def is_operator(layer: Any) -> bool:
    """Whether a portable recording takes a layer for the plain op that it is in Keras 3."""
    return type(layer).__name__ in _OPERATORS and recording.current().settings.portable
