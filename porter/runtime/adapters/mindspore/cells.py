"""The script's cells: where each stands in its network, and its name, settings and weights."""

from __future__ import annotations

import functools
import inspect
import itertools
import weakref
from typing import Any, Callable, Container, Iterable, Iterator, NamedTuple, Sequence

from mindspore import nn

from ... import journal, sources
from ...labels import Label, Weight
from ...names import join
from ...patching import patch
from . import values

_WRAPPER_MODULES = ("mindspore.nn.wrap", "mindspore.train", "mindspore.amp", "mindspore.boost")
_OPTIMIZER_BASE = "Optimizer"  # of `nn`, `experimental.optim` and `mint.optim` alike
_RENAMED = {"eps": "epsilon"}
_NOISE = ("dtype", "device", "inplace", "auto_prefix", "flags", "p", "keep_prob")

_counter = itertools.count()
_numbers: weakref.WeakKeyDictionary[Any, int] = weakref.WeakKeyDictionary()
by_number: weakref.WeakValueDictionary[int, Any] = weakref.WeakValueDictionary()
newcomers: weakref.WeakSet[Any] = weakref.WeakSet()
"""The cells that were created since this set was last cleared."""


class NamedCell(NamedTuple):
    cell: Any
    path: str
    network: Any
    """The outermost cell around this one that is no wrapper and holds no optimizer."""
    sealed: bool
    """Whether it is, or lies in, a cell whose graph MindSpore reruns, shares or replaces."""
    half: str | None
    """The half type in which it, or a cell around it, computes."""
    holder: Any
    """The cell that has it as a part, if there is one."""

    def output_label(self) -> Label:
        op, source = type(self.cell).__name__, sources.source_of(self.cell)
        label = Label(self.path or op, "output", op=op, source=source, half=self.half)
        return label._replace(attributes=_attributes(self.cell))


class ManualUpdate:
    """Stands for an optimizer where the script updates these weights itself."""

    def __init__(self, parameters: Iterable[Any]) -> None:
        self.parameters = tuple(parameters)


def note_creation() -> None:
    def create(initialize: Callable[..., None], cell: Any, *args: Any, **kwargs: Any) -> None:
        initialize(cell, *args, **kwargs)
        sources.remember(cell)
        number(cell)
        if _is_optimizer_class(cell.__class__):
            journal.saw("a MindSpore optimizer", cell)

    patch(nn.Cell, "__init__", create)
    patch(nn.Cell, "__setstate__", create)  # a copy


def number(cell: Any) -> int:
    """A cell's place in the order of creation."""
    if cell not in _numbers:
        _numbers[cell] = next(_counter)
        by_number[_numbers[cell]] = cell
        newcomers.add(cell)
    return _numbers[cell]


@functools.lru_cache(maxsize=None)
def _is_optimizer_class(kind: type) -> bool:
    return any(
        base.__name__ == _OPTIMIZER_BASE and base.__module__.startswith("mindspore.")
        for base in kind.__mro__
    )


def is_optimizer(cell: Any) -> bool:
    """A script's subclass may leave out its base's constructor, and so is only a cell."""
    return _is_optimizer_class(cell.__class__) and hasattr(cell, "parameters")


def optimizers_in(cell: Any) -> list[Any]:
    """The outermost optimizers: one that wraps another makes a single step."""
    if is_optimizer(cell):
        return [cell]
    parts = cell.cells() if isinstance(cell, nn.Cell) else ()
    return [found for part in parts for found in optimizers_in(part)]


def has_layers(cell: Any) -> bool:
    """Whether one of MindSpore's own cells in it has weights."""
    parts = (part for _, part in cell.cells_and_names())
    return any(it._params and type(it).__module__.startswith("mindspore.") for it in parts)


def is_evaluation(cell: Any) -> bool:
    """Whether a call of this cell is one: it has no optimizer, and no part in training mode."""
    return not any(part.training or is_optimizer(part) for _, part in cell.cells_and_names())


