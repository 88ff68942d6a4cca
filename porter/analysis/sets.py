"""The walks over sets whose order reaches training, and what those sets hold."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from typing import NamedTuple

from porter.analysis import syntax
from porter.analysis.api_tables import is_call, labels, listed, section
from porter.analysis.dataflow import reachable
from porter.analysis.program import Program
from porter.analysis.trace import Call, Iteration, Site, Store
from porter.analysis.training_flow import TrainingFlow, may_tie, only_fills_a_lookup
from porter.analysis.values import (
    Computed,
    Const,
    Converted,
    Function,
    Instance,
    Mapping,
    Member,
    Position,
    Sequence,
    Union,
    Value,
)


class Walk(NamedTuple):
    site: Site
    node: ast.expr | None
    """The expression that gives the set, where `sorted` can go around it."""
    holds: frozenset[str]
    """What the elements may be: `text`, `number`, `object` or `unknown`."""
    over: Value


def find_walks(program: Program) -> list[Walk]:
    found = list(_walks(program))
    if not found or restarts_with_a_hash_seed(program):
        return []
    reached = program.derive(TrainingFlow).training.in_order
    walks: dict[ast.AST, Walk] = {}
    for site, node, over in found:
        if site not in reached or (node and only_fills_a_lookup(site, node)):
            continue
        earlier = walks.get(node or site.node)
        holds = _elements(over) | (earlier.holds if earlier else frozenset())
        walks[node or site.node] = Walk(site, node, holds, over)
    return [walk for walk in walks.values() if walk.holds != {"number"}]


def twins(program: Program, walk: Walk) -> list[Walk]:
    """The other walks over the same set, which the script may count on to keep the same order."""
    found = {
        node or site.node: walk._replace(site=site, node=node)
        for site, node, over in _walks(program)
        if node is not walk.node and _is_same_set(over, walk.over)
        if not (node and only_fills_a_lookup(site, node))
    }
    return list(found.values())


def _is_same_set(one: Value, other: Value) -> bool:
    """Sets that are made from one list in one process also have one order."""

    def origins(value: Value) -> list[Value]:
        return [item.over if isinstance(item, Iteration) else item for item in value.inputs]

    return one is other or (bool(one.inputs) and origins(one) == origins(other))


def hash_seeds(program: Program) -> list[Site]:
    """Where the program sets `PYTHONHASHSEED` in its own environment."""
    keys: list[tuple[Site, Value | None]] = [
        (store, store.target.key)
        for store in program.of(Store)
        if store.target.owner.type == "os.environ"
    ]
    keys += ((c, c.argument("key", 0)) for c in program.calls("os.putenv os.environ.setdefault"))
    return [site for site, key in keys if key and key.default == "PYTHONHASHSEED"]


def may_hold_text(value: Value) -> bool:
    return _elements(value) != {"number"}


def is_set(value: Value) -> bool:
    if isinstance(value, Member) and value.key and is_call(value.owner, "collections.defaultdict"):
        return any(arg.type == "builtins.set" for arg in value.owner.args[:1])
    return value.type == "set"


def restarts_with_a_hash_seed(program: Program) -> bool:
    return bool(program.calls(section("re-executions")) and hash_seeds(program))


def _walks(program: Program) -> Iterator[tuple[Iteration | Call, ast.expr | None, Value]]:
    for iteration in program.of(Iteration):
        if is_set(iteration.over):
            yield iteration, _iterated(iteration.node), iteration.over
    for call in program.calls("set.pop"):
        yield call, None, call.receiver or call
    for call in program.calls(section("set-walkers")):
        if call.api == "builtins.sorted" and not may_tie(call):
            continue
        for keyword, position, value in [
            *(("", position, value) for position, value in enumerate(call.args)),
            *((keyword, None, value) for keyword, value in call.kwargs.items()),
        ]:
            for option in filter(is_set, value.options):
                yield call, call.argument_node(keyword, position), option


def _iterated(node: ast.expr | ast.stmt) -> ast.expr | None:
    """The set's expression. One that was passed with `*` has none."""
    if isinstance(node, ast.YieldFrom):
        return node.value
    is_hidden = isinstance(node, ast.Starred) or syntax.is_call_of(node, "zip", "map", "filter")
    return node if isinstance(node, ast.expr) and not is_hidden else None


def _elements(over: Value) -> frozenset[str]:
    """What a set holds. Those in a `defaultdict` are not told apart from its keys."""
    values = reachable([over], lambda value: _holders(value) or ())
    return frozenset([_scalar(value) for value in values if _holders(value) is None] or ["unknown"])


def _holders(value: Value) -> list[Value] | None:
    """The values that have the same elements as `value`, or None if it is an element itself."""
    if isinstance(value, Sequence | Union | Iteration):
        return list(value.inputs)
    if isinstance(value, Mapping):
        return [key for key, _ in value.pairs()]
    if isinstance(value, Member) and value.key:
        return [value.owner]
    if is_call(value, "collections.defaultdict"):
        return list(value.inputs[1:])
    if is_call(value, section("conveyors")):
        return list(value.inputs[:1])
    if type(value) is Computed and [type(source) for source in value.inputs] == [Const]:
        return list(value.inputs)
    return None


def _scalar(value: Value) -> str:
    if isinstance(value, Converted):
        return "text" if value.scalar == "str" else "number"
    if isinstance(value, Position) or isinstance(value.default, int | float):
        return "number"
    if isinstance(value.default, str):
        return "text"
    if isinstance(value, Instance | Function) or value.type in listed("object-types"):
        return "object"
    if isinstance(value, Call):
        return labels("scalars").get(value.api) or "unknown"
    if type(value) is Computed and len(value.inputs) > 1:
        return _result_of_operator(value)
    return "unknown"


def _result_of_operator(value: Value) -> str:
    """Joining or formatting text gives text, and arithmetic on numbers gives a number."""
    if any(isinstance(source.default, str) for source in value.inputs):
        return "text"
    operands = (s.over if isinstance(s, Iteration) else s for s in value.inputs)
    are_numbers = all(type(o) is not Computed and _scalar(o) == "number" for o in operands)
    return "number" if are_numbers else "unknown"
