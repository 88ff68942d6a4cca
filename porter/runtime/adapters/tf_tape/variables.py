"""TensorFlow's variables: the lines that create them, and the ops that write them."""

from __future__ import annotations

import functools
import inspect
import re
import sys
import weakref
from typing import Any, Callable, NamedTuple

from ... import sources
from ...labels import Op
from ...lazy_modules import tf
from ...patching import patch
from ..tensorflow import internals, strategies

# Each of these ops changes the variable whose handle is its first input.
_WRITING = re.compile(r"Assign\w*VariableOp|Resource(Apply|SparseApply|Scatter|StridedSlice)\w+")
_OP_MODULES = re.compile(r"tensorflow(_core)?\.python\.\w+\.(gen_\w+|training_ops)")

# By id, since neither a variable nor its handle can be a key.
_sources: dict[int, sources.Source | None] = {}
_trainable: weakref.WeakValueDictionary[int, Any] = weakref.WeakValueDictionary()


class Write(NamedTuple):
    variable: Any
    op: Op


def follow_creation() -> None:
    """From now on, note the line that creates each variable."""
    # Each assignment returns one of these.
    view = internals.module("ops.resource_variable_ops")._UnreadVariable

    def create(call: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
        variable = call(*args, **kwargs)
        if args[0] is not view and id(variable) not in _sources:
            _sources[id(variable)] = sources.caller()
            weakref.finalize(variable, _sources.pop, id(variable)).atexit = False
            if not hasattr(type(variable), "_should_cast"):  # Keras 2 wraps a variable in that.
                note_handles(variable)
        return variable

    patch(internals.module("ops.variables").VariableMetaclass, "__call__", create)


def source_of(variable: Any) -> sources.Source | None:
    return _sources.get(id(variable))


def copies_of(variable: Any) -> list[Any]:
    """That of each replica in this process, or else the variable itself."""
    is_copied = strategies.copy_of(variable, 0) is not variable
    return list(variable._values) if is_copied else [variable]


def read(variable: Any) -> Any:
    """A graph skips this read unless the value is used, unlike that of `read_value`."""
    return tf.raw_ops.ReadVariableOp(resource=variable.handle, dtype=variable.dtype)


def note_handles(variable: Any) -> None:
    for copy in copies_of(variable):
        handle = vars(copy).get("_handle")
        if handle is not None and copy.trainable:
            _trainable[id(handle)] = variable


def trainable_with(handle: Any) -> Any:
    """The trainable variable to which a handle belongs, or None."""
    return _trainable.get(id(handle))


def follow_writes(around: Callable[[Any, str, Callable[[], Any]], Any]) -> None:
    """Have `around(variable, op type, write)` make each write to a trainable variable."""

    def on_op(kind: str, first: str, op: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
        variable = trainable_with(args[0] if args else kwargs.get(first))
        if variable is None:
            return op(*args, **kwargs)
        return around(variable, kind, functools.partial(op, *args, **kwargs))

    found = [module for name, module in list(sys.modules.items()) if _OP_MODULES.fullmatch(name)]
    if not tf.__version__.startswith("1."):  # There, `raw_ops` calls the others by name.
        found += [face.raw_ops for face in (tf, tf.compat.v1, tf.compat.v2)]
    for module in {id(module): module for module in found}.values():
        # An op is there as `AssignVariableOp`, for `tf.raw_ops`, and as `assign_variable_op`.
        kinds = {name.lower(): name for name in dir(module) if _WRITING.fullmatch(name)}
        for name in dir(module) if kinds else ():
            kind = kinds.get(name.lower().replace("_", ""))
            if kind:
                first = next(iter(inspect.signature(getattr(module, name)).parameters))
                patch(module, name, functools.partial(on_op, kind, first))
