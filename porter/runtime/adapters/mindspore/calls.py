"""Gets between the script and MindSpore's cells, gradient functions and compilers."""

from __future__ import annotations

from contextlib import ExitStack
from functools import partial
from typing import Any, Callable

from mindspore import amp, nn
from mindspore.ops.composite import base

from ...patching import patch, replaced
from . import device, discovery, gradient_reporters, reporters
from .channel import Detail, Graphs
from .differentiated import Differentiated
from .graphs import compiler
from .manual_updates import manual_updates
from .replay.tracing import tracing
from .stream import stream
from .training import recorder


def compilers() -> tuple[Any, Any]:
    """The classes that compile functions, and cells."""
    api = device.compiler_api
    executor = getattr(api, "_JitExecutor", None) or api._MindsporeFunctionExecutor
    return executor, type(api._cell_graph_executor)


def intercept() -> None:
    of_functions, of_cells = compilers()
    patch(nn.Cell, "__call__", _call_cell)
    patch(nn.Cell, "compile_and_run", _call_cell)
    patch(nn.Cell, "__getstate__", reporters.state_without_wrapper)
    patch(of_functions, "__call__", _call_compiled)
    patch(of_functions, "compile", _compile_function)
    patch(of_cells, "compile", _compile_cell)
    patch(of_cells, "run", _run_cell)
    patch(device.parser(), "__init__", _parse)
    for maker in (base._Grad, base.GradOperation):
        patch(maker, "__call__", _make_gradient_function)
    for scaler in (amp.StaticLossScaler, amp.DynamicLossScaler):
        scaler.scale = gradient_reporters.wrap_scale(scaler.scale)
        scaler.adjust = gradient_reporters.wrap_adjust(scaler.adjust, _call_function)


def _call_cell(call: Callable[..., Any], cell: Any, *args: Any, **kwargs: Any) -> Any:
    return recorder.call(cell, call.__get__(cell), args, kwargs)


def _call_function(function: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
    return recorder.call(function, function, args, kwargs)


def _call_compiled(call: Callable[..., Any], executor: Any, *args: Any, **kwargs: Any) -> Any:
    bound = args[:1] if executor.obj is not None else ()

    def run(*args: Any, **kwargs: Any) -> Any:
        if tracing.is_replay:
            return executor.fn(*bound, *args, **kwargs)
        with ExitStack() as executor._porter_run:
            result = call(executor, *bound, *args, **kwargs)
            if stream.is_open_here():
                device.synchronize()  # or Python's next report could overtake the graph's
        return result

    is_whole_cell = isinstance(executor.obj, nn.Cell) and executor.fn.__name__ == "construct"
    callee = executor.obj if is_whole_cell else executor.fn
    return recorder.call(callee, run, args[len(bound) :], kwargs)


def _compile_function(
    compile_graph: Callable[..., str], executor: Any, *args: Any, **kwargs: Any
) -> str:
    """The executor runs the graph whose phase this gives."""
    around_run: ExitStack | None = vars(executor).get("_porter_run")
    if _is_export(kwargs.get("phase")):
        with replaced(Graphs, "detail", Detail.NOTHING):
            return compile_graph(executor, *args, **kwargs)
    if around_run is None or not hasattr(executor, "_cell_cache_key_extend"):
        return compile_graph(executor, *args, **kwargs)

    def compile_as(suffix: str) -> str:
        with replaced(executor, "_cell_cache_key_extend", executor._cell_cache_key_extend + suffix):
            return compile_graph(executor, *args, **kwargs)

    phase = compiler.compile(executor._graph_executor, compile_as)
    suffix, running = compiler.choose(phase)
    around_run.enter_context(running)
    return phase + suffix


def _compile_cell(
    compile_graph: Callable[..., Any], executor: Any, cell: Any, *args: Any, **kwargs: Any
) -> Any:
    phase = kwargs.pop("phase", "predict")
    if _is_export(phase) or (phase == "eval" and not discovery.may_train(cell)):
        vars(cell).pop("_porter_phase", None)
        with replaced(Graphs, "detail", Detail.NOTHING):
            return compile_graph(executor, cell, *args, phase=phase, **kwargs)
    recorder.prepare(cell)  # `Model.build` compiles ahead of the first call.
    results = []

    def compile_as(suffix: str) -> Any:
        results.append(compile_graph(executor, cell, *args, phase=phase + suffix, **kwargs))
        return results[-1][0]

    vars(cell)["_porter_phase"] = compiler.compile(executor._graph_executor, compile_as)
    return results[0]


def _run_cell(
    run: Callable[..., Any], executor: Any, cell: Any, *args: Any, phase: str = "predict"
) -> Any:
    suffix, running = compiler.choose(vars(cell).get("_porter_phase", ""))
    with running:
        result = run(executor, cell, *args, phase=phase + suffix)
        if stream.is_open_here():
            device.synchronize()
    return result


def _is_export(phase: object) -> bool:
    return str(phase).startswith(("export", "lite_infer"))


def _parse(initialize: Callable[..., None], parser: Any, *args: Any, **kwargs: Any) -> None:
    initialize(parser, *args, **kwargs)
    compiler.note_parsed(parser.fn)


def _make_gradient_function(make: Callable[..., Any], maker: Any, *args: Any, **kwargs: Any) -> Any:
    function = make(maker, *args, **kwargs)
    if maker.pynative_ or not maker.get_by_list:  # MindSpore's inner call; a gradient of inputs
        return function
    given = {**dict(zip(("fn", "weights"), args)), **kwargs}
    weights = given.get("weights")
    listed = weights if isinstance(weights, (tuple, list)) else [weights]
    gradients = Differentiated(given["fn"], listed, getattr(maker, "get_value", False))
    gradients.gives_auxiliary = getattr(maker, "has_aux", False) and not gradients.gives_value
    reporting = gradient_reporters.wrap_gradient_function(function, gradients.number, maker)
    return gradient_reporters.as_call(reporting, partial(_call_gradient_function, gradients))


def _call_gradient_function(
    gradients: Differentiated, function: Callable[..., Any], *args: Any, **kwargs: Any
) -> Any:
    def run(*args: Any, **kwargs: Any) -> Any:
        if stream.is_open_here() and stream.is_manual(gradients):
            manual_updates.expect(gradients.parameters)
        return function(*args, **kwargs)

    return recorder.call(gradients, run, args, kwargs)
