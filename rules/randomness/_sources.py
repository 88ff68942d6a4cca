"""The calls that draw random numbers.

A row of a table gives the `apis`, their `kind` and the generators that they `draws` from, and may
narrow that down. Arguments are written `keyword` or `keyword@position`, and `self.keyword` is one
that the receiver was made with.

- `seed`: arguments that make the call independent of the global generators.
- `no-seed`: a value of those arguments that stands for no seed.
- `switch`: arguments that turn the randomness off when false, zero or None.
- `off-at-one`: as `switch`, for arguments such as `keep_prob` that turn it off when 1.
- `default: off`: the call is not random unless a switch, or else an initializer, is given.
- `none: on`: a switch that is None leaves the randomness on.
- `mode`: an argument that turns the randomness off when false, whatever the switches say.
- `needs`: as `mode`, for one that is false by default.
- `unless`: an argument that turns the randomness off by being given.
- `when-none`: the call is random only if this argument may be None.
- `initializers`: the call is random unless each of these is a constant or a source of its own.
- `inherits`: the scopes (`arg_scope`, `variable_scope`) that supply missing arguments.
- `not-on`, `only-on`: the types of a first argument with which the call draws nothing, or draws.
- `fed-by`: the call is random only if its arguments come from one of these APIs.
- `result: used`: the row does not hold for a call that is a statement of its own.
- `lazy`: the call makes an object that draws where it is used.
- `draws-since-2`: the generators of the API that has this name in TensorFlow 2.

In place of `apis`, `seeded` lists them under their `seed`, and `initialized` under their
`initializers`.
"""

from __future__ import annotations

from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

from porter import tables
from porter.analysis.dataflow import ancestors
from porter.analysis.program import Program
from porter.analysis.trace import Call, Callback
from porter.analysis.values import ANY_TYPE, NONE, NOTHING, Const, Symbol, Value, leaves
from porter.frameworks.tensorflow import TensorFlow
from porter.rules.randomness._mindspore import reads_a_stream, seed_moment, unseen_networks
from porter.rules.randomness._switches import arguments, is_given, is_off, is_scope, may_draw
from porter.rules.randomness._tables import table
from porter.rules.randomness._unseen import find_chosen_by_name, find_unseen

__all__ = ["Source", "find_sources", "is_given", "is_off", "rows_of"]

Row = dict[str, str]

_GROUPS = {"seeded": "seed", "initialized": "initializers"}
_CHECKPOINT_READERS = "tensorflow.estimator.Estimator.{evaluate,predict,export_saved*}"
_MNIST_READERS = "tensorflow.*.read_data_sets"
_NUMPY_SEEDS = "numpy.random.seed keras.utils.set_random_seed"


class Source(NamedTuple):
    call: Call
    kind: str
    draws: tuple[str, ...]
    moment: Call
    """When it draws: at the call itself, or where the object that it made is used."""
    seed: Value | None = None
    is_implicit: bool = False
    is_unseen: bool = False
    """Whether `call` runs code that is taken to be random because it is out of sight."""
    seed_parameter: str = ""
    """The argument that takes a seed, as `keyword` or `keyword@position`."""


