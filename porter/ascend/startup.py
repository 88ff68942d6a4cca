"""When the adapter starts: after the set-up and porter's runtime, and before the first op."""

import ast
from operator import attrgetter

from porter.analysis import insertion
from porter.analysis.insertion import InsertionPoint
from porter.analysis.program import Program
from porter.analysis.trace import Call, Site, Store, Trace
from porter.ascend.options import global_writes
from porter.lint.editing import at, insert
from porter.rewrite.edits import Code, Edit, Remove
from porter.tables import TableFile

STARTS = """npu_device.{,npu_device.}open
    npu_bridge.{,npu_init.}{set_keras_session_npu_config,npu_clear_session,init_resource}"""
"""The calls at which the adapter reads its options, besides the making of a session."""
DORMANT = """\
if "PORTER_DUMP_DIR" in ${os.environ}:
    import porter_runtime
    porter_runtime.%s"""
BEFORE_THE_SEEDS = -100
"""The order of an insertion that starts the adapter."""
_BEFORE_THE_ADAPTER = -110
_moment = attrgetter("index")
_TABLE = TableFile(__file__, "startup")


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
    stores = [store for store in program.of(Store) if store.target.owner.type == "os.environ"]
    stores += [store for store, _ in global_writes(program)]
    return sorted([*stores, *_calls(program, "set-up")], key=_moment)


def seeds(program: Program) -> list[Call]:
    return _calls(program, "seed")


def runtime_start(trace: Trace) -> Call | None:
    """The call that begins a recording. A hook does so if nothing has before."""
    return next(iter(trace.calls("porter_runtime.{start,add_dump_callback,add_dump_hook}")), None)


def start_runtime_by(trace: Trace, place: InsertionPoint) -> tuple[Edit, ...]:
    """Have the runtime start before anything else that is inserted at `place`."""
    start = runtime_start(trace)
    if start is None or insertion.precedes(start, place):
        return ()
    edits: list[Edit] = [insert(place, Code(DORMANT % "start()"), _BEFORE_THE_ADAPTER, True)]
    if block := _dormant_block(start):
        edits.append(Remove(at(start, block)))
    return tuple(edits)


def _first_op(program: Program) -> Call:
    return min([*_calls(program, "op")[:1], program.training[0].call], key=_moment)


def _calls(program: Program, kind: str) -> list[Call]:
    return [call for call, label in program.match(_TABLE.labels("start")) if label == kind]


def _dormant_block(start: Call) -> ast.If | None:
    """The `if` around the call, if it holds nothing else that the script needs."""
    match [block[index] for block, index in start.blocks[-2:]]:
        case [ast.If(body=[ast.Import(), _], orelse=[]) as block, _] if start.name == "start":
            uses = start.script.text.count("porter_runtime.")
            is_own_import = start.script.text.count("import porter_runtime") >= uses
            return block if is_own_import and "PORTER_DUMP_DIR" in ast.dump(block.test) else None
    return None
