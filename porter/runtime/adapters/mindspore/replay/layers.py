"""Which cells are calls of a trace, and which of their tensors it holds."""

from __future__ import annotations

import itertools
import weakref
from collections import Counter
from typing import Any, Callable, Iterator, NamedTuple

from mindspore import Parameter, nn

from .... import sources
from ....patching import patch
from .. import cells

_counter = itertools.count()
_parameters: weakref.WeakValueDictionary[int, Any] = weakref.WeakValueDictionary()


class Plan(NamedTuple):
    """What is traced of a call. It follows from the cell alone, so all modes agree on it."""

    kind: str
    """That of the call, or "" if it is a part of the layer around it."""
    weights: tuple[Any, ...] = ()
    written: tuple[Any, ...] = ()
    """The weights that it may change."""
    input_gradients: bool = False
    output_gradient: bool = False
    """For a single tensor. Where there are several, one may have been computed from another."""
    output_gradients: bool = False
    is_whole: bool = False
    """Whether the ops in it are MindSpore's own, and no calls of the trace."""
    is_parent: bool = True
    """Otherwise it only holds inputs and weights. Train cells and `jit` differ between scripts."""

    @property
    def is_layer(self) -> bool:
        return self.kind == "layer" and self.is_parent

    @property
    def has_outputs(self) -> bool:
        return self.kind != "update" and self.is_parent


def note_parameters() -> None:
    def create(initialize: Callable[..., None], parameter: Any, *args: Any, **kwargs: Any) -> None:
        initialize(parameter, *args, **kwargs)
        _parameters[next(_counter)] = parameter

    patch(Parameter, "__init__", create)


def loose_parameters() -> dict[str, Any]:
    """Those that no cell holds, such as a scaler's or a momentum kept by hand, by unique names."""
    held = {id(it) for cell in list(cells.by_number.values()) for it in cell._params.values()}
    loose = (it for it in list(_parameters.values()) if id(it) not in held and not it.has_init)
    counts: Counter[str] = Counter()
    found = {}
    for parameter in loose:
        name = parameter.name
        found[name + "'" * counts[name]] = parameter
        counts[name] += 1
    return found


def plan_of(cell: Any) -> Plan:
    if cells.is_optimizer(cell):
        trained = tuple(cell.parameters)
        state = (it for _, part in cell.cells_and_names() for it in part._params.values())
        return Plan("update", _distinct((*trained, *state)), trained, is_whole=True)
    if isinstance(cell, nn.DistributedGradReducer):
        return Plan("collective", is_whole=True)
    named = cells.named_cells().get(cell)
    if not named:
        return Plan("layer", _distinct(_weights_outside_calls(cell)), is_parent=False)
    if _is_part(cell):
        return Plan("")
    is_whole = is_whole_layer(cell)
    weights = _distinct(cell.get_parameters() if is_whole else _weights_outside_calls(cell))
    written = tuple(it for it in weights if not it.requires_grad)
    # To tap the gradient of a tensor that is only handed on would change the order of a sum.
    is_tapped = not _hands_on(cell)
    is_leaf = is_whole or not cell.cells()
    has_several = isinstance(cell, (nn.LSTM, nn.GRU, nn.RNN, nn.MultiheadAttention))
    return Plan("layer", weights, written, is_tapped and is_leaf, is_tapped, has_several, is_whole)


def is_whole_layer(cell: Any) -> bool:
    """Whether it is one of MindSpore's layers, whose parts may differ between devices."""
    parts = [part for _, part in cell.cells_and_names()]
    if not all(sources.is_library(type(part).__module__) for part in parts):
        return False
    is_layer = isinstance(cell, nn.LossBase) or len(parts) == 1 or any(cells.own_parameters(cell))
    return is_layer and cell in cells.named_cells()


def _is_part(cell: Any) -> bool:
    named = cells.named_cells().get(cell)
    holder = named.holder if named else None
    return holder is not None and (is_whole_layer(holder) or _is_part(holder))


def _weights_outside_calls(cell: Any) -> Iterator[Any]:
    """Its own, and those of its parts that are no calls of their own."""
    yield from (parameter for _, parameter in cells.own_parameters(cell))
    for part in cell.cells():
        if not (cells.is_optimizer(part) or cells.reports_outputs(part)):
            yield from _weights_outside_calls(part)


def _hands_on(cell: Any) -> bool:
    if type(cell).__name__.startswith("Dropout") and sources.is_library(type(cell).__module__):
        return not (cell.training and cells.dropout_rate(cell))
    return isinstance(cell, nn.Identity)


def _distinct(parameters: Any) -> tuple[Any, ...]:
    return tuple({id(it): it for it in parameters if it is not None}.values())
