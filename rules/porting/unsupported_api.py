from __future__ import annotations

from collections.abc import Iterator

from porter.analysis.paths import is_off_by_default
from porter.analysis.program import Program
from porter.analysis.trace import Call, Callback
from porter.analysis.values import Symbol, Value
from porter.ascend.packages import imports_of
from porter.ascend.porting import obstacles
from porter.ascend.porting.routes import Route, eager_switches
from porter.lint.editing import at
from porter.lint.rule import Diagnostic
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
    bad = (
        """
        import tensorflow as tf

        model = tf.keras.Sequential([tf.keras.layers.CuDNNLSTM(8)])
        model.compile("sgd", "mse")
        model.fit(x, y)
        """,
    )
    good = (
        """
        import tensorflow as tf

        model = tf.keras.Sequential([tf.keras.layers.LSTM(8)])
        model.compile("sgd", "mse")
        model.fit(x, y)
        """,
    )

    def examine(self, program: Program, route: Route) -> Iterator[Diagnostic]:
        yield from obstacles.on_tpu(program)
        if route is Route.EAGER_ON_1:
            switch = eager_switches(program)[0]
            advice = "which the adapter runs only on TensorFlow 2, so nothing is ported"
            yield Diagnostic(at(switch), f"{switch.label} turns on eager mode, {advice}")
        for row in obstacles.TABLE["unsupported"]:
            for call in _first(program, program.calls(row["apis"])):
                yield Diagnostic(
                    at(call), f"{call.label} {row['advice']}", severity=row["severity"]
                )
        for call in _first(program, _wide_types(program)):
            message = f"{call.label} asks for float64 or a complex type, which the NPU lacks"
            yield Diagnostic(at(call), message, severity="warning")
        if route is Route.BRIDGE:
            yield from _limits_of_the_bridge(program)
        elif route is Route.DEVICE:
            yield from _limits_of_the_device(program)


def _limits_of_the_bridge(program: Program) -> Iterator[Diagnostic]:
    functions = program.calls(obstacles.TABLE["host-functions"])
    is_mixed = any("mix_compile_mode" in script.text for script in program.scripts)
    for call in _first(program, [c for c in functions if not (is_mixed or _is_in_pipeline(c))]):
        message = f"{call.label} runs Python inside the graph, which needs `mix_compile_mode`"
        yield Diagnostic(at(call), message, severity="warning")
    keras = imports_of(program, "keras")
    if keras and any(style == "keras" for _, style in program.training):
        message = "The vendor supports only `tf.keras`, not the stand-alone `keras` package"
        yield Diagnostic(at(keras[0]), message, severity="warning")


def _limits_of_the_device(program: Program) -> Iterator[Diagnostic]:
    functions = program.calls("tensorflow.{numpy_function,py_func}")
    for call in _first(program, [call for call in functions if not _is_in_pipeline(call)]):
        message = f"{call.label} is not supported by `npu_device` outside the input pipeline"
        yield Diagnostic(at(call), message, severity="warning")


def _first(program: Program, calls: list[Call]) -> list[Call]:
    live = (call for call in calls if not is_off_by_default(call))
    return [call for call in live if not obstacles.is_for_other_hardware(program, call)][:1]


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
