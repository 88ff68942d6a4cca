"""The script's cells: where each stands in its network, what it is called, and its weights."""

from __future__ import annotations

import itertools
import weakref
from typing import Any, Callable, Container, Iterable, Iterator, NamedTuple

from mindspore import nn

from ... import sources
from ...patching import wrap

_WRAPPER_MODULES = ("mindspore.nn.wrap", "mindspore.train", "mindspore.amp", "mindspore.boost")
_OPTIMIZER_BASE = "Optimizer"  # of `nn`, `experimental.optim` and `mint.optim` alike

_counter = itertools.count()
_numbers: weakref.WeakKeyDictionary[Any, int] = weakref.WeakKeyDictionary()
newcomers: weakref.WeakSet[Any] = weakref.WeakSet()
"""The cells that were created since this set was last cleared."""


class Place(NamedTuple):
    cell: Any
    path: str
    network: Any
    """The outermost cell around this one that is more than training gear."""
    sealed: bool
    """Whether it is, or lies in, a cell whose graph MindSpore reruns, shares or replaces."""
    half: str | None
    """The half type in which it, or a cell around it, computes."""

    @property
    def name(self) -> str:
        return self.path or type(self.cell).__name__


class Weight(NamedTuple):
    name: str
    parameter: Any
    owner: Any


def note_creation() -> None:
    def create(initialize: Callable[..., None], cell: Any, *args: Any, **kwargs: Any) -> None:
        initialize(cell, *args, **kwargs)
        sources.remember(cell)
        number(cell)

    nn.Cell.__init__ = wrap(nn.Cell.__init__, create)
    nn.Cell.__setstate__ = wrap(nn.Cell.__setstate__, create)  # a copy


def number(cell: Any) -> int:
    """A cell's place in the order of creation."""
    if cell not in _numbers:
        _numbers[cell] = next(_counter)
        newcomers.add(cell)
    return _numbers[cell]


def is_optimizer(cell: Any) -> bool:
    return any(
        kind.__name__ == _OPTIMIZER_BASE and kind.__module__.startswith("mindspore.")
        for kind in type(cell).__mro__
    )


def optimizers_in(cell: Any) -> list[Any]:
    """The outermost optimizers: one that wraps another makes a single step."""
    if is_optimizer(cell):
        return [cell]
    return [found for child in cell.cells() for found in optimizers_in(child)]


def is_evaluation(cell: Any) -> bool:
    """Whether a call of this cell is one: it has no optimizer, and no part in training mode."""
    return not any(part.training or is_optimizer(part) for _, part in cell.cells_and_names())


def places() -> list[Place]:
    """Every living cell of a network, once. Train cells, optimizers and wrappers are left out."""
    living = sorted(_numbers, key=number)
    seen = {id(child) for cell in living for child in cell.cells()}
    roots = [cell for cell in living if id(cell) not in seen]
    seen.clear()

    def visit(cell: Any, path: str, network: Any, sealed: bool, half: Any) -> Iterator[Place]:
        if id(cell) in seen or is_optimizer(cell):
            return
        seen.add(id(cell))
        wrapper = type(cell).__module__.startswith(_WRAPPER_MODULES)
        gear = wrapper or bool(optimizers_in(cell))
        sealed = sealed or _is_sealed(cell)
        if not gear:
            network = network or cell
            half = _half_type(cell) or half
            yield Place(cell, path, network, sealed, half)
        for name, child in cell.name_cells().items():
            if name != "grad_reducer":
                nameless = wrapper or (gear and (child.cells() or isinstance(child, nn.LossBase)))
                inner_path = path if nameless else join(path, name)
                yield from visit(child, inner_path, network, sealed, half)

    return [place for root in roots for place in visit(root, "", None, False, None)]


def weights_of(trainer: Any, everywhere: Iterable[Place]) -> list[Weight]:
    """All the weights, trainable or not, of the networks that an optimizer or train cell trains."""
    optimizers = optimizers_in(trainer)
    trained = [parameter for optimizer in optimizers for parameter in optimizer.parameters]
    own = {id(parameter): parameter for parameter in trained or trainer.get_parameters()}
    held = [
        (place.network, Weight(join(place.path, name), parameter, place.cell))
        for place in everywhere
        for name, parameter in _parameters(place.cell)
    ]
    networks = {id(network) for network, weight in held if id(weight.parameter) in own}
    weights: dict[int, Weight] = {}
    for network, weight in held:
        if id(network) in networks:
            weights.setdefault(id(weight.parameter), weight)
    for key, parameter in own.items():
        weights.setdefault(key, Weight(parameter.name, parameter, None))
    return list(weights.values())


def read_by(cell: Any, dumped: Container[int]) -> Iterator[Any]:
    """A cell's own parameters, and those of its parts whose `id` is not among the `dumped`."""
    yield from (parameter for _, parameter in _parameters(cell))
    for child in cell.cells():
        if id(child) not in dumped:
            yield from read_by(child, dumped)


def _half_type(cell: Any) -> str | None:
    """What `to_float` has set, or `amp`: it calls that, casts for each op, or rewrites the cell."""
    if getattr(cell, "amp_strategy", None) is not None:
        return str(cell.amp_strategy.get_amp_dtype()).lower()
    flags = cell.get_flags()
    names = getattr(getattr(type(cell).construct, "__code__", None), "co_names", ())
    for flag, dtype in (("fp16", "float16"), ("bf16", "bfloat16")):
        if flags.get(flag) or ("amp_cast" in names and dtype in names):
            return dtype
    return None


def join(*parts: str) -> str:
    return "_".join(filter(None, parts))


def _parameters(cell: Any) -> Iterator[tuple[str, Any]]:
    """A cell's own parameters, though it may list those of its parts as well."""
    parts = {id(parameter) for child in cell.cells() for parameter in child.get_parameters()}
    for name, parameter in cell._params.items():
        if parameter is not None and id(parameter) not in parts:
            yield name, parameter


def _is_sealed(cell: Any) -> bool:
    marks = ("bprop", "_recompute_cell", "_has_config_recompute", "_shard_fn")
    return (
        isinstance(cell, nn.GraphCell)
        or any(getattr(cell, mark, None) for mark in marks)
        or str(getattr(cell, "cell_init_args", "")).startswith("lazy_inline")
    )
