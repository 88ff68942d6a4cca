"""The fix for a dead op: making the train op depend on it, where that cannot break the step."""

import ast
from collections import Counter
from collections.abc import Iterator
from itertools import pairwise, takewhile

from porter.analysis import paths, syntax
from porter.analysis.api_tables import labels
from porter.analysis.dataflow import ancestors
from porter.analysis.paths import agree, arms
from porter.analysis.program import Program
from porter.analysis.trace import Call, Callback, Entry, Site
from porter.analysis.values import UNKNOWN, Member, Value
from porter.frameworks.tensorflow.dead_ops import DeadOp, dead_ops
from porter.frameworks.tensorflow.execution import caller_kinds
from porter.frameworks.tensorflow.graphs import same_graph
from porter.frameworks.tensorflow.liveness import Liveness, fed, is_run, needed
from porter.frameworks.tensorflow.training import updates
from porter.lint.editing import at
from porter.lint.rule import Diagnostic
from porter.rewrite.edits import Assign, Code, Edit, Enclose, Fix, Insert, Remove, Replace
from porter.source.document import Span

_SIMPLE = (ast.Assign, ast.AnnAssign, ast.AugAssign, ast.Return, ast.Expr)
_MOST_NESTED = 2


def report_dead_ops(program: Program, version: str | None, asserts: bool) -> Iterator[Diagnostic]:
    """The dead asserts, or else the dead prints, each with its fix."""
    for dead in program.derive(dead_ops, version):
        if dead.is_assert == asserts:
            message = f"{dead.op.label} never runs: {dead.reason}"
            fix = program.derive(_DependencyFixer, version).fix(dead)
            yield Diagnostic(at(dead.op), message, fix, "warning" if dead.is_aside else None)


class _DependencyFixer:
    """The fixes of all dead ops. They are planned together, since each adds a `with`."""

    def __init__(self, program: Program, version: str | None) -> None:
        self._program = program
        self._liveness = liveness = program.derive(Liveness)
        slim = program.training_in("slim")
        self._runners = [
            call
            for call in liveness.runners
            if is_run(call) or call.name.endswith("EstimatorSpec") or call in slim
        ]
        self._steps = {
            update: runners
            for update in updates(program)
            if update.name != "import_meta_graph"
            if caller_kinds(update) <= {"directly", "control-flow"}
            if (runners := [r for r in self._runners if update in liveness.needs(r)])
        }
        """Each update that is run, with the calls that run it."""
        self._targets = {
            dead.op: targets
            for dead in program.derive(dead_ops, version)
            if caller_kinds(dead.op) <= {"directly"} and (targets := self._targets_for(dead))
        }
        self._load = Counter(targets[0].statement for targets in self._targets.values())

    def fix(self, dead: DeadOp) -> Fix | None:
        targets = self._targets.get(dead.op)
        edits = targets and self._edits(dead, targets)
        title = "Make the train op wait for it"
        return Fix(title, tuple(edits), safe=not dead.is_aside) if edits else None

    def _edits(self, dead: DeadOp, targets: list[Site]) -> list[Edit] | None:
        """Wait for the op by its name where that is in sight, and else through a collection."""
        op, innermost = dead.op, targets[0]
        if op.index > innermost.index:
            ahead = (self._moved(dead, target) for target in targets if target.frame is op.frame)
            return next(ahead, None)
        if self._load[innermost.statement] <= _MOST_NESTED:
            for target in targets:
                if _always_precedes(op, target) and (edits := _by_name(dead, target)):
                    return edits
        return _by_collection(dead, innermost)

    def _targets_for(self, dead: DeadOp) -> list[Site]:
        """The statements that make the first train op which can take on `dead`, innermost first."""
        for update in sorted(self._steps, key=lambda update: update.index < dead.op.index):
            visits = [u for u in self._steps if u.node is update.node]
            pairs = [
                (op, visit)
                for op in dead.visits
                for visit in visits
                if same_graph(self._program, op, visit) and agree(arms(op), arms(visit))
            ]
            if pairs and all(self._can_wait(visit, op) for op, visit in pairs):
                sites = _statements_making(pairs[0][1])
                return list(takewhile(self._makes_only_the_train_op, sites))
        return []

    def _can_wait(self, update: Call, op: Call) -> bool:
        """Whether every run of `update` has all that `op` needs."""
        if self._liveness.is_fed(op):
            return False
        for runner in self._steps[update]:
            has, wants = self._liveness.needs(runner), needed([op], fed(runner))
            if not wants.isdisjoint(self._steps) or not all(map(_is_harmless, wants - has)):
                return False
        return True

    def _makes_only_the_train_op(self, site: Site) -> bool:
        """Whatever else the statement made would wait too, and need the step's feeds."""
        if not isinstance(site.statement, _SIMPLE):
            return False
        made = _calls_under(self._program, site, [site.statement])
        if any(labels("part-of-train-op").get(call.api) != "yes" for call in made):
            return False
        initial_values = (v for c in made if c.name.lower().endswith("variable") for v in c.args)
        others = (r for r in self._runners if self._liveness.needs(r).isdisjoint(self._steps))
        shared = [*ancestors(initial_values), *(v for r in others for v in self._liveness.needs(r))]
        return set(filter(_is_op, made)).isdisjoint(shared)

    def _moved(self, dead: DeadOp, target: Site) -> list[Edit] | None:
        """Build the op before the train op, if all that it uses is there by then."""
        op = dead.op
        block, last = op.blocks[-1]
        first = next((index for other, index in target.blocks if other is block), last)
        passed = block[first:last]
        if not passed or _rebinds(passed, op):
            return None
        skipped = set(_calls_under(self._program, op, passed))
        if not skipped.isdisjoint(ancestors([op])):
            return None
        removal: Edit
        if op.is_bare:
            name, removal = _fresh(dead), Remove(at(op, op.statement))
        elif (assigned := _assigned_to(op)) and not _mentions(passed, assigned):
            name, removal = ast.unparse(assigned), Remove(at(op, op.statement))
        elif not assigned and _can_hoist(op):
            name = _fresh(dead)
            removal = Replace(at(op), Code(name))
        else:
            return None
        return [_built_before(block[first], op, name), removal, wait_for(target, f"[{name}]")]


