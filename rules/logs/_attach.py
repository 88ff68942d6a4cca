"""Making the train op wait for an op, where that cannot break the step."""

from __future__ import annotations

import ast
from collections import Counter
from collections.abc import Iterator
from functools import cached_property
from itertools import takewhile

from porter.analysis.dataflow import ancestors
from porter.analysis.paths import agree, arms
from porter.analysis.program import Program
from porter.analysis.trace import Call, Callback, Entry, Site
from porter.analysis.values import UNKNOWN, Member, Value
from porter.frameworks.tensorflow.training import updates
from porter.lint.editing import at
from porter.rewrite.edits import Assign, Code, Edit, Enclose, Fix, Insert, Remove, Replace
from porter.rules.logs import _modes, _written
from porter.rules.logs._demand import Demand, fed, is_run, needed
from porter.rules.logs._idle import Idle, idle_ops
from porter.rules.logs._tables import labels

_MOST_NESTED = 2


class Attacher:
    """The fixes of all idle ops. They are planned together, since each adds a `with`."""

    def __init__(self, program: Program, version: str | None) -> None:
        self._program = program
        self._demand = program.derive(Demand)
        self._targets = {
            idle.op: targets
            for idle in program.derive(idle_ops, version)
            if _modes.kinds(idle.op) <= {"directly"} and (targets := self._targets_for(idle))
        }
        self._load = Counter(targets[0].statement for targets in self._targets.values())

    def fix(self, idle: Idle) -> Fix | None:
        targets = self._targets.get(idle.op)
        edits = targets and self._edits(idle, targets)
        title = "Make the train op wait for it"
        return Fix(title, tuple(edits), safe=not idle.is_aside) if edits else None

    def _edits(self, idle: Idle, targets: list[Site]) -> list[Edit] | None:
        """Wait for the op by its name where that is in sight, and else through a collection."""
        op, innermost = idle.op, targets[0]
        if op.index > innermost.index:
            ahead = (self._moved(idle, target) for target in targets if target.frame is op.frame)
            return next(ahead, None)
        if self._load[innermost.statement] <= _MOST_NESTED:
            for target in targets:
                if _written.always_precedes(op, target) and (edits := _by_name(idle, target)):
                    return edits
        return _by_collection(idle, innermost)

    def _targets_for(self, idle: Idle) -> list[Site]:
        """The statements that make the first train op which can take on `idle`, innermost first."""
        in_order = sorted(self._steps, key=lambda update: update.index < idle.op.index)
        for update in in_order:
            visits = [u for u in self._steps if u.node is update.node]
            pairs = [
                (op, visit)
                for op in idle.visits
                for visit in visits
                if _modes.same_graph(self._program, op, visit) and agree(arms(op), arms(visit))
            ]
            if pairs and all(self._can_wait(visit, op) for op, visit in pairs):
                sites = _statements_making(pairs[0][1])
                return list(takewhile(self._makes_only_the_train_op, sites))
        return []

    @cached_property
    def _steps(self) -> dict[Call, list[Call]]:
        """Each update that is run, with the calls that run it."""
        made = [u for u in updates(self._program) if u.name != "import_meta_graph"]
        made = [u for u in made if _modes.kinds(u) <= {"directly", "control-flow"}]
        found = {u: [r for r in self._runners if u in self._demand.needs(r)] for u in made}
        return {update: runners for update, runners in found.items() if runners}

    @cached_property
    def _runners(self) -> list[Call]:
        training = {call for call, style in self._program.training if style == "slim"}
        return [
            call
            for call in self._demand.runners
            if is_run(call) or call.name.endswith("EstimatorSpec") or call in training
        ]

    def _can_wait(self, update: Call, op: Call) -> bool:
        """Whether every run of `update` has all that `op` needs."""
        if not self._demand.fed.isdisjoint([op, *self._demand.users(op)]):
            return False
        for runner in self._steps[update]:
            has, wants = self._demand.needs(runner), needed([op], fed(runner))
            if not wants.isdisjoint(self._steps) or not all(map(_is_harmless, wants - has)):
                return False
        return True

    def _makes_only_the_train_op(self, site: Site) -> bool:
        """Whatever else the statement made would wait too, and need the step's feeds."""
        if not isinstance(site.statement, _written.SIMPLE):
            return False
        made = [c for c in self._program.of(Call) if _written.runs_under(c, site, [site.statement])]
        if any(labels("part-of-train-op").get(call.api) != "yes" for call in made):
            return False
        initial_values = (v for c in made if c.name.lower().endswith("variable") for v in c.args)
        others = (r for r in self._runners if self._demand.needs(r).isdisjoint(self._steps))
        shared = [*ancestors(initial_values), *(v for r in others for v in self._demand.needs(r))]
        return set(filter(_is_op, made)).isdisjoint(shared)

    def _moved(self, idle: Idle, target: Site) -> list[Edit] | None:
        """Build the op before the train op, if all that it uses is there by then."""
        op = idle.op
        block, last = _written.blocks(op)[-1]
        first = next((index for other, index in _written.blocks(target) if other is block), last)
        passed = block[first:last]
        if not passed or _written.rebinds(passed, op):
            return None
        skipped = {c for c in self._program.of(Call) if _written.runs_under(c, op, passed)}
        if not skipped.isdisjoint(ancestors([op])):
            return None
        removal: Edit
        if op.is_bare:
            name, removal = _fresh(idle), Remove(at(op, op.statement))
        elif (assigned := _written.assigned_to(op)) and not _written.mentions(passed, assigned):
            name, removal = ast.unparse(assigned), Remove(at(op, op.statement))
        elif not assigned and _written.can_hoist(op):
            name = _fresh(idle)
            removal = Replace(at(op), Code(name))
        else:
            return None
        return [_built_before(block[first], op, name), removal, _wait(target, f"[{name}]")]