@functools.lru_cache(maxsize=None)
def named_cells() -> dict[Any, NamedCell]:
    """The living cells of all networks, without train cells, optimizers and wrappers.

    The cache is cleared around each call from the script, which may change its networks.
    """
    living = list(by_number.values())
    seen = {id(child) for cell in living for child in cell.cells()}
    roots = [cell for cell in living if id(cell) not in seen]
    seen.clear()

    def visit(
        cell: Any, path: str, network: Any, sealed: bool, half: Any, holder: Any = None
    ) -> Iterator[NamedCell]:
        if id(cell) in seen or is_optimizer(cell):
            return
        seen.add(id(cell))
        wrapper = type(cell).__module__.startswith(_WRAPPER_MODULES)
        is_outside = wrapper or bool(optimizers_in(cell))
        sealed = sealed or _is_sealed(cell)
        if not is_outside:
            network = network or cell
            half = _half_type(cell) or half
            yield NamedCell(cell, path, network, sealed, half, holder)
        for name, child in cell.name_cells().items():
            if name != "grad_reducer":
                is_network = child.cells() or isinstance(child, nn.LossBase)
                nameless = wrapper or (is_outside and is_network)
                inner_path = path if nameless else join(path, name)
                yield from visit(child, inner_path, network, sealed, half, cell)

    return {it.cell: it for root in roots for it in visit(root, "", None, False, None)}


def reports_outputs(cell: Any) -> bool:
    named = named_cells().get(cell)
    return named is not None and not (named.sealed or isinstance(cell, nn.CellList))


def trainable_weights() -> list[Any]:
    """Those of all networks."""
    return [it for cell in named_cells() for _, it in own_parameters(cell) if it.requires_grad]


def weights_of(trainer: Any) -> dict[int, Weight]:
    """The weights of the networks that an optimizer, a train cell or a manual update trains."""
    if isinstance(trainer, ManualUpdate):
        return weights_around(trainer.parameters)
    trained = [it for optimizer in optimizers_in(trainer) for it in optimizer.parameters]
    return weights_around(trained or trainer.get_parameters())


def weights_around(parameters: Iterable[Any], ran: Sequence[Any] = ()) -> dict[int, Weight]:
    """All the weights, trainable or not, of the networks that have these parameters.

    Their keys are the `id` of their parameters. `ran` lists the cells of the forward pass.
    """
    own = {id(parameter): parameter for parameter in parameters}
    first_run = {cell: index for index, cell in reversed(list(enumerate(ran)))}
    held = [(it, *named) for it in named_cells().values() for named in own_parameters(it.cell)]
    networks = {id(owner.network) for owner, _, parameter in held if id(parameter) in own}
    weights: dict[int, Weight] = {}
    for owner, name, parameter in held:
        key, source = id(parameter), sources.source_of(owner.cell)
        if id(owner.network) in networks and key not in weights:
            position = first_run.get(owner.cell, -1)
            weights[key] = Weight(key, join(owner.path, name), source, parameter, position)
    for key, parameter in own.items():
        weights.setdefault(key, Weight(key, parameter.name, None, parameter, -1))
    return weights


def read_by(cell: Any, tapped: Container[Any]) -> Iterator[int]:
    """The `id` of a cell's own parameters, and of those of its parts that are not `tapped`."""
    yield from (id(parameter) for _, parameter in own_parameters(cell))
    for child in cell.cells():
        if child not in tapped:
            yield from read_by(child, tapped)


def _attributes(cell: Any) -> dict[str, Any]:
    """Its settings, under the names that Keras gives them.

    Of a script's own settings only `epsilon` is safe: others may be a loss scale, or a count.
    """
    kind = next(kind for kind in type(cell).__mro__ if kind.__module__.startswith("mindspore."))
    found = {
        _RENAMED.get(name, name): vars(cell)[name]
        for name in ("eps", "epsilon", *_parameters_of(kind))
        if name in vars(cell) and name not in _NOISE and not name.endswith("_init")
    }
    if isinstance(found.get("momentum"), float):  # Every class holds the share of the new value.
        found.update(momentum=1 - found["momentum"], training=cell.training)
    if kind.__name__.startswith("Dropout"):
        found.update(rate=dropout_rate(cell), training=cell.training)
    return found


@functools.lru_cache(maxsize=None)
def _parameters_of(kind: type) -> tuple[str, ...]:
    return tuple(inspect.signature(kind.__init__).parameters)  # type: ignore[misc]


def dropout_rate(cell: Any) -> float | None:
    """The share that one of MindSpore's dropout or attention cells drops in training."""
    own = vars(cell)
    rate = values.number(own.get("p", own.get("prob", own.get("dropout"))))
    kept = values.number(own.get("keep_prob"))
    return round(1 - kept, 6) if rate is None and kept is not None else rate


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


def own_parameters(cell: Any) -> Iterator[tuple[str, Any]]:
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
