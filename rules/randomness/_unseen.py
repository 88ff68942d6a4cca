"""Models that are made, and code that runs, where porter cannot see."""

from __future__ import annotations

import re
import sys
from collections.abc import Iterator
from typing import NamedTuple

from porter import tables
from porter.analysis import names
from porter.analysis.dataflow import ancestors
from porter.analysis.program import Program
from porter.analysis.trace import Call, Callback
from porter.analysis.values import Instance, Member, Symbol, Value
from porter.frameworks.tensorflow.training import fetches, updates
from porter.rules.randomness._switches import is_off

_VARIABLES = (
    "tensorflow.{Variable,RefVariable,contrib.eager.Variable} keras.{Variable,backend.variable}"
)
_SAVED_MODELS = "keras.{models,saving}.load_model keras.applications.*"
_SAVED_GRAPHS = "tensorflow.train.import_meta_graph"
_WITHOUT_RANDOMNESS = "tensorflow.estimator.{Linear,Baseline,BoostedTrees}*"
_SIGNS = {
    "python": r"(?<![\w.])random\.[a-z]\w*\(|from random import",
    "numpy": r"\b(np|numpy)\.random\b|from numpy import random",
}


class Unseen(NamedTuple):
    training: Call
    kind: str
    draws: str
    moment: Call


def find_unseen(program: Program, layers: list[Call]) -> Iterator[Unseen]:
    """`layers` are the calls that are known to make weights, at random or not."""
    makers = [c for c in (*layers, *program.calls(_VARIABLES)) if _is_trainable(c)]
    visits: dict[object, list[Call]] = {}
    for call, style in program.training:
        if style == "estimator":
            yield from _estimator(call, makers)
        elif style == "keras":
            yield from _keras(call, call.receiver, makers)
        elif style == "tape":
            visits.setdefault(call.node, []).append(call)
        elif style in ("session", "slim") and not makers and not program.calls(_SAVED_GRAPHS):
            yield Unseen(call, "initializer", "tensorflow", _first_in_graph(program, call))
    for each in visits.values():
        yield from _tape(each, makers)


def find_chosen_by_name(program: Program) -> Iterator[tuple[Call, tuple[str, ...]]]:
    """The calls that choose code by a name that is not known, and what that code may draw from.

    `eval` can only name what is imported already. Nothing is known of a module that is not.
    """
    last = program.training[-1].call.index
    imports = [call for call in program.calls("importlib.import_module") if call.index < last]
    yield from ((call, tuple(_SIGNS)) for call in imports)
    called = {call.receiver for call in program.calls("*.__call__") if call.index < last}
    for call in filter(called.__contains__, program.calls("builtins.eval")):
        texts = [script.text for script in program.scripts]
        draws = [name for name, sign in _SIGNS.items() if any(re.search(sign, t) for t in texts)]
        yield call, tuple(draws)


def _is_trainable(call: Call) -> bool:
    trainable = call.kwargs.get("trainable")
    return trainable is None or not is_off(trainable)


def _estimator(train: Call, makers: list[Call]) -> Iterator[Unseen]:
    is_seen = any(scope.by is train for call in makers for scope in call.within(Callback))
    given = [option for value in train.inputs for option in value.options]
    estimators = [value for value in given if value.type == "tensorflow.estimator.Estimator"]
    is_plain = bool(estimators) and all(_is(e, _WITHOUT_RANDOMNESS) for e in estimators)
    if not is_seen and not is_plain:
        yield Unseen(train, "initializer", "tensorflow", train)


def _keras(train: Call, model: Value | None, makers: list[Call]) -> Iterator[Unseen]:
    for option in model.options if model else ():
        maker = option.base if isinstance(option, Instance) else option
        moment = maker if isinstance(maker, Call) else train
        if _is(maker, _SAVED_MODELS):
            yield Unseen(train, "dropout", "keras", moment)
        elif foreign := _foreign_maker(maker):
            yield Unseen(train, "initializer", "keras", foreign)
        elif not makers:
            saved = [v for v in ancestors([option]) if _is(v, _SAVED_MODELS)]
            yield Unseen(train, "dropout" if saved else "initializer", "keras", moment)


def _tape(visits: list[Call], makers: list[Call]) -> Iterator[Unseen]:
    update, weights = visits[0], ("trainable_variables", "trainable_weights")
    models = [v.owner for v in ancestors(visits) if isinstance(v, Member) and v.name in weights]
    for model in dict.fromkeys(models):
        yield from _keras(update, model, makers)
    if not models and not makers:
        yield Unseen(update, "initializer", "keras tensorflow", update)


def _first_in_graph(program: Program, run: Call) -> Call:
    """The first call of an unknown package on a tensor, or else the making of the update."""
    built = [v for v in ancestors([fetches(run) or run]) if isinstance(v, Call)]
    foreign = [c for c in built if _is_foreign(c) and any(_is(v, "tensorflow.*") for v in c.inputs)]
    return min(foreign or updates(program) or [run], key=lambda call: call.index)


def _foreign_maker(value: Value | None) -> Call | None:
    """The call of an unknown package that gave `value`, or the object that it was taken from."""
    while isinstance(value, Member | Call):
        if isinstance(value, Call) and _is_foreign(value):
            return value
        value = value.owner if isinstance(value, Member) else value.receiver
    return None


def _is_foreign(call: Call) -> bool:
    package = call.api.partition(".")[0]
    is_known = package in names.never_local() or package in sys.stdlib_module_names
    return isinstance(call.callee, Symbol) and not is_known and package != "slim"


def _is(value: Value | None, apis: str) -> bool:
    return isinstance(value, Call) and value.api in tables.api_set(apis)
