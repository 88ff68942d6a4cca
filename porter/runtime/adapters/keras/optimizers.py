"""What an optimizer is, and with which settings it updates, on every version."""

from __future__ import annotations

import functools
import inspect
import numbers
import weakref
from contextlib import contextmanager
from typing import Any, Callable, Iterator, Mapping

from ...lazy_modules import np, tf
from ...patching import replaced, wrap
from ...sources import Source, source_of
from .versions import is_keras, modules

_NUMBERS = (
    *("learning_rate", "epsilon", "beta_1", "beta_2", "momentum", "rho", "weight_decay"),
    *("clipnorm", "clipvalue", "global_clipnorm", "initial_accumulator_value"),
)
_FLAGS = ("nesterov", "amsgrad", "centered")
_SPELLINGS = {
    "lr": "learning_rate",
    "beta1": "beta_1",
    "beta2": "beta_2",
    "use_nesterov": "nesterov",
}
_WRAPPED = ("inner_optimizer", "_optimizer", "optimizer", "_opt")

#: The base classes of optimizers, with the modules that may hold them.
BASES = {
    "Optimizer": [
        *modules("optimizers", "optimizer_v1", "optimizers.optimizer_v1"),
        *modules("optimizers.optimizer", "optimizers.optimizer_experimental.optimizer"),
        "tensorflow.python.training.optimizer",
    ],
    "OptimizerV2": modules(
        "optimizer_v2.optimizer_v2",
        "optimizers.optimizer_v2.optimizer_v2",
        "optimizers.legacy.optimizer_v2",
    ),
}

#: The wrappers that scale a loss in Keras 2. They do not call the constructor of a base class.
SCALERS = ("LossScaleOptimizer", "LossScaleOptimizerV3")
SCALER_MODULES = modules("mixed_precision.loss_scale_optimizer")

#: The classes of the optimizers that were made since `start()`, and those that scale a loss.
kinds: weakref.WeakSet[type] = weakref.WeakSet()


def is_optimizer(item: object) -> bool:
    return hasattr(type(item), "apply_gradients") or hasattr(type(item), "get_updates")


def is_library(kind: type) -> bool:
    """A method of the script's own is left to AutoGraph."""
    return is_keras(kind) or kind.__module__.startswith("tensorflow.")


def chain(optimizer: Any) -> list[Any]:
    """An optimizer and those that it wraps, the one that does the work last."""
    inner = next(filter(is_optimizer, map(vars(optimizer).get, _WRAPPED)), optimizer)
    return [optimizer] if inner is optimizer else [optimizer, *chain(inner)]


def line_of(optimizer: Any) -> Source | None:
    return next(filter(None, map(source_of, reversed(chain(optimizer)))), None)


def settings_of(optimizer: Any) -> dict[str, Any]:
    """The numbers, variables and schedules that it updates with."""
    inner = chain(optimizer)[-1]
    held = _held_by(inner)
    found = {key: held[key] for key in _NUMBERS if held.get(key) is not None}
    if type(inner).__name__ == "RMSPropOptimizer":
        found["rho"] = held["decay"]
    if any(kind.__name__ == "DecoupledWeightDecayExtension" for kind in type(inner).__mro__):
        found.pop("weight_decay", None)  # Unlike Keras's, it ignores the learning rate.
    if held.get("initial_decay") and type(inner).__name__ != "Nadam":
        found["decay"] = held["initial_decay"]
        if "hyper" not in held:  # It may read its step count before or after the increment.
            found.pop("learning_rate", None)
    return found


def attributes_of(optimizer: Any, values: Mapping[str, Any]) -> dict[str, Any]:
    """Its attributes, given the values of its settings and of its `iterations` before the step."""
    found = {key: float(np.float32(value)) for key, value in values.items()}
    iterations = found.pop("iterations", 0)
    if "decay" in found and "learning_rate" in found:
        found["learning_rate"] /= 1 + found.pop("decay") * iterations
    held = _held_by(chain(optimizer)[-1])
    return {**found, **{key: held[key] for key in _FLAGS if isinstance(held.get(key), bool)}}


def iterations_of(optimizer: Any) -> Any:
    """The variable, which is not to be created by asking for it."""
    return _held_by(chain(optimizer)[-1]).get("iterations")


@contextmanager
def scheduled_rates(optimizer: Any) -> Iterator[list[Any]]:
    """Collect what its schedule returns. One of the script's own may not be called once more."""
    rates = []
    schedule = settings_of(optimizer).get("learning_rate")

    def note(call: Callable[..., Any], called: Any, *args: Any, **kwargs: Any) -> Any:
        rate = call(called, *args, **kwargs)
        if called is schedule:
            rates.append(rate)
        return rate

    method = inspect.getattr_static(type(schedule), "__call__", None)
    if callable(schedule) and inspect.isfunction(method):
        with replaced(type(schedule), "__call__", wrap(method, note)):
            yield rates
    else:
        yield rates


def run_update(optimizer: Any, update: Callable[[], Any]) -> tuple[Any, dict[str, Any]]:
    """Run or trace an update. Gives its result, and the values for `attributes_of` as tensors."""
    before = settings_of(optimizer)
    schedule, counter = before.get("learning_rate"), iterations_of(optimizer)
    values = {}
    if "decay" in before or callable(schedule):
        values["iterations"] = read(0 if counter is None else counter)
    if isinstance(schedule, functools.partial) and is_keras(getattr(schedule, "func", None)):
        values["learning_rate"] = read(schedule())  # as `train.exponential_decay` gives
    with scheduled_rates(optimizer) as rates:
        result = update()
    graph = None if tf.executing_eagerly() else tf.compat.v1.get_default_graph()
    rates = [rate for rate in rates if graph is None or getattr(rate, "graph", graph) is graph]
    if not rates and callable(schedule) and is_keras(type(schedule)):  # It ran in a branch.
        rates = [schedule(values["iterations"])]
    settings = settings_of(optimizer)
    settings.update(("learning_rate", rate) for rate in rates)
    values.update((key, read(item)) for key, item in settings.items() if is_number(item))
    if "learning_rate" not in values:
        values.pop("decay", None)
    return result, values


def is_number(item: Any) -> bool:
    """Whether a setting is a number, or a variable or tensor that holds one."""
    if isinstance(item, numbers.Real):
        return not isinstance(item, bool)
    return not callable(item) and hasattr(item, "dtype") and getattr(item, "shape", None) == ()


def read(number: Any) -> Any:
    """A number's present value, as a tensor."""
    if isinstance(number, numbers.Real):
        return tf.constant(float(number))
    return tf.cast(tf.convert_to_tensor(number), tf.float32)


def _held_by(optimizer: Any) -> dict[str, Any]:
    held = {key.lstrip("_"): value for key, value in vars(optimizer).items()}
    held.update(held.get("hyper", {}))
    return {_SPELLINGS.get(key, key): value for key, value in held.items()}
