"""The parts of TensorFlow that its releases keep in different places. See `private_names`."""

from __future__ import annotations

import functools
import importlib
from contextlib import contextmanager, suppress
from typing import Any, Callable, Iterator, NamedTuple

from ...lazy_modules import tf
from ...patching import patch
from ...releases import Release


class SessionRun(NamedTuple):
    """The arguments of `_do_run`. Every kind of session ends up there, with them flattened."""

    session: Any
    handle: Any
    """None, except in a partial run."""
    targets: list[Any]
    fetches: list[Any]
    feeds: Any
    options: Any
    metadata: Any


@functools.lru_cache(maxsize=None)
def module(*names: str) -> Any:
    """The first of these modules of `tensorflow.python` that this release has."""
    for name in names[:-1]:
        with suppress(ImportError):
            return importlib.import_module(f"tensorflow.python.{name}")
    return importlib.import_module(f"tensorflow.python.{names[-1]}")


def release() -> Release:
    """This also works while TensorFlow 1.15 imports its Estimator, and has no `__version__` yet."""
    version = getattr(tf, "__version__", None)
    return Release("TensorFlow", version or module("framework.versions").VERSION)


def session_class() -> Any:
    return module("client.session").BaseSession


def patch_runs(around: Callable[[Callable[..., Any], SessionRun], Any]) -> None:
    patch(session_class(), "_do_run", lambda run, *args: around(run, SessionRun(*args)))


def function_class() -> Any:
    return module("eager.polymorphic_function.concrete_function", "eager.function").ConcreteFunction


def is_eager_mode() -> bool:
    """Whether the script runs without a session, even if a function is being traced now."""
    return bool(module("framework.ops").executing_eagerly_outside_functions())


def is_compiled_by_xla(graph: Any) -> bool:
    return bool(module("ops.control_flow_util").GraphOrParentsInXlaContext(graph))


def is_under_tape() -> bool:
    return bool(module("eager.record", "eager.tape").could_possibly_record())


@contextmanager
def op_callback(callback: Callable[..., None]) -> Iterator[None]:
    """Have each op that this thread runs or builds reported, with its inputs and results."""
    callbacks = module("framework.op_callbacks")
    if not hasattr(callbacks, "add_op_callback"):
        callbacks.op_callback(callback).__enter__()
        stacks = (
            callbacks._state.callback_stack,
            module("eager.context").context().post_execution_callbacks,
        )
        try:
            yield
        finally:  # TensorFlow 1 would remove the latest one, which may be another.
            for stack in stacks:
                stack[:] = [it for it in stack if it is not callback]
        return
    callbacks.add_op_callback(callback)
    try:
        yield
    finally:
        callbacks.remove_op_callback(callback)


def set_attributes(op: Any, **values: int | str) -> None:
    kind = tf.compat.v1.AttrValue
    for name, value in values.items():
        op._set_attr(name, kind(s=value.encode()) if isinstance(value, str) else kind(i=value))
