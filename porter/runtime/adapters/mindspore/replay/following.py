"""Sees each op of the script's step, at the outermost point where Python hands it to MindSpore.

`MsDispatchMode` will not do: it misses indexing, and its ops have no gradients.
"""

from __future__ import annotations

import functools
import inspect
import re
import sys
import threading
from contextlib import contextmanager
from typing import Any, Callable, Iterator, Sequence

import numpy as np
from mindspore import Parameter, Tensor, ops

from .... import sources
from ....replay.trace import Call
from .. import code_names, device
from ..channel import leaves
from ..stream import stream
from . import draws, mixed_precision
from .nodes import DrawNode, Operation, OpNode, Slot, spelled
from .primitives import kinds_of
from .tape import Tape, data, new_value
from .tracing import tracing

_IN_PLACE = re.compile(
    r"[a-z]\w*_|__i(?!nit|nt_|ter|ndex|nvert)[a-z]+__|__setitem__|assign_value_cpp"
)
_NOT_OPS = re.compile(
    r"_[a-z]|__(?:repr|str|len|[gs]etstate)__|requires_grad_|.*(?:numpy|hook|data_ptr|storage|item$|tolist)"
)
_FROM_HOST = re.compile(r"numpy$|tolist")
_NO_GRADIENT = ("StopGradient", "Data", "Tensor", "Detach", "OnesLike", "ZerosLike")
_DROP = Operation(
    "Dropout",
    lambda x, mask, keep: x * mask.astype(x.dtype) / keep,
    lambda: "(lambda x, mask, keep: x * mask.astype(x.dtype) / keep)",
)


class _State(threading.local):
    is_paused = False
    """Within an op, and wherever else the ops are not the step's."""
    is_backward = False
    """While the script's own code for a gradient is followed. Its ops are in no layer."""


_state = _State()


@contextmanager
def setting(name: str, value: bool) -> Iterator[None]:
    before = getattr(_state, name)
    setattr(_state, name, value)
    try:
        yield
    finally:
        setattr(_state, name, before)


def current() -> tuple[Tape, Call | None] | None:
    return None if _state.is_paused else tracing.on_this_thread()  # type: ignore[return-value]


def follow_ops() -> None:
    tracing.new_tracer = Tape
    mixed_precision.follow()
    for kind in {ops.Primitive, *kinds_of(ops.Primitive)}:
        if "__call__" in vars(kind) and "<locals>" not in kind.__qualname__:
            kind.__call__ = _around(kind.__call__, _primitive)
    for name, method in vars(Tensor.__mro__[1]).items():
        is_native = inspect.ismethoddescriptor(method) and not isinstance(method, staticmethod)
        if (
            is_native
            and name not in vars(Tensor)
            and name != "__init__"
            and not _NOT_OPS.match(name)
        ):
            setattr(Tensor, name, _around(method, functools.partial(_method, name)))
    Parameter.set_data = _around(Parameter.set_data, _set_data)
    Tensor.__init__ = _around(Tensor.__init__, _construct)
    if inspect.isgetsetdescriptor(inspect.getattr_static(Tensor, "data", None)):
        field = Tensor.data
        Tensor.data = property(_around(field.__get__, _data), field.__set__)
    for module_name in (
        "mindspore.ops.functional_overload",
        "mindspore.ops.auto_generate.pyboost_inner_prim",
    ):
        found = vars(sys.modules[module_name]) if module_name in sys.modules else {}
        for name, function in found.items():
            if name.endswith(("_instance", "_impl")) and callable(function):
                kind = type(function)
                kind.__call__ = _around(
                    kind.__call__, functools.partial(_native, module_name, name)
                )