def _by_name(idle: Idle, target: Site) -> list[Edit] | None:
    op, name = idle.op, _fresh(idle)
    if op.is_bare:
        return [Assign(at(op, op.statement), Code(name)), _wait(target, f"[{name}]")]
    if _written.assigned_to(op):
        spelled = target.spell(op)
        return [_wait(target, f"[{spelled}]")] if spelled else None
    return [*_hoisted(op, name), _wait(target, f"[{name}]")] if _written.can_hoist(op) else None


def _by_collection(idle: Idle, target: Site) -> list[Edit] | None:
    """A collection reaches across functions, files and loops, and is empty on other paths."""
    op, key = idle.op, f'"before_{_written.name_of(target)}"'
    add = f"${{tensorflow.compat.v1.add_to_collection}}({key}, %s)"
    wait = _wait(target, f"${{tensorflow.compat.v1.get_collection}}({key})")
    if op.statement is target.statement:
        return None
    if op.is_bare:
        return [Replace(at(op), Code(add % "${it}")), wait]
    statement = at(op, op.statement)
    if assigned := _written.assigned_to(op):
        return [Insert(statement, Code(add % "${0}", (ast.unparse(assigned),)), after=True), wait]
    if _written.can_hoist(op):
        name = _fresh(idle)
        return [*_hoisted(op, name), Insert(statement, Code(add % name), order=1), wait]
    return None


def _hoisted(op: Call, name: str) -> list[Edit]:
    return [_built_before(op.statement, op, name), Replace(at(op), Code(name))]


def _built_before(statement: ast.stmt, op: Call, name: str) -> Edit:
    return Insert(at(op, statement), Code(f"{name} = ${{0}}", (_written.source(op),)))


def _wait(target: Site, ops: str) -> Edit:
    return Enclose(
        at(target, target.statement), Code(f"${{tensorflow.control_dependencies}}({ops})")
    )


def _statements_making(update: Call) -> Iterator[Site]:
    """`update` and the calls that lead to it, but for those in a branch or a loop of the graph."""
    site: Site | None = update
    while site:
        if isinstance(site, Callback) and isinstance(site.by, Call):
            if labels("callers").get(site.by.api) != "control-flow":
                return
            site = site.by
        is_call = isinstance(site, Call | Entry) and not isinstance(site.scope, Callback)
        if (site is update or is_call) and "control-flow" not in _modes.kinds(site):
            yield site
        site = site.scope


def _is_harmless(value: Value) -> bool:
    if not isinstance(value, Call):
        return value is not UNKNOWN and not (isinstance(value, Member) and value.owner is UNKNOWN)
    is_layer = value.name == "__call__" and value.receiver is not UNKNOWN
    return is_layer or labels("extras").get(value.api) == "harmless"


def _is_op(call: Call) -> bool:
    """Variables and Python objects ignore control dependencies."""
    is_object = call.name[:1].isupper() or call.api.startswith("builtins.")
    return not (is_object or call.name.endswith(("_variable", "_variables", "global_step")))


def _fresh(idle: Idle) -> str:
    return "${fresh:assert_op}" if idle.is_assert else "${fresh:print_op}"
