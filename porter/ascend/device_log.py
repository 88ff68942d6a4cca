"""What a program prints on the NPU."""

from porter.analysis.api_tables import section
from porter.analysis.program import Program
from porter.analysis.trace import Call
from porter.frameworks.tensorflow.execution import caller_kinds
from porter.frameworks.tensorflow.liveness import Liveness, needed


def device_print(program: Program, runner: Call) -> Call | None:
    """The first print that `runner` runs as part of a graph."""
    prints = program.derive(_device_prints)
    return next((op for op in prints if op in program.derive(Liveness).needs(runner)), None)


def _device_prints(program: Program) -> list[Call]:
    """The prints of an input pipeline stay on the host, as do those of the device's own log."""
    dequeues = set(program.calls("*.outfeed_dequeue_op"))
    return [
        op
        for op in program.calls(section("prints"))
        if caller_kinds(op) <= {"directly", "control-flow", "layers"}
        if op in program.derive(Liveness).live and dequeues.isdisjoint(needed([op]))
    ]
