"""When the adapter starts: after the set-up, and before the first op."""

from operator import attrgetter

from porter.analysis import insertion
from porter.analysis.insertion import InsertionPoint
from porter.analysis.program import Program
from porter.analysis.trace import Call, Site, Store
from porter.ascend.options import global_writes
from porter.tables import TableFile

STARTS = """npu_device.{,npu_device.}open
    npu_bridge.{,npu_init.}{set_keras_session_npu_config,npu_clear_session,init_resource}"""
"""The calls at which the adapter reads its options, besides the making of a session."""
BEFORE_THE_SEEDS = -100
"""The order of an insertion that starts the adapter."""
_moment = attrgetter("index")
_TABLE = TableFile(__file__, "startup")


def after_imports(program: Program) -> InsertionPoint:
    return insertion.preamble(program, first_use(program))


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


def first_use(program: Program) -> Call:
    """The first call that the adapter has to precede."""
    return min([_first_op(program), *seeds(program)], key=_moment)


def makes_no_op(call: Call) -> bool:
    return _TABLE.labels("start").get(call.api) not in ("op", None)


def _first_op(program: Program) -> Call:
    return min([*_calls(program, "op")[:1], program.training[0].call], key=_moment)


def _calls(program: Program, kind: str) -> list[Call]:
    return [call for call, label in program.match(_TABLE.labels("start")) if label == kind]
