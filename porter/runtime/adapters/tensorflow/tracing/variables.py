"""The variables that a step reads or changes, and their values before it."""

from __future__ import annotations

import functools
import itertools
import weakref
from typing import Any, Callable, Iterable

from ....lazy_modules import tf
from ....patching import patch
from .. import internals
from . import execution

_ATTRIBUTE = "_porter_variable"
_UNNAMED = "unnamed variable"
_living: weakref.WeakValueDictionary[int, Any] = weakref.WeakValueDictionary()
_numbers = itertools.count()


class Variable:
    def __init__(self, name: str, dtype: str, shape: Any) -> None:
        self.name = name
        self.dtype = dtype
        self.shape = static_shape(shape)
        self._scratch: Any = None

    def holding(self, tensor: Any) -> Any:
        """The handle of a copy with this value, on which an op can run without harm."""
        dtype = {"dtype": execution.enum(self.dtype)}
        if self._scratch is None:
            attrs = {**dtype, "shape": None, "shared_name": f"porter_{next(_numbers)}"}
            [self._scratch] = execution.execute("VarHandleOp", [], attrs)
        execution.execute("AssignVariableOp", [self._scratch, tensor], dtype, count=0)
        return self._scratch


class Snapshot:
    """The values of eager variables at one time."""

    def __init__(self) -> None:
        self.values: dict[Variable, Any] = {}
        self.handles: dict[Variable, Any] = {}

    def take_all(self) -> None:
        self.take([variable._handle for variable in list(_living.values())])

    def take(self, tensors: Iterable[Any]) -> list[Variable]:
        """Read those that are handles of variables which it lacks, and give these variables."""
        new = []
        for handle in tensors:
            variable = of_handle(handle)
            if variable and variable not in self.values:
                self.handles[variable] = handle
                # To read one that has no value yet fails in some releases, and not in others.
                if execution.execute("VarIsInitializedOp", [handle], {})[0]:
                    self.values[variable] = execution.read(handle, variable.dtype)
                    new.append(variable)
        return new

    def now(self, variable: Variable) -> Any:
        return execution.read(self.handles[variable], variable.dtype)


def install(on_new: Callable[[Any], None]) -> None:
    """`on_new` gets the handle of each eager variable that is made."""
    base = internals.module("ops.resource_variable_ops").BaseResourceVariable
    patch(base, "__init__", functools.partial(_on_create, on_new))


def of_handle(handle: Any) -> Variable | None:
    """The variable of an eager handle. Iterators and tables have handles too."""
    if not is_eager(handle) or handle.dtype != tf.resource:
        return None
    if not hasattr(handle, _ATTRIBUTE):  # It is being made, or is older than the runtime.
        held: Any = getattr(getattr(handle, "_handle_data", None), "shape_and_type", ())
        if len(held) != 1:
            return None
        dtype, shape = tf.as_dtype(held[0].dtype).name, tf.TensorShape(held[0].shape)
        setattr(handle, _ATTRIBUTE, Variable(_UNNAMED, dtype, shape))
    variable: Variable = getattr(handle, _ATTRIBUTE)
    return variable


def of_op(op: Any) -> Variable:
    """That of a graph for a session."""
    if not hasattr(op, _ATTRIBUTE):
        dtype, shape = op.get_attr("dtype").base_dtype.name, tf.TensorShape(op.get_attr("shape"))
        setattr(op, _ATTRIBUTE, Variable(op.name, dtype, shape))
    variable: Variable = getattr(op, _ATTRIBUTE)
    return variable


def is_eager(tensor: Any) -> bool:
    return isinstance(tensor, internals.module("framework.ops").EagerTensor)


def static_shape(shape: Any) -> tuple[int | None, ...] | None:
    return None if shape.ndims is None else tuple(shape.as_list())


def _on_create(
    on_new: Callable[[Any], None],
    initialize: Callable[..., None],
    variable: Any,
    *args: Any,
    **kwargs: Any,
) -> None:
    initialize(variable, *args, **kwargs)
    handle = vars(variable).get("_handle")
    if not is_eager(handle):
        return
    if not hasattr(handle, _ATTRIBUTE):
        setattr(handle, _ATTRIBUTE, Variable(_UNNAMED, variable.dtype.name, variable.shape))
    known = getattr(handle, _ATTRIBUTE)
    if known.name is _UNNAMED:  # Each assignment gives another object with the same handle.
        known.name = str(variable.name).partition(":")[0]
        _living[id(variable)] = variable
        on_new(handle)
