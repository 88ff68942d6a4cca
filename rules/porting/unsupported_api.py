from collections.abc import Iterator

from porter.analysis.paths import is_off_by_default
from porter.analysis.program import Program
from porter.analysis.trace import Call, Callback
from porter.analysis.values import Symbol, Value
from porter.ascend.packages import imports_of
from porter.ascend.porting import obstacles
from porter.ascend.porting.routes import Route, eager_switches
from porter.frameworks.tensorflow.execution import HOST_FUNCTIONS
from porter.lint.editing import at
from porter.lint.rule import Diagnostic, Severity
from porter.rules.porting._examples import KERAS
from porter.rules.porting._rule import PortingRule


class UnsupportedApi(PortingRule):
    """The program uses something that the adapter does not run.

    Errors are CuDNN layers, CUDA libraries, TPU-only calls and eager mode on TensorFlow 1.
    Warnings are input queues, Python functions in the model, 64-bit floats and complex numbers,
    mixed precision for GPUs, and the stand-alone Keras on TensorFlow 1. Code that only a
    command-line flag turns on is left out.
    """

    code = "PORT007"
    name = "unsupported-api"
    why = "It fails on the NPU machine, or runs on the host, however the rest is ported."
    source = "The restrictions in Huawei's porting guides, and what its converter rejects."
    bad = (KERAS.replace("Dense", "CuDNNLSTM") % "",)
    good = (KERAS.replace("Dense", "LSTM") % "",)

    def examine(self, program: Program, route: Route) -> Iterator[Diagnostic]:
        yield from obstacles.on_tpu(program)
        if route is Route.EAGER_ON_1:
            switch = eager_switches(program)[0]
            advice = "which the adapter runs only on TensorFlow 2, so nothing is ported"
            yield Diagnostic(at(switch), f"{switch.label} turns on eager mode, {advice}")
        for calls, advice, severity in _limits(program, route):
            live = (call for call in calls if not is_off_by_default(call))
            for call in [c for c in live if not obstacles.is_for_other_hardware(program, c)][:1]:
                yield Diagnostic(at(call), f"{call.label} {advice}", severity=severity)
        keras = imports_of(program, "keras") if route is Route.BRIDGE else []
        if keras and any(style == "keras" for _, style in program.training):
            message = "The vendor supports only `tf.keras`, not the stand-alone `keras` package"
            yield Diagnostic(at(keras[0]), message, severity="warning")


def _limits(program: Program, route: Route) -> Iterator[tuple[list[Call], str, Severity]]:
    """For each limit of the adapter: the calls that exceed it, and how to report the first."""
    for row in obstacles.TABLE["unsupported"]:
        yield program.calls(row["apis"]), row["advice"], row["severity"]
    yield _wide_types(program), "asks for float64 or a complex type, which the NPU lacks", "warning"
    on_host = [c for c in program.calls(HOST_FUNCTIONS) if not _is_in_pipeline(c)]
    if route is Route.BRIDGE and not any("mix_compile_mode" in s.text for s in program.scripts):
        yield on_host, "runs Python inside the graph, which needs `mix_compile_mode`", "warning"
    elif route is Route.DEVICE:
        calls = [call for call in on_host if call.name != "py_function"]
        yield calls, "is not supported by `npu_device` outside the input pipeline", "warning"


def _is_in_pipeline(call: Call) -> bool:
    return any(
        getattr(c.by, "name", "").endswith(("map", "map_and_batch", "interleave"))
        for c in call.within(Callback)
    )


def _wide_types(program: Program) -> list[Call]:
    names = obstacles.TABLE["wide-types"].split()

    def is_wide(value: Value) -> bool:
        name = value.api.rpartition(".")[2] if isinstance(value, Symbol) else value.default
        return isinstance(name, str) and name in names

    return [
        call
        for call in program.calls(obstacles.TABLE["typed"])
        if any(map(is_wide, [*call.args, *filter(None, [call.kwargs.get("dtype")])]))
    ]
