"""The rates of Keras's dropout, noted at the layer that the script made.

Versions differ in the layers and functions that work inside a recurrent or attention layer.
"""

from __future__ import annotations

import inspect
import sys
from typing import Any, Callable, Iterator

from .... import sources
from ....lazy_modules import tf
from ....patching import bind
from ...tensorflow.frames import layer_called_in
from ...tensorflow.graph.dropouts import SkippedDropout
from ...tensorflow.graph.region import Condition
from ...tensorflow.portable import dropout_rates
from ..versions import is_keras, keras_base, root_of


def holds_rates(kind: type) -> bool:
    names = [base.__name__ for base in kind.__mro__]
    is_dropping = "RNN" in names or kind.__name__.endswith(("Attention", "Dropout"))
    return is_dropping and "call" in vars(kind)


@dropout_rates.speaks_for_its_parts
def on_layer(call: Callable[..., Any], layer: Any, *args: Any, **kwargs: Any) -> Any:
    result = call(layer, *args, **kwargs)
    found = [] if dropout_rates.is_nested(own_frames=1) else list(_rates_of(layer))
    training = _training(call, layer, bind(call, layer, *args, **kwargs)) if found else False
    is_symbolic = hasattr(training, "graph") and not hasattr(training, "_numpy")
    if is_symbolic or training:
        conditions = (Condition(training, True),) if is_symbolic else ()
        for rate, holder in found:
            source = sources.source_of(holder) or sources.caller()
            _note(result, SkippedDropout(rate, source, conditions=conditions))
    return result


def on_function(result: Any, rate: Any) -> None:
    if not dropout_rates.is_nested():
        source = sources.caller()
        layer = next(filter(None, map(layer_called_in, sources.frames())), None)
        made = sources.source_of(layer) if layer else None
        if source and made:  # The stack would tell which `fit` traced the layer, and how often.
            source = source._replace(callers=(made._replace(callers=()), *made.callers))
        _note(result, SkippedDropout(rate, source))


def _note(result: Any, dropout: SkippedDropout) -> None:
    for tensor in tf.nest.flatten(result, expand_composites=True):
        if isinstance(tensor, tf.Tensor):
            dropout_rates.note(tensor, dropout)


def _rates_of(layer: Any) -> Iterator[tuple[Any, Any]]:
    own = vars(layer)
    for cell in (own.get("cell"), *own.get("cells", ())):
        if keras_base(cell, "Layer") and is_keras(type(cell).call):
            yield from _rates_of(cell)
    for key in ("rate", "dropout", "_dropout", "recurrent_dropout"):
        if own.get(key) is not None and not callable(own[key]):
            yield own[key], layer


def _training(call: Callable[..., Any], layer: Any, given: dict[str, Any]) -> Any:
    parameter = inspect.signature(call).parameters.get("training")
    training = given.get("training", parameter.default if parameter else False)
    if training is None:
        package = root_of(keras_base(layer, "Layer"))
        return getattr(sys.modules.get(f"{package}.backend"), "learning_phase", bool)()
    return training
