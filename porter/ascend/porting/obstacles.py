"""What keeps a whole program from being ported."""

import ast
import re
from collections.abc import Iterator

from porter.analysis.dataflow import ancestors
from porter.analysis.paths import is_off_by_default
from porter.analysis.program import Program
from porter.analysis.trace import Branch, Call, Loop, Site
from porter.analysis.values import NOTHING, Const, Value
from porter.ascend.packages import is_ported
from porter.lint.editing import at
from porter.lint.rule import Diagnostic
from porter.tables import TableFile

TABLE = TableFile(__file__, "obstacles")
_HARDWARE = re.compile(
    r"(?<![a-z])([ncgt]pus?|ascend|davinci|chip|device|platform)(?![a-z])", re.IGNORECASE
)


def is_for_other_hardware(program: Program, site: Site) -> bool:
    """Whether a ported program keeps `site` behind a switch such as `if args.use_npu`."""
    tests = (b.node.test for b in site.within(Branch) if isinstance(b.node, ast.If | ast.IfExp))
    return is_ported(program) and any(_HARDWARE.search(ast.unparse(test)) for test in tests)


def multi_device(program: Program) -> list[Diagnostic]:
    """The first sign of each way of training on several devices, also behind a flag."""
    signs = [(program.calls(row["apis"]), row["advice"]) for row in TABLE["multi-device"]]
    signs.append(
        (_towers(program), "spreads the model over several GPUs; the adapter drives one NPU")
    )
    return [
        Diagnostic(at(call), f"{call.label} {advice}")
        for calls, advice in signs
        for call in [call for call in calls if not _is_left_behind(program, call)][:1]
    ]


def on_tpu(program: Program) -> Iterator[Diagnostic]:
    for call in program.calls("tensorflow.estimator.tpu.TPUEstimator"):
        use_tpu = call.argument("use_tpu", 4) or Const(NOTHING if call.is_open else True)
        if use_tpu.default is True and not is_for_other_hardware(program, call):
            advice = "make `use_tpu` false, and it can be ported"
            yield Diagnostic(at(call), f"{call.label} trains on a TPU; {advice}")


def gpu_placements(program: Program) -> list[Call]:
    return [
        call
        for call in program.calls(TABLE["placements"])
        if any("gpu" in text for text in _texts(_device(call)))
    ]


def _towers(program: Program) -> list[Call]:
    """Placements on a GPU whose number comes from a loop, or on a second GPU."""
    found = []
    numbers: dict[str, Call] = {}
    for call in gpu_placements(program):
        names = [option.default for option in _device(call).options]
        if any(call.within(Loop)) and (NOTHING in names or len(names) > 1):
            found.append(call)
        elif len(names) == 1 and isinstance(names[0], str):
            numbers.setdefault(names[0].lower().partition("gpu")[2].strip(":") or "0", call)
    return found or list(numbers.values())[1:]


def _is_left_behind(program: Program, call: Call) -> bool:
    return is_for_other_hardware(program, call) or (is_ported(program) and is_off_by_default(call))


def _device(call: Call) -> Value:
    return next(iter([*call.args, *call.kwargs.values()]), Const(None))


def _texts(value: Value) -> list[str]:
    """The device's name, or else the texts that it may be put together from."""
    if isinstance(value.default, str):
        return [value.default.lower()]
    parts = ancestors([value], stop=lambda v: isinstance(v, Call) and v.name != "format")
    return [part.default.lower() for part in parts if isinstance(part.default, str)]