def find_sources(program: Program) -> list[Source]:
    known = _sources_of(program.framework.packages[0])
    matches = dict(program.match(known))
    if fit := known.get("keras.Model.fit"):
        untyped = (t.call for t in program.training if t.style == "keras" and t.call.name == "fit")
        matches.update(dict.fromkeys(untyped, fit))
    listed = set(matches)
    for layer in _never_training(program):
        matches[layer] = [row for row in matches.get(layer, ()) if row["kind"] != "dropout"]
    users = _users(program, matches)
    found = [
        Source(
            call,
            row["kind"],
            _draws(program, call, row),
            moment,
            seed,
            _is_implicit(call, row),
            seed_parameter=row.get("seed", "").partition(" ")[0],
        )
        for call, rows in matches.items()
        for row in rows
        if _is_switched_on(call, row) and _applies(call, row) and _initializes(call, row, listed)
        for seed in [_seed(call, row)]
        for moment in users.get(call, [seed_moment(program, call, row)])
    ]
    if isinstance(program.framework, TensorFlow):
        layers = [call for call, rows in matches.items() if any(map(_makes_weights, rows))]
        found += [
            Source(train, kind, tuple(draws.split()), moment, is_implicit=True, is_unseen=True)
            for train, kind, draws, moment in dict.fromkeys(find_unseen(program, layers))
        ]
        found = list(_after_mnist_readers(program, [s for s in found if not _is_restored(s)]))
    else:
        train, draws = program.training[0].call, ("mindspore", "mindspore.initializer")
        found += [
            Source(train, "initializer", draws, moment, is_implicit=True, is_unseen=True)
            for moment in unseen_networks(program, train)
            if moment is train or moment not in listed
        ]
    found += [
        Source(call, "sampling", draws, call, is_unseen=True)
        for call, draws in find_chosen_by_name(program)
    ]
    return sorted(found, key=lambda source: source.moment.index)


def rows_of(name: str) -> Iterator[Row]:
    """The rows of a table, with each group as a row of its own."""
    for row in table(name):
        if "apis" in row:
            yield row
        for group, key in _GROUPS.items():
            for specs, apis in row.get(group, {}).items():
                yield {**row, "apis": apis, key: specs}


def _arguments(call: Call, row: Row, key: str) -> list[Value | None]:
    return arguments(call, row[key], row.get("inherits", "")) if key in row else []


def _given(call: Call, row: Row, key: str) -> list[Value]:
    return [value for value in _arguments(call, row, key) if value is not None]


def _is_switched_on(call: Call, row: Row) -> bool:
    if any(map(is_off, _given(call, row, "mode") + _given(call, row, "needs"))):
        return False
    if None in _arguments(call, row, "needs") and not call.is_open:
        return False
    if "switch" not in row and "off-at-one" not in row:
        return True
    switches = _given(call, row, "switch")
    if row.get("none") == "on":
        switches = [s for s in switches if all(o.default is not None for o in s.options)]
    states = [*map(is_off, switches), *map(_keeps_all, _given(call, row, "off-at-one"))]
    return not all(states) if states else row.get("default") != "off" or call.is_open


def _keeps_all(value: Value) -> bool:
    """Zero counts too: it is no share to keep, but TensorFlow 2 takes a rate in the same place."""
    return all(type(option) is Const and option.default in (None, 0, 1) for option in value.options)


def _applies(call: Call, row: Row) -> bool:
    if any(map(is_given, _arguments(call, row, "unless"))) or reads_a_stream(call, row):
        return False
    if "when-none" in row:
        options = [option for value in _given(call, row, "when-none") for option in value.options]
        return any(option.default in (None, NOTHING) for option in options)
    if "result" in row:
        return not call.is_bare
    if "fed-by" in row:
        feeders = tables.api_set(row["fed-by"])
        return any(isinstance(v, Call) and v.api in feeders for v in ancestors(call.inputs))
    if "not-on" in row or "only-on" in row:
        data = call.argument("x", 0) or call.argument("generator") or NONE
        types = {option.type for option in data.options}
        if "only-on" in row:
            return not types.isdisjoint(row["only-on"].split())
        known = types - {ANY_TYPE}
        if not known and call.name == "fit" and not call.is_open:  # Arrays come with one of these.
            return bool(call.argument("y", 1) or call.argument("batch_size", 2))
        return not (known and known.issubset(row["not-on"].split()))
    return True


def _initializes(call: Call, row: Row, known: set[Call]) -> bool:
    if "initializers" not in row:
        return True
    is_random_by_default = row.get("default") != "off" or "switch" in row
    others = (v for name, v in call.kwargs.items() if name.endswith("_initializer") and is_given(v))
    return any(
        is_random_by_default if value is None else may_draw(value, known)
        for value in (*_arguments(call, row, "initializers"), *others)
    )


