"""Models that are made where porter cannot see, and so may be random."""

from __future__ import annotations

import sys
from collections.abc import Iterator

from porter.analysis.api_tables import is_call, listed
from porter.analysis.dataflow import ancestors
from porter.analysis.program import Program
from porter.analysis.randomness.sources import RandomSource, is_off
from porter.analysis.trace import Call, visits_by_node
from porter.analysis.values import Member, Symbol, Value, as_base
from porter.frameworks.tensorflow.estimators import ESTIMATOR
from porter.frameworks.tensorflow.training import fetches, updates

_VARIABLES = (
    "tensorflow.{Variable,RefVariable,contrib.eager.Variable} keras.{Variable,backend.variable}"
)
_SAVED_MODELS = "keras.{models,saving}.load_model keras.applications.*"
_SAVED_GRAPHS = "tensorflow.train.import_meta_graph"
_WITHOUT_RANDOMNESS = "tensorflow.estimator.{Linear,Baseline,BoostedTrees}*"


def find_opaque_models(program: Program, layers: list[Call]) -> Iterator[RandomSource]:
    """`layers` are the calls that are known to make weights, at random or not."""
    makers = [c for c in (*layers, *program.calls(_VARIABLES)) if _is_trainable(c)]
    for call, style in program.training:
        if style == "estimator":
            yield from _estimator(call, makers)
        elif style == "keras":
            yield from _keras(call, call.receiver, makers)
        elif style in ("session", "slim") and not makers and not program.calls(_SAVED_GRAPHS):
            yield _opaque(call, "initializer", "tensorflow", _first_in_graph(program, call))
    for visits in visits_by_node(program.training_in("tape")):
        yield from _tape(visits, makers)


def _opaque(train: Call, kind: str, draws: str, moment: Call) -> RandomSource:
    return RandomSource(train, kind, tuple(draws.split()), moment, is_implicit=True, is_unseen=True)


def _is_trainable(call: Call) -> bool:
    trainable = call.kwargs.get("trainable")
    return trainable is None or not is_off(trainable)


def _estimator(train: Call, makers: list[Call]) -> Iterator[RandomSource]:
    is_seen = any(call.is_called_back_by(train) for call in makers)
    given = [option for value in train.inputs for option in value.options]
    estimators = [value for value in given if value.type == ESTIMATOR]
    is_plain = bool(estimators) and all(is_call(e, _WITHOUT_RANDOMNESS) for e in estimators)
    if not is_seen and not is_plain:
        yield _opaque(train, "initializer", "tensorflow", train)


def _keras(train: Call, model: Value | None, makers: list[Call]) -> Iterator[RandomSource]:
    for option in model.options if model else ():
        maker = as_base(option)
        moment = maker if isinstance(maker, Call) else train
        if is_call(maker, _SAVED_MODELS):
            yield _opaque(train, "dropout", "keras", moment)
        elif foreign := _foreign_maker(maker):
            yield _opaque(train, "initializer", "keras", foreign)
        elif not makers:
            saved = [v for v in ancestors([option]) if is_call(v, _SAVED_MODELS)]
            yield _opaque(train, "dropout" if saved else "initializer", "keras", moment)


def _tape(visits: list[Call], makers: list[Call]) -> Iterator[RandomSource]:
    update, weights = visits[0], ("trainable_variables", "trainable_weights")
    models = [v.owner for v in ancestors(visits) if isinstance(v, Member) and v.name in weights]
    for model in dict.fromkeys(models):
        yield from _keras(update, model, makers)
    if not models and not makers:
        yield _opaque(update, "initializer", "keras tensorflow", update)


def _first_in_graph(program: Program, run: Call) -> Call:
    """The first call of an unknown package on a tensor, or else the making of the update."""
    built = [v for v in ancestors([fetches(run) or run]) if isinstance(v, Call)]
    foreign = [
        c for c in built if _is_foreign(c) and any(is_call(v, "tensorflow.*") for v in c.inputs)
    ]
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
    is_known = package in listed("never-local") or package in sys.stdlib_module_names
    return isinstance(call.callee, Symbol) and not is_known and package != "slim"