def _around(original: Callable[..., Any], follow: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(original)
    def wrapper(*args: Any, **kwargs: Any) -> Any:
        found = current()
        if found is None:
            return original(*args, **kwargs)
        _state.is_paused = True
        try:
            return follow(found, original, args, kwargs)
        finally:
            _state.is_paused = False

    return wrapper


def _primitive(found: Any, call: Callable[..., Any], args: Any, kwargs: Any) -> Any:
    primitive, *given = args
    run = functools.partial(call, primitive)
    if draws.is_given(primitive.name):
        return _given(found, primitive, given, run(*given, **kwargs))
    operation = Operation(primitive.name, run, functools.partial(_spell_primitive, primitive))
    return _follow(found, operation, tuple(given), kwargs, _written_by(primitive, given))


def _written_by(primitive: Any, args: Sequence[Any]) -> list[Any]:
    """Python cannot read an op's signature. An optimizer's state has the shape of its weight."""
    if primitive.name.startswith("BatchNorm") and "Grad" not in primitive.name:
        return [it for it in args[3:5] if isinstance(it, Parameter)]
    if not (primitive.attrs.get("side_effect_mem") and args and isinstance(args[0], Tensor)):
        return []
    others = (it for it in args[1:] if isinstance(it, Parameter) and it.shape == args[0].shape)
    is_simple = primitive.name.startswith(("Assign", "Inplace", "Scatter"))
    return list({id(it): it for it in (args[0], *(() if is_simple else others))}.values())


def _spell_primitive(primitive: Any) -> str:
    kind, settings = type(primitive), getattr(primitive, "init_attrs", {})
    accepted = inspect.signature(kind.__init__).parameters
    given = ", ".join(f"{key}={spelled(it)}" for key, it in settings.items() if key in accepted)
    is_public = getattr(ops, kind.__name__, None) is kind
    module = "ops" if is_public else f'__import__("{kind.__module__}", fromlist="_")'
    return f"{module}.{kind.__name__}({given})"


def _method(name: str, found: Any, call: Callable[..., Any], args: Any, kwargs: Any) -> Any:
    operation = Operation(_kind(name), call, lambda: f"Tensor.{name}")
    if name.startswith("__i") and _IN_PLACE.fullmatch(name) and not isinstance(args[0], Parameter):
        # Whether `x += y` changes `x` depends on the device.
        plain = name.replace("__i", "__")
        pure = Operation(_kind(plain), getattr(Tensor, plain), lambda: f"Tensor.{plain}")
        finish = found[0].follow(pure, (args, kwargs), (), mixed_precision.contexts(), is_new=True)
        result = call(*args, **kwargs)
        _add(found, finish(result))
        return result
    return _follow(found, operation, args, kwargs, args[:1] if _IN_PLACE.fullmatch(name) else ())


def _native(
    module: str, name: str, found: Any, call: Callable[..., Any], args: Any, kwargs: Any
) -> Any:
    run, kind = functools.partial(call, args[0]), _kind(name.rpartition("_")[0])
    operation = Operation(kind, run, lambda: f'__import__("{module}", fromlist="_").{name}')
    return _follow(found, operation, args[1:], kwargs, ())


def _set_data(found: Any, call: Callable[..., Any], args: Any, kwargs: Any) -> Any:
    operation = Operation("Assign", call, lambda: "Parameter.set_data")
    return _follow(found, operation, args, kwargs, args[:1])


def _data(found: Any, get: Callable[..., Any], args: Any, kwargs: Any) -> Any:
    return _follow(found, Operation("Data", get, lambda: "ops.stop_gradient"), args, kwargs, ())


def _construct(found: Any, initialize: Callable[..., None], args: Any, kwargs: Any) -> None:
    tensor, *given = args
    source = given[0] if given else kwargs.get("input_data")
    initialize(*args, **kwargs)
    if isinstance(source, Tensor) and not isinstance(tensor, Parameter) and not source.has_init:
        operation = Operation("Tensor", Tensor, lambda: "Tensor")
        _add(found, found[0].follow(operation, (tuple(given), kwargs), (), ())(tensor))
    elif isinstance(source, np.ndarray) and source.ndim and _may_vary():
        data.set(tensor, True)


def _may_vary() -> bool:
    """Whether the script's running function draws on the host, or computes there with tensors."""
    frame = next(
        it for it in sources.frames() if not sources.is_library(it.f_globals.get("__name__"))
    )
    names = frame.f_code.co_names
    return any(code_names.draws_on_host(name) or _FROM_HOST.search(name) for name in names)


def _kind(name: str) -> str:
    return name.replace("_cpp", "").strip("_").title().replace("_", "")


def _follow(
    found: Any, operation: Operation, args: Any, kwargs: Any, written: Sequence[Any]
) -> Any:
    tape = found[0]
    if not stream.is_open_here():  # Between its calls, the script also prepares the next batch.
        tensors = (it for _, it in leaves((args, kwargs)))
        if not any(isinstance(it, Parameter) or tape.known(it) for it in tensors):
            return operation.function(*args, **kwargs)
    finish = tape.follow(operation, (args, kwargs), written, mixed_precision.contexts())
    result = operation.function(*args, **kwargs)
    _add(found, finish(result))
    return result


def _add(found: Any, node: Any, kind: str = "op") -> None:
    tape, parent = found
    if node is None:
        return
    if _state.is_backward:
        call = Call("op", node.kind, node.kind, sources.caller())
        tape.add(call, parent)
        tape.add_node(node, call)
    else:
        tape.add_op(node, parent, tracing.is_within_layer, kind)
    if node.kind in _NO_GRADIENT or not device.compiler_api._pynative_executor.enable_grad():
        tape.constant.add(node)


def _given(found: Any, primitive: Any, args: Sequence[Any], result: Any) -> Any:
    """A dropout is a mask, and an op that applies it."""
    tape, parent = found
    name, outputs = primitive.name, [it for _, it in leaves(result)]
    if parent and parent.kind == "collective":
        return result
    if draws.is_dropout(name):
        keep = _kept_share(primitive, args)
        mask = new_value(outputs[0])
        mask.dtype, mask.shape = "bool", draws.mask_shape(name, outputs[0].shape)
        _add(found, DrawNode("mask", [], [mask], keep), "draw")
        inputs = [tape.value(args[0]), mask]
        arguments: Any = (Slot(0), Slot(1), keep or 1.0), {}
        _add(
            found, OpNode(_DROP, arguments, inputs, [tape.bind(outputs[0], new_value(outputs[0]))])
        )
        for other in outputs[1:]:
            data.set(other, True)
    elif draws.is_collective(name):
        inputs = [tape.value(it) for _, it in leaves(args)]
        drawn = [tape.bind(it, new_value(it)) for it in outputs]
        _add(found, DrawNode(name, inputs, drawn), "collective")
    elif stream.is_open_here():
        drawn = [tape.bind(it, new_value(it)) for it in outputs]
        _add(found, DrawNode(draws.name_of(name), [], drawn[:1]), "draw")
    else:
        for output in outputs:
            data.set(output, True)
    return result


def _kept_share(primitive: Any, args: Sequence[Any]) -> float:
    if hasattr(primitive, "keep_prob"):
        return float(primitive.keep_prob)
    return float(args[2]) if "DoMask" in primitive.name else 1 - float(args[1])
