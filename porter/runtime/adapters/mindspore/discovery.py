"""Finds the script's optimizers and train cells, and makes them and the networks report.

Nothing is changed until the script makes a call that may train, so a program that only evaluates
or exports runs its own code and graphs.
"""

from __future__ import annotations

import gc
from typing import Any, Iterable

from mindspore import nn

from ... import sources, targets
from . import cells, code_names, differentiated, reporters
from .trainers import trainers


def watch(target: Any) -> None:
    """Record the steps of an optimizer or a train cell, and of the optimizers in it."""
    for cell in (*cells.optimizers_in(target), target):
        if cell not in trainers:
            trainers.add(cell)
            is_optimizer = cells.is_optimizer(cell)
            wrap = reporters.wrap_optimizer if is_optimizer else reporters.wrap_train_cell
            reporters.attach(cell, wrap)
            cells.newcomers.add(cell)


def may_train(callee: Any) -> bool:
    """Whether a call of this cell or compiled function may be a part of a step."""
    if isinstance(callee, nn.Cell):
        parts = [part for _, part in callee.cells_and_names()]
        own = {it.__class__ for it in parts if not sources.is_library(type(it).__module__)}
        has_optimizer = any(map(cells.is_optimizer, parts))
        return has_optimizer or any(_takes_gradients(code_names.of_construct(it)) for it in own)
    has_optimizer = any(map(cells.is_optimizer, list(cells.by_number.values())))
    names = () if sources.is_library(callee.__module__) else code_names.of_function(callee)
    return has_optimizer or bool(differentiated.by_number) or _takes_gradients(names)


def _takes_gradients(names: Iterable[str]) -> bool:
    return any("grad" in name.lower() and name != "stop_gradient" for name in names)


def take_in_newcomers() -> None:
    """Prepare the cells that were created since the last call."""
    unfinished = _under_construction()
    if targets.all_training():
        _watch_new_trainers(unfinished)
    for cell in cells.named_cells():
        if cells.reports_outputs(cell) and cell not in unfinished:
            is_sequence = isinstance(cell, nn.SequentialCell)
            reporters.attach(cell, reporters.wrap_sequence if is_sequence else reporters.wrap_cell)
    for cell in set(cells.newcomers) - unfinished:
        if isinstance(cell, nn.DistributedGradReducer):
            reporters.attach(cell, reporters.wrap_reducer)
    cells.newcomers.intersection_update(unfinished)


def _under_construction() -> set[Any]:
    running = (it for it in sources.frames() if it.f_code.co_name == "__init__")
    return {it for it in (frame.f_locals.get("self") for frame in running) if _is_cell(it)}


def _is_cell(value: Any) -> bool:
    return issubclass(type(value), nn.Cell)


def _watch_new_trainers(unfinished: set[Any]) -> None:
    if sum(map(cells.is_optimizer, cells.newcomers)) > 1:
        gc.collect()  # Some may have been dropped.
    new = sorted(set(cells.newcomers) - unfinished, key=cells.number)
    if not any(map(cells.optimizers_in, new)):
        return
    living = filter(cells.is_optimizer, list(cells.by_number.values()))
    wrapped = {inner for outer in living for inner in _called_optimizers(outer)}
    for optimizer in wrapped.difference(trainers.hooked):
        trainers.remove(optimizer)
    for cell in new:
        if cell not in wrapped and (cells.is_optimizer(cell) or _is_train_cell(cell)):
            watch(cell)


def _called_optimizers(cell: Any) -> list[Any]:
    """Those in the parts that its `construct` names. It may hold others for its methods."""
    names = code_names.of_construct(cell.__class__)
    parts = (part for name, part in cell.name_cells().items() if name in names)
    return [optimizer for part in parts for optimizer in cells.optimizers_in(part)]


def _is_train_cell(cell: Any) -> bool:
    """Whether it is the innermost cell that runs an optimizer, and holds its network."""
    if cells.is_optimizer(cell):
        return False
    trained = {id(weight) for it in _called_optimizers(cell) for weight in it.parameters}
    if not trained or any(_is_train_cell(it) for _, it in cell.cells_and_names() if it is not cell):
        return False
    networks = (part for part in cell.cells() if not cells.optimizers_in(part))
    return any(id(weight) in trained for it in networks for weight in it.get_parameters())
