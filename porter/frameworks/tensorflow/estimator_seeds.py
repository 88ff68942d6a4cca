"""An Estimator builds graphs of its own, and seeds them from its config alone."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from typing import Literal, NamedTuple

from porter.analysis.api_tables import is_call, labels, listed
from porter.analysis.trace import Call, parameter
from porter.analysis.values import Value, as_base, is_none
from porter.frameworks.tensorflow.estimators import ESTIMATOR, unwrapped
from porter.lint.editing import at
from porter.rewrite.edits import Code, Edit, Replace, SetArgument
from porter.seeding.expressions import within

_NEW_CONFIG = "${tensorflow.compat.v1.estimator.RunConfig}(tf_random_seed=%s)"


class SeedArgument(NamedTuple):
    """An argument of `call` on which an Estimator's seed depends.

    It `holds` the seed itself, no config, a config or None, or a config that cannot be seen into.
    """

    call: Call
    spec: str
    holds: Literal["seed", "nothing", "config-or-none", "unknown"]

    @property
    def seed(self) -> Value | None:
        value = self.call.argument(self.spec) if self.holds == "seed" else None
        return None if value is None or is_none(value) else value


def seed_arguments(run: Call) -> list[SeedArgument]:
    """Where the seed of the Estimator that `run` runs comes from, on each path."""
    found: list[SeedArgument] = []
    for option in unwrapped(run.receiver or run.argument("estimator", 0)):
        if isinstance(option, Call) and option.type == ESTIMATOR:
            found += _follow(option, labels("estimator-configs").get(option.api) or "config")
        elif not is_none(option):
            found.append(SeedArgument(run, "", "unknown"))
    return found


def pass_seed(argument: SeedArgument, seed: Code) -> Edit | None:
    """The edit that gets `seed` to the Estimator through `argument`."""
    call, (keyword, position) = argument.call, parameter(argument.spec)
    node = call.argument_node(keyword, position)
    is_absent = not call.is_open and call.argument(keyword, position) is None
    if argument.holds == "seed":
        return SetArgument(at(call), keyword, seed, position) if node or is_absent else None
    if argument.holds == "unknown":
        replaced = within("${it}.replace(tf_random_seed=%s)", seed)
        return Replace(at(call, node), replaced) if node else None
    if call.api in listed("own-configs"):
        return None
    if argument.holds == "nothing" and (is_absent or isinstance(node, ast.Constant)):
        return SetArgument(at(call), keyword, within(_NEW_CONFIG, seed), position)
    return Replace(at(call, node), within("${it} or " + _NEW_CONFIG, seed)) if node else None


def _follow(call: Call, spec: str) -> Iterator[SeedArgument]:
    config = call.argument(spec)
    if config is None or is_none(config):
        yield SeedArgument(call, spec, "unknown" if config is None and call.is_open else "nothing")
    else:
        yield from _configs(config, SeedArgument(call, spec, "unknown"))


def _configs(config: Value | None, holder: SeedArgument) -> Iterator[SeedArgument]:
    for option in map(as_base, config.options if config else ()):
        if is_none(option):
            yield holder._replace(holds="config-or-none")
        elif isinstance(option, Call) and (spec := labels("config-wrappers").get(option.api)):
            yield from _follow(option, spec)
        elif isinstance(option, Call) and (spec := labels("config-seeds").get(option.api)):
            argument = SeedArgument(option, spec, "seed")
            is_inherited = option.receiver and not argument.seed
            yield from _configs(option.receiver, holder) if is_inherited else [argument]
        elif is_call(option, "*.replace") and "tf_random_seed" in option.kwargs:
            yield SeedArgument(option, "tf_random_seed", "seed")
        else:
            yield holder
