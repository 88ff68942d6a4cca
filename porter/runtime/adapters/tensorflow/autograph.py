"""The user's lines behind the code that AutoGraph generates."""

from __future__ import annotations

from typing import Any, Callable, Iterator, Sequence

from ...adapter import Frame, is_framework
from ...sources import is_runtime
from . import internals

# Each branch and loop body becomes a function.
_BLOCKS = ("if_body", "else_body", "loop_body", "if_true", "if_false")


def converted(function: Callable[..., Any]) -> Any:
    """A function as AutoGraph would run it, had converted code called it."""
    api = internals.module("autograph.impl.api")
    return api.tf_convert(function, api.ag_ctx.control_status_ctx())


def source_lines(stack: Sequence[Frame]) -> Iterator[Frame]:
    calls = (frame for frame, _, _ in stack if frame.f_code.co_name == "converted_call")
    maps = [getattr(call.f_locals.get("converted_f"), "ag_source_map", {}) for call in calls]
    if not maps:
        yield from stack
        return
    in_block = False
    for frame, file, line in stack:
        if is_framework(frame.f_globals.get("__name__")) or is_runtime(file):
            yield frame, file, line
            continue
        origin = next((lines[file, line].loc for lines in maps if (file, line) in lines), None)
        if not origin:
            yield frame, file, line
        elif not in_block:
            yield frame, origin.filename, origin.lineno
        in_block = bool(origin) and frame.f_code.co_name.startswith(_BLOCKS)
