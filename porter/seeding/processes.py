"""Child processes. A spawned one sets the module's seeds again, and a forked one inherits them."""

import ast
from collections.abc import Iterator

from porter.analysis import dump_guard, insertion, paths, syntax
from porter.analysis.api_tables import is_call, section
from porter.analysis.insertion import InsertionPoint
from porter.analysis.program import Program
from porter.analysis.randomness.generators import covering, generators
from porter.analysis.randomness.launches import Launches
from porter.analysis.randomness.processes import child_of, starts_processes, starts_several, task_of
from porter.analysis.randomness.seed_values import is_reusable, varies
from porter.analysis.randomness.seeds import Seeding, Seeds
from porter.analysis.randomness.sources import RandomSource, find_sources
from porter.analysis.trace import Call, Callback, Entry, Import, Iteration, Loop, Site
from porter.analysis.values import NONE, Const, Flag, Function, Partial, Position, Sequence, Value
from porter.lint.editing import insert
from porter.rewrite.edits import Code, Edit
from porter.seeding.expressions import guarded, spelled, with_rank
from porter.seeding.hazards import Hazard

_PROCESS_NAME = "${multiprocessing.current_process}().name"
_EVERY_PROCESS = "draws the same numbers in every process"
_MAPS = ("map", "map_async", "imap", "imap_unordered")


def shared_by_children(program: Program, seeds: Seeds, default: int) -> Iterator[Hazard]:
    """The draws of child processes that have no seeds of their own."""
    if not program.derive(starts_processes):
        return
    sources = [s for s in find_sources(program) if not s.seed and child_of(s.moment)]
    scopes = {scope for source in sources if (scope := child_of(source.moment))}
    if len(scopes) == 1 and not starts_several(*scopes):
        return
    by_task: dict[object, list[tuple[RandomSource, list[str]]]] = {}
    for source in sources:
        scope = child_of(source.moment)
        names = [
            name
            for name in seeds.generators(source.draws)
            if not any(_is_its_own(s, scope) for s in seeds.reaching(name, source.moment))
            and not seeds.is_renewed_in(name, source.moment, scope)
        ]
        if names:
            task = task_of(source.moment)
            function = task and task.function and task.function.node
            by_task.setdefault(function, []).append((source, names))
    for found in by_task.values():
        edits, is_cure = _seed_the_task(program, seeds, found, default)
        cure, fallback = (edits, ()) if is_cure else ((), edits)
        for source, names in found:
            yield Hazard(source, tuple(names), _EVERY_PROCESS, cure, fallback=fallback)


def _is_its_own(seeding: Seeding, child: Callback | None) -> bool:
    """A constant seed that only a recorded run sets does not tell the children apart."""
    is_stopgap = dump_guard.is_guarded(seeding.site) and not varies(seeding.value or NONE)
    return child_of(seeding.site) is child and not is_stopgap


def _seed_the_task(
    program: Program, seeds: Seeds, found: list[tuple[RandomSource, list[str]]], default: int
) -> tuple[tuple[Edit, ...], bool]:
    """Seeds at the start of the task, and whether they are made from something that only it has.

    If not, they apply only while recording.
    """
    first = found[0][0].moment
    task = task_of(first)
    function = task and task.function
    if not task or not function or isinstance(function.node, ast.Lambda):
        return (), False
    inside = paths.callers(first)[paths.callers(first).index(task) + 1]
    calls = {e for call in program.of(Call) for e in call.within(Entry) if e.function is function}
    identities = {_identity(entry, function, is_alone=len(calls) == 1) for entry in calls}
    identity = identities.pop() if len(identities) == 1 else None
    base = _base(program, seeds, inside, default)
    base = base and with_rank(program, base, None)
    is_cure = bool(identity and base)
    lacking = {"python", *(name for _, names in found for name in names)}
    wanted = {covering(name, lacking) for name in lacking}
    lines, seed = [], str(default)
    if identity and base:
        seed = "${fresh:task_seed}"
        lines.append(f"{seed} = ${{zlib.crc32}}({identity}.encode(), {base.template})")
    for name, generator in generators().items():
        if name in wanted and not any(map(child_of, program.calls(generator.after))):
            lines.append(seeds.statement(name) % seed)
    place = InsertionPoint(inside.script, function.node.body[0])
    for imported in program.of(Import):
        is_framework = imported.package in program.framework.packages
        if is_framework and imported.frame is inside.frame and imported.index < first.index:
            place = insertion.after_on_every_path(imported, first)
    code = Code("\n".join(lines), base.quoted if base else ())
    if not is_cure or program.derive(Launches).draws:
        code = guarded(code)
    return (insert(place, code, order=-1, paragraph=True),), is_cure


def _base(program: Program, seeds: Seeds, inside: Site, default: int) -> Code | None:
    """The script's own seed as the task can read it. One from a flag must go on counting."""
    own = next((seed for seed in seeds.values if is_reusable(seed)), None)
    if not isinstance(own, Flag):
        return Code(str(own.default if own and type(own.default) is int else default))
    code = spelled(own, inside, program)
    top_level = [node for node in inside.script.tree.body if not isinstance(node, ast.If)]
    is_global = code and code.quoted[0].partition(".")[0] in syntax.assigned_names(top_level)
    return code if is_global else None


def _identity(entry: Entry, function: Function, is_alone: bool) -> str | None:
    """An expression for a text that tells this task from all the others."""
    scope = child_of(entry)
    start = scope and scope.by
    if not isinstance(start, Call) or any(e.is_inside(scope or e) for e in entry.within(Entry)):
        return None
    if is_call(start, section("processes")):
        name = start.argument("name", 2)
        return _PROCESS_NAME if name is None or varies(name) else None
    if not is_alone or not start.args:
        return None
    loops = list(start.within(Loop))
    if start.name in _MAPS:
        distinct = [not paths.is_repeated(start) and _is_distinct(v) for v in start.args[1:2]]
    else:
        packed = start.argument("args", 1)
        given = start.args[1:] if start.name == "submit" else packed.inputs if packed else ()
        is_single = start.name != "starmap" and len(loops) == 1
        distinct = [is_single and _counts(value, loops[0]) for value in given]
    names = _free_parameters(start.args[0], function)
    return next((f"repr({n})" for n, ok in zip(names, distinct, strict=False) if ok), None)


def _free_parameters(task: Value, function: Function) -> list[str]:
    bound = 0
    while isinstance(task, Partial):
        bound, task = bound + len(task.args), task.target
    return [parameter.arg for parameter in function.node.args.args[bound:]]


def _is_distinct(items: Value | None) -> bool:
    """Whether no two of `items` are equal, and each has the same `repr` in every run."""
    if not isinstance(items, Sequence):
        return is_call(items, "builtins.range")
    if not items.exact:
        return len(items.inputs) == 1 and _is_count(items.inputs[0])
    values = {repr(item.default) for item in items.inputs if type(item) is Const}
    return len(values) == len(items.inputs)


def _is_count(value: Value) -> bool:
    return isinstance(value, Iteration) and _is_distinct(value.over)


def _counts(value: Value, loop: Loop) -> bool:
    """Whether `value` is another one in each pass of `loop`."""
    if isinstance(value, Iteration):
        return value.over is loop.over and _is_count(value)
    if isinstance(value, Position):
        rows = loop.over.inputs if loop.over else ()
        return any(value in row.inputs for row in rows)
    items = loop.over.inputs if loop.over and _is_distinct(loop.over) else ()
    return len(items) > 1 and value.options == items