def _never_training(program: Program) -> set[Call]:
    """The layers whose every use says `training=False`.

    In a model that is built from `Input`, Keras 3 overrides that argument.
    """
    if program.calls("keras.{,layers.}Input") and program.version(None) != (1,):
        return set()
    uses = program.calls("keras.layers.*.__call__")
    idle = {use for use in uses if "training" in use.kwargs and is_off(use.kwargs["training"])}
    layers = {use.receiver for use in idle if isinstance(use.receiver, Call)}
    others = (call for call in program.of(Call) if call not in idle) if layers else ()
    return layers.difference(leaf for call in others for leaf in leaves(*call.inputs))


def _is_restored(source: Source) -> bool:
    """Whether a source makes weights for an Estimator that only reads them from a checkpoint."""
    runs = (scope.by for scope in source.moment.within(Callback))
    readers = tables.api_set(_CHECKPOINT_READERS)
    return source.kind == "initializer" and any(getattr(run, "api", "") in readers for run in runs)


def _makes_weights(row: Row) -> bool:
    return row["kind"] == "initializer" and "lazy" not in row


def _is_implicit(call: Call, row: Row) -> bool:
    key = "initializers" if "initializers" in row else "switch"
    return key in row and not _given(call, row, key)


def _seed(call: Call, row: Row) -> Value | None:
    seeds = [s for s in _given(call, row, "seed") if str(s.default) != row.get("no-seed")]
    return next((s for s in seeds if all(o.default is not None for o in s.options)), None)


def _draws(program: Program, call: Call, row: Row) -> tuple[str, ...]:
    if "draws-since-2" in row and program.version(None) != (1,):
        written = call.callee.written if isinstance(call.callee, Symbol) else ""
        if ".v1." not in written:
            return tuple(row["draws-since-2"].split())
    return tuple(row["draws"].split())


def _users(program: Program, matches: dict[Call, list[Row]]) -> dict[Call, list[Call]]:
    """Where each lazy object draws. A scope or a feature column only hands it on."""
    lazy = {call for call, rows in matches.items() if any("lazy" in row for row in rows)}
    users: dict[Call, list[Call]] = {}
    for call in program.of(Call) if lazy else ():
        if is_scope(call) or call.api.startswith("builtins."):
            continue
        inherited = (v for row in matches.get(call, ()) for v in _given(call, row, "initializers"))
        for used in lazy.intersection(leaves(*call.inputs, *inherited)):
            users.setdefault(used, []).extend([] if ".feature_column." in call.api else [call])
    return users


def _after_mnist_readers(program: Program, sources: list[Source]) -> Iterator[Source]:
    """The MNIST tutorial's reader seeds NumPy anew: from the graph's seed, or else at random."""
    readers = program.calls(_MNIST_READERS)
    seedings = program.calls(f"{_MNIST_READERS} {_NUMPY_SEEDS}") if readers else []
    for source in sources:
        last = next((c for c in reversed(seedings) if c.index < source.moment.index), None)
        if last not in readers or last is None or {"numpy", "keras"}.isdisjoint(source.draws):
            yield source
            continue
        if others := tuple(name for name in source.draws if name != "numpy"):
            yield source._replace(draws=others)
        seed = source.seed or _seed(last, {"seed": "seed"})
        yield source._replace(draws=("tensorflow",), moment=last, seed=seed)


@cache
def _sources_of(framework: str) -> tables.Table[list[Row]]:
    by_api: dict[str, list[Row]] = {}
    for row in (*rows_of("python"), *rows_of(framework)):
        for api in tables.expand(row["apis"]):
            by_api.setdefault(api, []).append(row)
    return tables.Table(by_api.items())
