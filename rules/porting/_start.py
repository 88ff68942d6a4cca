"""Where the adapter starts: after the environment is set up, and before the first op."""

from __future__ import annotations

from porter.analysis import insertion
from porter.analysis.insertion import InsertionPoint
from porter.analysis.program import Program
from porter.analysis.trace import Call, Site, Store
from porter.analysis.values import Member, Value
from porter.rules.porting import _tables

BEFORE_THE_SEEDS = -100
"""The order of an insertion that starts the adapter."""


def after_imports(program: Program) -> InsertionPoint:
    return insertion.preamble(program, min([_first_op(program), *seeds(program)], key=_moment))


def after_set_up(program: Program) -> InsertionPoint:
    """The earliest place that follows the set-up and lies on the way to all training."""
    place, first_op = after_imports(program), _first_op(program)
    for step in set_up(program):
        if step.index < first_op.index and not insertion.precedes(step, place):
            later = insertion.after_on_every_path(step, first_op)
            if all(insertion.is_on_the_way(later, call) for call, _ in program.training):
                place = later
    return place


def set_up(program: Program) -> list[Site]:
    options = set(program.calls("npu_device.global_options"))
    stores = [
        store
        for store in program.of(Store)
        if store.target.owner.type == "os.environ" or owner_of(store.target) in options
    ]
    return sorted([*stores, *_calls(program, "set-up")], key=_moment)


def seeds(program: Program) -> list[Call]:
    return _calls(program, "seed")


def owner_of(value: Value) -> Value:
    """The object at the start of a chain of attributes."""
    while isinstance(value, Member):
        value = value.owner
    return value


def _first_op(program: Program) -> Call:
    return min([*_calls(program, "op")[:1], program.training[0].call], key=_moment)


def _calls(program: Program, kind: str) -> list[Call]:
    return [call for call, label in program.match(_tables.labelled("start")) if label == kind]


def _moment(site: Site) -> int:
    return site.index
