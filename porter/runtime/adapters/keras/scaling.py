"""Loss scales: an optimizer's, and a factor that the script applies and takes out by hand."""

from __future__ import annotations

import math
import weakref
from collections import deque
from typing import Any, Callable, Mapping, NamedTuple

from ...lazy_modules import tf
from . import optimizers
from .op_history import PRODUCTS, OpHistory, tensor_of

_REMEMBERED = 8
_COPIES = ("Identity", "Cast", "CheckNumerics")
# A gradient may pass through these before its scale is taken out.
_PASSES = (*_COPIES, "Select", "SelectV2", "UnsortedSegmentSum")


class ScaleListener:
    """Listens to the methods with which optimizers scale a loss."""

    def __init__(self) -> None:
        self._scaled: deque[tuple[Any, Any, Any]] = deque(maxlen=_REMEMBERED)
        self._gradients: deque[tuple[weakref.ref[Any], Any]] = deque(maxlen=_REMEMBERED)

    def on_scale(self, scale: Callable[..., Any], optimizer: Any, loss: Any) -> Any:
        if callable(loss):
            return lambda: self.on_scale(scale, optimizer, loss())
        scaled = scale(optimizer, loss)
        if scaled is not loss and tf.is_tensor(loss):
            self._scaled.append((scaled, loss, scale(optimizer, tf.ones((), loss.dtype))))
        return scaled

    def split(self, target: Any) -> tuple[Any, Any]:
        """The loss in what is differentiated, and its scale or None."""
        return next((item[1:] for item in self._scaled if item[0] is target), (target, None))

    def note_scaled(self, gradient: Any, scale: Any) -> None:
        self._gradients.append((weakref.ref(_values_of(gradient)), scale))

    def left_in(self, optimizer: Any, gradients: list[Any]) -> dict[str, Any]:
        """Keras 2 leaves the unscaling to the script, which may hand on the tape's own result."""
        if not hasattr(optimizer, "get_unscaled_gradients"):
            return {}
        given = {id(_values_of(gradient)) for gradient in gradients}
        scales = [scale for gradient, scale in self._gradients if id(gradient()) in given]
        return {"gradient_scale": scales[-1]} if scales else {}


class LossFactor(NamedTuple):
    """A loss was multiplied by a number, which is a loss scale if the gradients lose it again."""

    loss: Any
    number: Any
    gradients: list[Any]

    def undoing(self) -> dict[str, Any]:
        """The tensors that `is_undone` needs, if the gradients have met a number by now."""
        pending = list(self.gradients)
        while pending:
            value = pending.pop()
            for op in value.consumers():
                operands = list(op.inputs)
                if op.type in _PASSES:
                    pending += op.outputs
                elif op.type in PRODUCTS:
                    other = operands[operands[0] is value]
                    if other.shape.ndims == 0 and (op.type == "Mul" or operands[0] is value):
                        key = "multiplier" if op.type == "Mul" else "divisor"
                        return {"factor": self.number, key: tensor_of(other)}
        return {}


def factor_of(history: OpHistory, target: Any, gradients: Any, seed: Any) -> LossFactor | None:
    """The factor in `tape.gradient(target, ..., output_gradients=seed)`, if there is one."""
    found = None
    if isinstance(target, tf.Tensor):
        found = _product(history.value_of(target)) if seed is None else (target, seed)
    if found is None or not tf.is_tensor(found[1]) or found[1].shape.ndims != 0:
        return None
    return LossFactor(*found, [history.value_of(_values_of(item)) for item in gradients])


def is_undone(parts: Mapping[str, Any]) -> bool:
    factor = float(parts["factor"])
    undone = factor * float(parts.get("multiplier", 1))
    # A reciprocal may be rounded to float16.
    return factor > 1 and math.isclose(undone, float(parts.get("divisor", 1)), rel_tol=1e-3)


def state_of(optimizer: Any) -> dict[str, Any]:
    """A dynamic `scale`, and its `count` of good steps. Empty for any other optimizer."""
    for wrapper in optimizers.chain(optimizer):
        held = vars(wrapper)
        if "dynamic_growth_steps" in held:
            scale = held.get("dynamic_scale", held.get("initial_scale"))
            return {"scale": scale, "count": held.get("step_counter", 0)}
        held = getattr(held.get("_loss_scale"), "__dict__", {})
        count = held.get("_counter", held.get("_num_good_steps"))
        if count is not None and "_current_loss_scale" in held:
            return {"scale": held["_current_loss_scale"], "count": count}
    return {}


def was_skipped(before: Mapping[str, Any], after: Mapping[str, Any]) -> bool:
    """The count starts anew when the scale grows, and on an overflow."""
    return bool(before and after and not after["count"] and after["scale"] <= before["scale"])


def _values_of(gradient: Any) -> Any:
    return gradient.values if hasattr(gradient, "dense_shape") else gradient


def _product(value: Any) -> tuple[Any, Any] | None:
    op = _maker(value)
    if op is None or op.type != "Mul" or len(op.inputs) != 2:
        return None
    left, right = op.inputs
    for loss, number in ((left, right), (right, left)):
        if _is_given(number) and tensor_of(loss) is not None:
            return tensor_of(loss), tensor_of(number)
    return None


def _is_given(value: Any) -> bool:
    op = _maker(value)
    return op is None or op.type in ("Const", "Placeholder", "ReadVariableOp")


def _maker(value: Any) -> Any:
    while value.op is not None and value.op.type in _COPIES and len(value.op.inputs):
        value = value.op.inputs[0]
    return value.op
