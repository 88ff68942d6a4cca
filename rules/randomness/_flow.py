"""Which values reach training, and whether the order of their elements still matters there."""

from __future__ import annotations

import ast
import os
from collections.abc import Iterable, Iterator
from functools import cache, cached_property

from porter import tables
from porter.analysis.dataflow import ancestors
from porter.analysis.program import Program
from porter.analysis.trace import Call, Site
from porter.analysis.values import Member, Position, Symbol, Value, leaves
from porter.frameworks.tensorflow.training import fetches
from porter.rules.randomness._tables import table


class Reach:
    """All that some values were computed from."""

    def __init__(self, roots: Iterable[Value]) -> None:
        self.in_order: set[Value] = set()
        """The values that get through with no sorting on the way."""
        self.at_all: set[Value] = set()
        pending = [(root, True) for root in roots]
        while pending:
            value, is_ordered = pending.pop()
            if value not in (self.in_order if is_ordered else self.at_all):
                self.at_all.add(value)
                if is_ordered:
                    self.in_order.add(value)
                pending.extend(_inputs(value, is_ordered))


class Flow:
    def __init__(self, program: Program) -> None:
        self._program = program

    @cached_property
    def training(self) -> Reach:
        """What the training data and the model were computed from."""
        roots = [
            value
            for training in self._program.training
            for value in training.call.inputs
            if value not in _side_inputs(training.call)
        ]
        runs = self._program.calls("tensorflow.Session.run ?.run")
        roots += (run for run in runs if _starts_an_iterator(run))
        reach = Reach(roots)
        learners = self._program.calls(table("order")["learners"])
        taught = [call for call in learners if call.receiver in reach.at_all]
        stored = [*taught, *self._writes_read_by(reach)]
        return Reach([*roots, *stored]) if stored else reach

    def _writes_read_by(self, reach: Reach) -> Iterator[Call]:
        """The writes to files that are then read under the same name, as a list of samples is."""
        for write in self._program.calls(table("order")["writers"]):
            if name := _file_name(write.receiver):
                readers = self._program.calls(table("order")["readers"])
                later = (r for r in readers if r.index > write.index and r in reach.at_all)
                if any(_file_name(reader) == name for reader in later):
                    yield write

    @cached_property
    def evaluation(self) -> set[Value]:
        roots: list[Value] = [*self._program.calls(table("order")["evaluations"])]
        roots += (value for t in self._program.training for value in _side_inputs(t.call))
        return set(ancestors(roots))

    def may_feed_training(self, value: Value, site: Site) -> bool:
        """Whether training uses what `site` makes, or may do so by a way that was not followed."""
        if value in self.training.at_all:
            return True
        return site.index < self._program.training[-1].call.index and value not in self.evaluation


def may_tie(call: Call) -> bool:
    """Whether `call` sorts by a length or a count, which leaves equal elements as they came."""
    key, written = call.kwargs.get("key"), call.argument_node("key")
    if isinstance(key, Symbol | Member):
        return key.api == "builtins.len" or key.api.endswith((".get", ".count"))
    if not isinstance(written, ast.Lambda):
        return False
    body = written.body.operand if isinstance(written.body, ast.UnaryOp) else written.body
    if isinstance(body, ast.Subscript):
        return isinstance(body.slice, ast.Name)
    return isinstance(body, ast.Call) and ast.unparse(body.func) == "len"


def parent(site: Site, node: ast.AST) -> ast.AST | None:
    """The expression or statement that holds `node`, a part of the statement of `site`."""
    holders = (n for n in ast.walk(site.statement) if node in ast.iter_child_nodes(n))
    return next(holders, None)


def is_call_of(node: ast.AST | None, *builtins: str) -> bool:
    return isinstance(node, ast.Call) and getattr(node.func, "id", None) in builtins


@cache
def labels(section: str) -> tables.Table[str]:
    return tables.labelled(table("order")[section])


@cache
def rows(section: str) -> tables.Table[dict[str, str]]:
    return tables.Table((row["apis"], row) for row in table("order")[section])


def _inputs(value: Value, is_ordered: bool) -> Iterator[tuple[Value, bool]]:
    """What `value` was computed from, and whether the order of each matters."""
    if not isinstance(value, Call):
        is_ordered = isinstance(value, Position) or (is_ordered and value.type != "set")
        return ((source, is_ordered) for source in value.inputs)
    effect = labels("flow").get(value.api)
    if effect in (None, "picks") or (effect == "sorts" and may_tie(value)):
        return ((source, is_ordered or effect == "picks") for source in value.inputs)
    own = len(value.callee.inputs) + len(value.args) + len(value.kwargs)
    return (
        (source, is_ordered and index >= own)
        for index, source in enumerate(value.inputs)
        if source not in value.results and (effect == "sorts" or index >= own)
    )


def _file_name(opened: Value | None) -> str | None:
    name = opened.args[0].default if isinstance(opened, Call) and opened.args else None
    return os.path.normpath(name) if name and isinstance(name, str) else None


def _side_inputs(call: Call) -> list[Value]:
    """What a training call is given for validation and logging alone."""
    names = table("order")["aside-arguments"].split()
    needed = [*call.args, *(value for name, value in call.kwargs.items() if name not in names)]
    return [value for value in call.kwargs.values() if value not in needed]


def _starts_an_iterator(run: Call) -> bool:
    fetched = fetches(run)
    names = (getattr(leaf, "name", None) for leaf in leaves(fetched)) if fetched else ()
    return any(name in ("initializer", "make_initializer") for name in names)
