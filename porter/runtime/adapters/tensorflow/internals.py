"""The insides of TensorFlow that its versions keep in different places."""

from __future__ import annotations

import functools
import importlib
import re
import sys
from contextlib import suppress
from types import FrameType
from typing import Any

from ...adapter import is_framework

_INITIALIZERS = re.compile(r"\.(initializers|init_ops)")


def module(*names: str) -> Any:
    """The first of these modules of `tensorflow.python` that this version has."""
    for name in names[:-1]:
        with suppress(ImportError):
            return importlib.import_module(f"tensorflow.python.{name}")
    return importlib.import_module(f"tensorflow.python.{names[-1]}")


def session_class() -> Any:
    return module("client.session").BaseSession


def function_class() -> Any:
    return module("eager.polymorphic_function.concrete_function", "eager.function").ConcreteFunction


def is_under_tape() -> bool:
    return bool(_tapes().could_possibly_record())


@functools.lru_cache(maxsize=None)
def _tapes() -> Any:
    return module("eager.record", "eager.tape")


def set_attributes(op: Any, **values: int | str) -> None:
    kind = importlib.import_module("tensorflow.core.framework.attr_value_pb2").AttrValue
    for name, value in values.items():
        op._set_attr(name, kind(s=value.encode()) if isinstance(value, str) else kind(i=value))


def is_initializing() -> bool:
    """Whether an initializer, or the constructor of a variable, is running."""
    frame: FrameType | None = sys._getframe()
    while frame:
        name = str(frame.f_globals.get("__name__"))
        if is_framework(name) and (
            _INITIALIZERS.search(name) or frame.f_code.co_name == "_init_from_args"
        ):
            return True
        frame = frame.f_back
    return False