def _by_name(dead: DeadOp, target: Site) -> list[Edit] | None:
    op, name = dead.op, _fresh(dead)
    if op.is_bare:
        return [Assign(at(op, op.statement), Code(name)), wait_for(target, f"[{name}]")]
    if _assigned_to(op):
        spelled = target.spell(op)
        return [wait_for(target, f"[{spelled}]")] if spelled else None
    return [*_hoisted(op, name), wait_for(target, f"[{name}]")] if _can_hoist(op) else None


def _by_collection(dead: DeadOp, target: Site) -> list[Edit] | None:
    """A collection reaches across functions, files and loops, and is empty on other paths."""
    op, key = dead.op, f'"before_{_name_of(target)}"'
    add = f"${{tensorflow.compat.v1.add_to_collection}}({key}, %s)"
    wait = wait_for(target, f"${{tensorflow.compat.v1.get_collection}}({key})")
    if op.statement is target.statement:
        return None
    if op.is_bare:
        return [Replace(at(op), Code(add % "${it}")), wait]
    statement = at(op, op.statement)
    if assigned := _assigned_to(op):
        return [Insert(statement, Code(add % "${0}", (ast.unparse(assigned),)), after=True), wait]
    if _can_hoist(op):
        name = _fresh(dead)
        return [*_hoisted(op, name), Insert(statement, Code(add % name), order=1), wait]
    return None


def _hoisted(op: Call, name: str) -> list[Edit]:
    return [_built_before(op.statement, op, name), Replace(at(op), Code(name))]


def _built_before(statement: ast.stmt, op: Call, name: str) -> Edit:
    source = op.script.segment(Span.of(op.node))
    return Insert(at(op, statement), Code(f"{name} = ${{0}}", (source,)))


def wait_for(target: Site, ops: str) -> Edit:
    """Make the ops of a statement wait for `ops`, the code of a list."""
    context = Code(f"${{tensorflow.control_dependencies}}({ops})")
    return Enclose(at(target, target.statement), context)


def _statements_making(update: Call) -> Iterator[Site]:
    """`update` and the calls that lead to it, but for those in a branch or a loop of the graph."""
    site: Site | None = update
    while site:
        if isinstance(site, Callback) and isinstance(site.by, Call):
            if labels("callers").get(site.by.api) != "control-flow":
                return
            site = site.by
        is_call = isinstance(site, Call | Entry) and not isinstance(site.scope, Callback)
        if (site is update or is_call) and "control-flow" not in caller_kinds(site):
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


def _fresh(dead: DeadOp) -> str:
    return "${fresh:assert_op}" if dead.is_assert else "${fresh:print_op}"


def _always_precedes(op: Call, target: Site) -> bool:
    """Whether the op's statement runs once before the target's, whatever a constant is set to."""
    if op.frame is not target.frame or not (path := op.blocks):
        return False
    shared = [block for block, _ in target.blocks]
    return all(
        isinstance(outer[index], ast.With) or any(block is each for each in shared)
        for (outer, index), (block, _) in pairwise(path)
    )


def _calls_under(program: Program, site: Site, statements: list[ast.stmt]) -> list[Call]:
    """The calls that happen while the frame of `site` runs one of `statements`."""
    inner = set(syntax.statements(statements))
    return [
        call
        for call in program.of(Call)
        if any(s.frame is site.frame and s.statement in inner for s in paths.callers(call))
    ]


def _rebinds(statements: list[ast.stmt], op: Call) -> bool:
    stored = (
        node
        for statement in statements
        for node in ast.walk(statement)
        if isinstance(node, ast.Name | ast.Attribute) and isinstance(node.ctx, ast.Store)
    )
    bound = {node.id if isinstance(node, ast.Name) else node.attr for node in stored}
    for node in syntax.statements(statements):
        if isinstance(node, syntax.Definition):
            bound.add(node.name)
        elif isinstance(node, ast.Import | ast.ImportFrom):
            bound.update(alias.asname or alias.name.partition(".")[0] for alias in node.names)
    return not bound.isdisjoint(syntax.words(op.node))


def _mentions(statements: list[ast.stmt], name: ast.expr) -> bool:
    word = name.attr if isinstance(name, ast.Attribute) else ast.unparse(name)
    return not syntax.dotted_name(name) or any(word in syntax.words(each) for each in statements)


def _assigned_to(op: Call) -> ast.expr | None:
    match op.statement:
        case ast.Assign(targets=[target], value=op.node) if syntax.is_reference(target):
            return target
    return None


def _can_hoist(op: Call) -> bool:
    is_one_context = isinstance(op.statement, ast.With) and len(op.statement.items) == 1
    is_simple = is_one_context or isinstance(op.statement, _SIMPLE)
    return is_simple and syntax.is_always_evaluated(op.node, op.statement)


def _name_of(target: Site) -> str:
    match target.statement:
        case ast.Assign(targets=[ast.Name(id=name) | ast.Attribute(attr=name)]):
            return name
    function = target.frame.function
    return getattr(function.node, "name", "train_op") if function else "train_op"
