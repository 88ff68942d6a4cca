"""What the Python stack tells about a step: who runs it, and on which data."""

from __future__ import annotations

import dis
import functools
import inspect
import itertools
import re
import threading
from types import CodeType
from typing import Any, Iterator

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
