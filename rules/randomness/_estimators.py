"""An Estimator builds graphs of its own, and seeds them from its config alone."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from functools import cache
from typing import Literal, NamedTuple

from porter import tables
from porter.analysis.trace import Call
from porter.analysis.values import Const, Instance, Value
from porter.lint.editing import at
from porter.rewrite.edits import Code, Edit, Replace, SetArgument
from porter.rules.randomness._choice import within
from porter.rules.randomness._tables import parameter, table

_NEW_CONFIG = "${tensorflow.compat.v1.estimator.RunConfig}(tf_random_seed=%s)"


class Slot(NamedTuple):
    """An argument of `call` on which an Estimator's seed depends.

    It `holds` the seed itself, no config, a config or None, or a config that cannot be seen into.
    """

    call: Call
    spec: str
    holds: Literal["seed", "nothing", "config-or-none", "unknown"]

    @property
    def seed(self) -> Value | None:
        value = self.call.argument(*parameter(self.spec)) if self.holds == "seed" else None
        return None if value is None or _is_none(value) else value


def slots(run: Call) -> list[Slot]:
    """Where the seed of the Estimator that `run` runs comes from, on each path."""
    return list(_slots_of(run.receiver or run.argument("estimator", 0), run))


def seed_spec(config: Call) -> str:
    return _specs("seed").get(config.api) or "tf_random_seed"


def _slots_of(estimator: Value | None, run: Call) -> Iterator[Slot]:
    for option in _objects(estimator):
        if isinstance(option, Call) and option.name == "add_metrics":
            yield from _slots_of(option.argument("estimator", 0), run)
        elif isinstance(option, Call) and option.type == "tensorflow.estimator.Estimator":
            yield from _follow(option, _specs("config").get(option.api) or "config")
        elif not _is_none(option):
            yield Slot(run, "", "unknown")


def fill(slot: Slot, seed: Code) -> Edit | None:
    """The edit that gets `seed` to the Estimator through `slot`."""
    call, (keyword, position) = slot.call, parameter(slot.spec)
    node = call.argument_node(keyword, position)
    is_absent = not call.is_open and call.argument(keyword, position) is None
    if slot.holds == "seed":
        return SetArgument(at(call), keyword, seed, position) if node or is_absent else None
    if slot.holds == "unknown":
        replaced = within("${it}.replace(tf_random_seed=%s)", seed)
        return Replace(at(call, node), replaced) if node else None
    if call.api in tables.api_set(table("estimators")["own-config"]):
        return None
    if slot.holds == "nothing" and (is_absent or isinstance(node, ast.Constant)):
        return SetArgument(at(call), keyword, within(_NEW_CONFIG, seed), position)
    return Replace(at(call, node), within("${it} or " + _NEW_CONFIG, seed)) if node else None


def _follow(call: Call, spec: str) -> Iterator[Slot]:
    config = call.argument(*parameter(spec))
    if config is None or _is_none(config):
        yield Slot(call, spec, "unknown" if config is None and call.is_open else "nothing")
    else:
        yield from _configs(config, Slot(call, spec, "unknown"))


def _configs(config: Value | None, holder: Slot) -> Iterator[Slot]:
    for option in _objects(config):
        if _is_none(option):
            yield holder._replace(holds="config-or-none")
        elif isinstance(option, Call) and (spec := _specs("wrappers").get(option.api)):
            yield from _follow(option, spec)
        elif isinstance(option, Call) and (spec := _specs("seed").get(option.api)):
            slot = Slot(option, spec, "seed")
            yield from (
                _configs(option.receiver, holder) if option.receiver and not slot.seed else [slot]
            )
        elif (
            isinstance(option, Call)
            and option.name == "replace"
            and "tf_random_seed" in option.kwargs
        ):
            yield Slot(option, "tf_random_seed", "seed")
        else:
            yield holder


def _objects(value: Value | None) -> list[Value]:
    options = value.options if value else ()
    return [
        (option.base or option) if isinstance(option, Instance) else option for option in options
    ]


def _is_none(value: Value) -> bool:
    return type(value) is Const and value.default is None


@cache
def _specs(section: str) -> tables.Table[str]:
    return tables.labelled(table("estimators")[section])
