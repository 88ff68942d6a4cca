"""The dormant block that starts porter's runtime: what it says, and where it goes."""

import ast
from operator import attrgetter

from porter.analysis import insertion
from porter.analysis.api_tables import section
from porter.analysis.insertion import InsertionPoint
from porter.analysis.program import Program
from porter.analysis.randomness.generators import seed_calls
from porter.analysis.trace import Call, Trace
from porter.ascend import startup
from porter.lint.editing import at, insert
from porter.rewrite.edits import Code, Edit, Remove

HOOKS = "porter_runtime.{add_dump_callback,add_dump_hook}"
_BLOCK = """\
if "PORTER_DUMP_DIR" in ${os.environ}:
    import porter_runtime

    porter_runtime.%s()"""
_AFTER_THE_SEEDS = 100
_BEFORE_THE_ADAPTER = startup.BEFORE_THE_SEEDS - 10


def first_call(trace: Trace) -> Call | None:
    """The call that starts the runtime."""
    return next(iter(trace.calls(f"porter_runtime.start {HOOKS}")), None)


def dumps_all_training(call: Call) -> bool:
    """Whether `call` is the dump callback with no argument."""
    return call.name == "add_dump_callback" and not (call.args or call.kwargs or call.is_open)


def add(program: Program) -> tuple[Edit, ...]:
    """Insert the block into the entry script. It replaces the block of a `start()` there."""
    block = insert(_place(program), Code(_BLOCK % "add_dump_callback"), _AFTER_THE_SEEDS, True)
    starts = program.calls("porter_runtime.start")
    return block, *(edit for start in starts[:1] for edit in _remove(program, start))


def start_by(program: Program, place: InsertionPoint) -> tuple[Edit, ...]:
    """Have the runtime start before anything else that is inserted at `place`."""
    start = first_call(program)
    if start is None or insertion.runs_before(program, start, place):
        return ()
    if place.script is not program.script:
        place = insertion.preamble(program, startup.first_use(program), needs_framework=False)
    name = "add_dump_callback" if dumps_all_training(start) else "start"
    block = insert(place, Code(_BLOCK % name), _BEFORE_THE_ADAPTER, True)
    return block, *(_remove(program, start) if start.name == name else ())


def _place(program: Program) -> InsertionPoint:
    """After the imports and seeds, before any model is built and before the adapter starts.

    It follows the framework's import into a function, if that function is in the entry script and
    all training goes through it.
    """
    seeds = [call for call, _ in program.match(seed_calls())]
    builds = (
        call
        for call in program.calls(section("builds"))
        if call not in seeds and not startup.makes_no_op(call)
    )
    too_late = [*builds, *program.calls(startup.STARTS), program.training[0].call]
    first = min(too_late, key=attrgetter("index"))
    place = insertion.preamble(program, first, past=seeds)
    is_reached = all(insertion.is_on_the_way(place, call) for call, _ in program.training)
    if place.script is program.script and is_reached:
        return place
    return insertion.preamble(program, first, needs_framework=False, past=seeds)


def _remove(program: Program, call: Call) -> tuple[Edit, ...]:
    """Take out the `if` around `call`, unless it holds more, or other code may depend on it."""
    match [block[index] for block, index in call.blocks[-2:]]:
        case [ast.If(body=[ast.Import(), _], orelse=[]) as block, _]:
            text = call.script.text
            is_own_import = text.count("import porter_runtime") >= text.count("porter_runtime.")
            is_dormant = "PORTER_DUMP_DIR" in ast.dump(block.test)
            if call.script is program.script and is_own_import and is_dormant:
                return (Remove(at(call, block)),)
    return ()
