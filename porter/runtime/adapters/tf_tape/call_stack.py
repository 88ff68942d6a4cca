"""What the Python stack tells about a step: who runs it, and on which data."""

from __future__ import annotations

import dis
import functools
import inspect
import itertools
from types import CodeType
from typing import Any, Iterator

from ...sources import frames, is_library

# Keras's loops have a hook of their own, and an export must not carry any of this with it.
_NOT_A_TAPE_LOOP = {"fit", "train_on_batch", "save_and_return_nodes", "_build_meta_graph"}
_AUTOGRAPH_BRANCHES = ("if_body", "else_body")


def is_in_tape_loop() -> bool:
    return not any(
        frame.f_code.co_name in _NOT_A_TAPE_LOOP and is_library(frame.f_globals.get("__name__"))
        for frame in frames()
    )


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
