from collections.abc import Iterator

from porter.analysis import insertion, syntax
from porter.analysis.insertion import InsertionPoint
from porter.analysis.program import Program
from porter.analysis.trace import Branch, Call
from porter.analysis.values import Const
from porter.ascend import dump_callback, startup
from porter.ascend.packages import is_ported
from porter.ascend.porting import npu_init
from porter.ascend.porting.routes import Route
from porter.lint.editing import at, insert, text
from porter.lint.rule import Diagnostic
from porter.rewrite.edits import Code, Edit, Fix, Replace
from porter.rules.porting._examples import KERAS
from porter.rules.porting._rule import PortingRule

_OPEN = "${npu_device.open}().as_default()"
_USES = "*.as_default *.scope *.name"


class UnopenedDevice(PortingRule):
    """A TensorFlow 2 program never starts the adapter.

    Eager code needs `npu_device.open().as_default()`, and `compat.v1` graphs need `enable_v1()`.
    """

    code = "PORT004"
    name = "unopened-device"
    routes = (Route.DEVICE, Route.COMPAT)
    why = "Until the NPU is the default device, TensorFlow 2 runs every op on the host's CPU."
    fix_safety = (
        "Unsafe: the script then needs the adapter. The device is opened after the environment and "
        "`tf.config` are set, and before the first op. Opening it discards TensorFlow's seed, so "
        "one that is set earlier is set again. The start of porter's runtime moves above it."
    )
    source = "Huawei's guide to porting TensorFlow 2.6 scripts, and `npu_device.py` in the adapter."
    bad = (KERAS % "\ntf.random.set_seed(1)",)
    good = (KERAS % "import npu_device\n\nnpu_device.open().as_default()",)

    def examine(self, program: Program, route: Route) -> Iterator[Diagnostic]:
        call = program.training[0].call
        opened = program.calls("npu_device.open")
        if route is Route.COMPAT:
            if is_ported(program) and not program.calls("npu_device.compat.enable_v1"):
                fix = Fix("Call `enable_v1`", (npu_init.enable_v1(program),), safe=False)
                yield Diagnostic(at(call), f"{call.label} runs without `compat.enable_v1()`", fix)
        elif not opened:
            fix = Fix("Open the NPU", _open(program), safe=False)
            yield Diagnostic(at(call), f"{call.label} runs without `npu_device.open()`", fix)
        elif all(set(opened).isdisjoint(use.receivers) for use in program.calls(_USES)):
            edit = Replace(at(opened[0]), Code("${it}.as_default()"))
            fix = Fix("Make it the default device", (edit,), safe=False)
            yield Diagnostic(at(opened[0]), "The NPU is opened but is not the default device", fix)


def _open(program: Program) -> tuple[Edit, ...]:
    place, code = startup.after_set_up(program), Code(_OPEN)
    for seed in [seed for seed in startup.seeds(program) if insertion.precedes(seed, place)][-1:]:
        if value := _seed_at(seed, place):
            code = Code(_OPEN + "\n${tensorflow.compat.v1.set_random_seed}(${0})", (value,))
        else:
            place = startup.after_imports(program)
    opening = insert(place, code, startup.BEFORE_THE_SEEDS, paragraph=True)
    return opening, *dump_callback.start_by(program, place)


def _seed_at(seed: Call, place: InsertionPoint) -> str | None:
    """An expression that gives the same seed at `place`, if that is always the seed there."""
    value, node = seed.argument("seed", 0), seed.argument_node("seed", 0)
    block, _ = seed.blocks[-1]
    if node and syntax.is_reference(node) and place.statement in block:
        return text(seed, node)
    return repr(value.default) if type(value) is Const and not any(seed.within(Branch)) else None
