"""Which values reach training, and whether the order of their elements still matters there."""

import ast
import os
from collections.abc import Iterable, Iterator
from functools import cached_property

from porter.analysis import syntax
from porter.analysis.api_tables import labels, section
from porter.analysis.dataflow import ancestors, reachable
from porter.analysis.program import Program
from porter.analysis.trace import Call, Site
from porter.analysis.values import Member, Position, Symbol, Value


class Reach:
    """All that some values were computed from."""

    def __init__(self, roots: Iterable[Value]) -> None:
        found = set(reachable(((root, True) for root in roots), lambda pair: _inputs(*pair)))
        self.at_all = {value for value, _ in found}
        self.in_order = {value for value, is_ordered in found if is_ordered}
        """The values that get through with no sorting on the way."""


class TrainingFlow:
    def __init__(self, program: Program) -> None:
        self._program = program

    def roots(self) -> list[Value]:
        """What training is given. A framework may add what reaches it in other ways."""
        calls = (training.call for training in self._program.training)
        return [value for call in calls for value in call.inputs if value not in _side_inputs(call)]

    @cached_property
    def training(self) -> Reach:
        """What the training data and the model were computed from."""
        roots = self.roots()
        reach = Reach(roots)
        learners = self._program.calls(section("learners"))
        taught = [call for call in learners if call.receiver in reach.at_all]
        stored = [*taught, *self._writes_read_by(reach)]
        return Reach([*roots, *stored]) if stored else reach

    def _writes_read_by(self, reach: Reach) -> Iterator[Call]:
        """The writes to files that are then read under the same name, as a list of samples is."""
        for write in self._program.calls(section("file-writers")):
            if name := _file_name(write.receiver):
                readers = self._program.calls(section("file-readers"))
                later = (r for r in readers if r.index > write.index and r in reach.at_all)
                if any(_file_name(reader) == name for reader in later):
                    yield write

    @cached_property
    def evaluation(self) -> set[Value]:
        roots: list[Value] = [*self._program.calls(section("evaluations"))]
        roots += (value for t in self._program.training for value in _side_inputs(t.call))
        return set(ancestors(roots))

    def may_feed_training(self, value: Value, site: Site | None = None) -> bool:
        """Whether training uses `value`, or may do so by a way that was not followed.

        `site` is where it is made, unless it is a call.
        """
        if value in self.training.at_all:
            return True
        made = site or value
        is_early = isinstance(made, Site) and made.index < self._program.training[-1].call.index
        return is_early and value not in self.evaluation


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


def _inputs(value: Value, is_ordered: bool) -> Iterator[tuple[Value, bool]]:
    """What `value` was computed from, and whether the order of each matters."""
    if not isinstance(value, Call):
        is_ordered = isinstance(value, Position) or (is_ordered and value.type != "set")
        return ((source, is_ordered) for source in value.inputs)
    effect = labels("order-effects").get(value.api)
    if effect in (None, "picks") or (effect == "sorts" and may_tie(value)):
        return ((source, is_ordered or effect == "picks") for source in value.inputs)
    own = len(value.given)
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
    names = section("aside-arguments").split()
    needed = [*call.args, *(value for name, value in call.kwargs.items() if name not in names)]
    return [value for value in call.kwargs.values() if value not in needed]


def only_fills_a_lookup(site: Site, node: ast.AST) -> bool:
    """Whether the loop over `node` just maps each element to a value, in a dict never walked."""
    match site.statement:
        case ast.Assign([ast.Name(name)], ast.DictComp(key, value, [loop])) | (
            ast.For(body=[ast.Assign([ast.Subscript(ast.Name(name), key)], value)]) as loop
        ) if loop is syntax.parent(site.statement, node):
            if syntax.words(loop.target).isdisjoint(syntax.words(key)):
                return False
        case _:
            return False
    calls = {ast.unparse(n.func) for n in ast.walk(value) if isinstance(n, ast.Call)}
    if name in syntax.words(value) or any("rand" in call or call == "next" for call in calls):
        return False
    return all(
        _looks_up(user, part)
        for user in ast.walk(site.script.tree)
        for part in ast.iter_child_nodes(user)
        if isinstance(part, ast.Name) and part.id == name and isinstance(part.ctx, ast.Load)
    )


def _looks_up(user: ast.AST, name: ast.Name) -> bool:
    if isinstance(user, ast.Subscript):
        return user.value is name
    is_get = isinstance(user, ast.Attribute) and user.attr == "get"
    return is_get or isinstance(user, ast.Compare) or syntax.is_call_of(user, "len")
