"""What keeps a whole program from being ported."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from porter.analysis.dataflow import ancestors
from porter.analysis.program import Program
from porter.analysis.trace import Call, Loop
from porter.analysis.values import NOTHING, Const, Value
from porter.rules.porting import _tables
from porter.rules.porting._paths import is_for_other_hardware, is_off_by_default


class Obstacle(NamedTuple):
    call: Call
    advice: str

    @property
    def message(self) -> str:
        return f"{self.call.label} {self.advice}"


def multi_device(program: Program) -> list[Obstacle]:
    """The first sign of each way of training on several devices, also behind a flag."""
    signs = [
        (program.calls(row["apis"]), row["advice"]) for row in _tables.obstacles("multi-device")
    ]
    signs.append(
        (_towers(program), "spreads the model over several GPUs; the adapter drives one NPU")
    )
    return [
        Obstacle(call, advice)
        for calls, advice in signs
        for call in [call for call in calls if not _is_left_behind(program, call)][:1]
    ]


def on_tpu(program: Program) -> Iterator[Obstacle]:
    for call in program.calls("tensorflow.estimator.tpu.TPUEstimator"):
        use_tpu = call.argument("use_tpu", 4) or Const(NOTHING if call.is_open else True)
        if use_tpu.default is True and not is_for_other_hardware(program, call):
            yield Obstacle(call, "trains on a TPU; make `use_tpu` false, and it can be ported")


def gpu_placements(program: Program) -> list[Call]:
    return [
        call
        for call in program.calls(_tables.obstacles("placements"))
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
    return is_for_other_hardware(program, call) or (program.is_ported and is_off_by_default(call))


def _device(call: Call) -> Value:
    return next(iter([*call.args, *call.kwargs.values()]), Const(None))


def _texts(value: Value) -> list[str]:
    """The device's name, or else the texts that it may be put together from."""
    if isinstance(value.default, str):
        return [value.default.lower()]
    parts = ancestors([value], stop=lambda v: isinstance(v, Call) and v.name != "format")
    return [part.default.lower() for part in parts if isinstance(part.default, str)]
