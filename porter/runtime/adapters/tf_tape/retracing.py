"""Traces a `tf.function` anew if it ran before its optimizer was hooked."""

from __future__ import annotations

import weakref
from typing import Any, Callable

from ...lazy_modules import tf
from ...patching import patch
from ...sources import is_library
from ..tensorflow import internals
from . import call_stack, threads
from .channel import known_trace, unused_gradients


class Retracer:
    def __init__(self) -> None:
        self._checked: weakref.WeakSet[Any] = weakref.WeakSet()
        self._clones: weakref.WeakKeyDictionary[Any, Any] = weakref.WeakKeyDictionary()
        patch(internals.module("eager.def_function").Function, "__call__", self._on_call)

    def check_again(self) -> None:
        """Another optimizer has been hooked."""
        self._checked.clear()

    def _on_call(self, call: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
        function, *arguments = args
        if function not in self._checked and _may_train(function):
            self._checked.add(function)
            if function._created_variables is not None:  # It has been traced.
                self._check(function, arguments, kwargs)
        return call(self._clones.get(function, function), *arguments, **kwargs)

    def _check(self, function: Any, args: list[Any], kwargs: dict[str, Any]) -> None:
        def trace_of(traced: Any) -> Any:
            return known_trace(traced.get_concrete_function(*args, **kwargs).graph)

        trace = trace_of(self._clones.get(function, function))
        if trace is None or unused_gradients([event for event, _ in trace.events]):
            clone = _clone(function)
            if trace_of(clone).events:  # Otherwise its random ops can go on undisturbed.
                self._clones[function] = clone


def _clone(function: Any) -> Any:
    if hasattr(function, "_clone"):
        return function._clone(function.python_function)
    return tf.function(function.python_function, function.input_signature, function._autograph)


def _may_train(function: Any) -> bool:
    """Whether it is the script that made this `tf.function`, if only of a Keras model's `call`."""
    body = function.python_function
    is_model = hasattr(getattr(body, "__self__", body), "train_on_batch")
    is_method = is_model and getattr(body, "__name__", "call") in ("call", "__call__", "train_step")
    is_own = is_method or not is_library(getattr(body, "__module__", None))
    return is_own and not threads.is_updating() and call_stack.is_in_tape_loop()
