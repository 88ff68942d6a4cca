"""What the Python stack tells about a step: who runs it, and on which data."""

from __future__ import annotations

import dis
import functools
import inspect
import itertools
import re
import threading
from types import CodeType, FrameType, FunctionType
from typing import Any, Iterator, Mapping

from ...adapter import is_framework
from ...sources import frames, is_library
from ..keras import train_function
from ..tensorflow import internals
from ..tensorflow.frames import module_of, since_the_script

# Keras's loops have an adapter of their own, and an export must not carry any of this with it.
_NOT_A_TAPE_LOOP = {
    *("fit", "fit_generator", "train_on_batch"),
    *("evaluate", "test_on_batch", "predict", "predict_on_batch"),
    *("save_and_return_nodes", "_build_meta_graph"),
}
_RESTORING = ("restore", "read", "load_weights")
_AUTOGRAPH_BRANCHES = ("if_body", "else_body")
_DATASETS = re.compile(r"tensorflow(_core)?\.python\.data\.")

#: Its `is_in_tape_loop` is what held for the thread that started this one.
inherited = threading.local()


def is_in_tape_loop() -> bool:
    keras_step = vars(train_function)
    for frame in frames():
        if frame.f_globals is keras_step or (
            frame.f_code.co_name in _NOT_A_TAPE_LOOP and is_library(module_of(frame))
        ):
            return False
    return getattr(inherited, "is_in_tape_loop", True) and internals.is_eager_mode()


def is_in_dataset() -> bool:
    """Whether it is a dataset that calls or traces the running code."""
    return any(_DATASETS.match(module_of(frame)) for frame in since_the_script())


def is_restoring() -> bool:
    """Whether a checkpoint is being read."""
    return any(frame.f_code.co_name in _RESTORING for frame in since_the_script())


def is_called_to_trace() -> bool:
    """Whether the innermost hook was called by the code that traces a function."""
    callers = (frame for frame in frames() if is_framework(module_of(frame)))
    return next(callers).f_code.co_name == "func_graph_from_py_func"


def step_data() -> dict[str, Any]:
    """What the script's innermost code works on: its loop's variables, or else its arguments."""
    for frame in frames():
        code = frame.f_code
        is_own = not is_library(frame.f_globals.get("__name__"))
        if is_own and not code.co_name.startswith(_AUTOGRAPH_BRANCHES):
            values = frame.f_locals
            return {name: values.get(name) for name in _data_names(code, frame.f_lasti)}
    return {}


class RunningCall:
    """That of a frame, with the values that its parameters have now."""

    def __init__(self, frame: FrameType) -> None:
        code, values = frame.f_code, frame.f_locals
        names, rest, more = inspect.getargs(code)
        args = [*map(values.get, names[: code.co_argcount]), *values.get(rest or "", ())]
        kwargs = {name: values.get(name) for name in names[code.co_argcount :]}
        self.arguments = args, {**kwargs, **values.get(more or "", {})}
        cells = tuple(_cell(values.get(name)) for name in code.co_freevars)
        self._function = FunctionType(code, frame.f_globals, closure=cells)

    def repeat(self, arguments: Any) -> None:
        self._function(*arguments[0], **arguments[1])


def positions() -> dict[FrameType, int]:
    """The instruction at which each frame of the stack is."""
    return {frame: frame.f_lasti for frame in frames()}


def step_call(at_start: Mapping[FrameType, int]) -> RunningCall | None:
    """The innermost function that has run since a step began, unless it began that in a loop."""
    function = internals.module("eager.def_function").Function
    for frame in filter(at_start.__contains__, frames()):
        if not is_library(module_of(frame)):
            is_loop = _is_in_loop(frame.f_code, at_start[frame])
            return None if is_loop else RunningCall(frame)
        if frame.f_code.co_name == "__call__" and isinstance(frame.f_locals.get("self"), function):
            return RunningCall(frame)
    return None


def _cell(value: Any) -> Any:
    [cell] = (lambda: value).__closure__ or ()
    return cell


@functools.lru_cache(maxsize=None)
def _is_in_loop(code: CodeType, offset: int) -> bool:
    jumps = (it for it in dis.get_instructions(code) if it.opcode in (*dis.hasjabs, *dis.hasjrel))
    return any(jump.argval <= offset < jump.offset for jump in jumps)


@functools.lru_cache(maxsize=None)
def _data_names(code: CodeType, offset: int) -> tuple[str, ...]:
    instructions = [item for item in dis.get_instructions(code) if item.opname != "EXTENDED_ARG"]
    for index, item in reversed(list(enumerate(instructions))):
        if item.opname == "FOR_ITER" and item.offset < offset < item.argval:
            return tuple(_loop_variables(instructions[index + 1 :]))
    parameters = inspect.getargs(code)
    return tuple(filter(None, [*parameters.args, parameters.varargs]))


def _loop_variables(instructions: list[dis.Instruction]) -> Iterator[str]:
    for item in itertools.takewhile(
        lambda item: item.opname.startswith(("STORE_", "UNPACK_")), instructions
    ):
        if item.opname.startswith("STORE_"):
            # Python 3.13 joins two instructions into one, such as STORE_FAST_LOAD_FAST.
            names = item.argval if isinstance(item.argval, tuple) else [item.argval]
            yield from names[: item.opname.count("STORE_")]
            if "LOAD_" in item.opname:
                return
