"""An optimizer's settings, as it used them for each weight in one step."""

from __future__ import annotations

import functools
import inspect
from contextlib import suppress
from typing import Any, Callable, Dict, Iterator, Mapping, NamedTuple

import mindspore as ms
from mindspore import Tensor, nn

from ...labels import Op
from ...sources import source_of
from . import cells, values

_NUMBERS = {
    "eps": "epsilon",
    "epsilon": "epsilon",
    "beta1": "beta_1",
    "beta2": "beta_2",
    "momentum": "momentum",
    "dampening": "dampening",
    "rho": "rho",
    "decay": "rho",
}
_SWITCHES = ("nesterov", "use_nesterov", "amsgrad", "use_amsgrad", "centered", "maximize")

Settings = Dict[str, Any]


class OptimizerState(NamedTuple):
    """What changes in an optimizer from step to step."""

    count: int  # type: ignore[assignment]
    """Its own count of updates, or 0 if it keeps none."""
    rates: Mapping[int, float | None]
    """The learning rates that it holds in parameters, by their `id`."""


def state_of(optimizer: Any) -> OptimizerState:
    inner = innermost(optimizer)
    held = {id(rate): rate for _, rate in _rates(inner) if isinstance(rate, Tensor)}
    rates = {key: values.number(rate) for key, rate in held.items()}
    return OptimizerState(count_of(optimizer), rates)


def count_of(optimizer: Any) -> int:
    return int(values.number(getattr(optimizer, "global_step", None)) or 0)


def updates(optimizer: Any, before: OptimizerState, earlier: int) -> Iterator[tuple[int, Op]]:
    """By the `id` of each weight, after a call in which it had made `earlier` other updates."""
    inner, now = innermost(optimizer), state_of(optimizer)
    # A rate that changed during the call may have done so before the update or after it.
    known = {
        key: rate if before.rates.get(key) == rate else None for key, rate in now.rates.items()
    }
    counts_steps = now.count > before.count + earlier
    settings = dict(_settings(optimizer, inner))
    for weight, rate in _rates(inner):
        if id(rate) not in known:
            known[id(rate)] = (
                values.number(rate)
                if not callable(rate)
                else _scheduled(rate, before.count + earlier if counts_steps else None)
            )
        attributes = {"learning_rate": known[id(rate)], **settings.get(id(weight), {})}
        yield id(weight), Op(type(inner).__name__, source_of(inner), attributes)


def loss_scale(optimizer: Any) -> float:
    """What it divides the gradients by. Some take a `loss_scale`, and never use it."""
    if getattr(optimizer, "need_scale", False) and _unscales(type(optimizer).__mro__):
        return float(optimizer.loss_scale)
    inner = _wrapped(optimizer)
    return 1.0 if inner is None else loss_scale(inner)


@functools.lru_cache(maxsize=None)
def _unscales(classes: tuple[type, ...]) -> bool:
    names = {name for kind in classes for name in _names_used_by(kind)}
    return bool(names & {"scale_grad", "reciprocal_scale"})


def _names_used_by(kind: type) -> Iterator[str]:
    if kind is not nn.Optimizer:
        for method in filter(inspect.isfunction, vars(kind).values()):
            yield from inspect.unwrap(method).__code__.co_names


def _wrapped(optimizer: Any) -> Any:
    return next(filter(cells.is_optimizer, optimizer.cells()), None)


def innermost(optimizer: Any) -> Any:
    inner = _wrapped(optimizer)
    return optimizer if inner is None else innermost(inner)


def _rates(optimizer: Any) -> list[tuple[Any, Any]]:
    """Each weight, with the number, parameter or schedule that is its learning rate."""
    if not isinstance(optimizer, nn.Optimizer):
        groups = optimizer.param_groups
        return [(weight, group.get("lr")) for group in groups for weight in group["params"]]
    # With `relative_step`, AdaFactor works out a rate of its own.
    is_relative = getattr(optimizer, "relative_step", False)
    rate = None if is_relative else getattr(optimizer, "learning_rate", None)
    if getattr(optimizer, "is_group_lr", False) and rate is not None:
        return list(zip(optimizer.parameters, rate))
    return [(weight, rate) for weight in optimizer.parameters]


def _scheduled(schedule: Callable[..., Any], count: int | None) -> float | None:
    """A script's schedule with parameters may keep a state, which a second call would advance."""
    is_builtin = type(schedule).__module__.startswith("mindspore.")
    if count is not None and isinstance(schedule, nn.Cell):
        with suppress(Exception):  # It may be the script's own code, written for a graph.
            if is_builtin or not list(schedule.get_parameters()):
                return values.number(schedule.construct(Tensor([count], ms.int32)))
    return None


def _settings(optimizer: Any, inner: Any) -> Iterator[tuple[int, Settings]]:
    if isinstance(inner, nn.Optimizer):
        shared = _renamed(lambda name: getattr(inner, name, None))
        for weight, decay in zip(optimizer.parameters, _decays(optimizer)):
            yield id(weight), {**shared, "weight_decay": decay}
        return
    for group in inner.param_groups:
        shared = _renamed(group.get)
        shared.update(zip(("beta_1", "beta_2"), map(values.number, group.get("betas", ()))))
        shared.update(weight_decay=values.number(group.get("weight_decay")))
        yield from ((id(weight), shared) for weight in group["params"])


def _renamed(get: Callable[[str], Any]) -> Settings:
    found = [(key, values.number(get(name))) for name, key in _NUMBERS.items()]
    found += [(name.replace("use_", ""), get(name)) for name in _SWITCHES]
    return {key: value for key, value in found if value is not None}


def _decays(optimizer: Any) -> Iterator[float | None]:
    """MindSpore holds them in float32, multiplied by the loss scale."""
    held = getattr(optimizer, "weight_decay", None)
    for index, applies in enumerate(getattr(optimizer, "decay_flags", ())):
        decay = values.number(held[index] if isinstance(held, tuple) else held) if applies else 0.0
        yield decay and float(f"{decay / optimizer.loss_scale:.6g}")
    yield from [None] * len(optimizer.parameters)
