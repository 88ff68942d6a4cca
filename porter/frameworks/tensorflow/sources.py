"""TensorFlow's random sources. The rows of its `sources.yaml` may also have these keys:

- `inherits`: the scopes (`arg_scope`, `variable_scope`) that supply missing arguments.
- `not-on`, `only-on`: the types of a first argument with which the call draws nothing, or draws.
- `draws-since-2`: the generators of the API that has this name in TensorFlow 2.
"""

import sys
from collections.abc import Iterable, Iterator

from porter.analysis.api_tables import Row, is_call, listed
from porter.analysis.dataflow import ancestors
from porter.analysis.program import Program
from porter.analysis.randomness.sources import RandomSource, Sources, is_given, is_off
from porter.analysis.trace import Call, Callback, Site, With, parameter, visits_by_node
from porter.analysis.values import ANY_TYPE, NONE, UNKNOWN, Member, Symbol, Value, as_base, leaves
from porter.frameworks.tensorflow.estimators import ESTIMATOR
from porter.frameworks.tensorflow.training import fetches, updates

_CHECKPOINT_READERS = "tensorflow.estimator.Estimator.{evaluate,predict,export_saved*}"
_MNIST_READERS = "tensorflow.*.read_data_sets"
_NUMPY_SEEDS = "numpy.random.seed keras.utils.set_random_seed"
_VARIABLES = (
    "tensorflow.{Variable,RefVariable,contrib.eager.Variable} keras.{Variable,backend.variable}"
)
_SAVED_MODELS = "keras.{models,saving}.load_model keras.applications.*"
_SAVED_GRAPHS = "tensorflow.train.import_meta_graph"
_WITHOUT_RANDOMNESS = "tensorflow.estimator.{Linear,Baseline,BoostedTrees}*"


class TensorFlowSources(Sources):
    def match(self) -> dict[Call, list[Row]]:
        matches = super().match()
        for call, style in self._program.training:
            if style == "keras" and call.name == "fit":
                matches[call] = self._table.get("keras.Model.fit") or []
        for layer in _never_training(self._program) & matches.keys():
            matches[layer] = [row for row in matches[layer] if row["kind"] != "dropout"]
        return matches

    def find(self) -> list[RandomSource]:
        opaque = dict.fromkeys(_opaque_models(self._program, self._weight_makers()))
        found = [*super().find(), *opaque]
        return list(self._after_mnist_readers([s for s in found if not _is_restored(s)]))

    def argument(self, call: Call, spec: str, row: Row) -> Value | None:
        found = super().argument(call, spec, row)
        keyword, inherits = parameter(spec)[0], row.get("inherits", "")
        if found is None and "arg_scope" in inherits:
            found = next(_from_arg_scopes(_scopes(call, "arg_scope"), call.name, keyword), None)
        if not is_given(found) and "variable_scope" in inherits and keyword.endswith("initializer"):
            scopes = _scopes(call, "variable_scope")
            found = next(filter(is_given, (s.argument("initializer", 3) for s in scopes)), found)
        return found

    def applies(self, call: Call, row: Row) -> bool:
        if "not-on" not in row and "only-on" not in row:
            return super().applies(call, row)
        data = call.argument("x", 0) or call.argument("generator") or NONE
        known = {option.type for option in data.options} - {ANY_TYPE}
        if "only-on" in row:
            return not known.isdisjoint(row["only-on"].split())
        if not known and call.name == "fit" and not call.is_open:  # Arrays come with one of these.
            return bool(call.argument("y", 1) or call.argument("batch_size", 2))
        return not (known and known.issubset(row["not-on"].split()))

    def draws(self, call: Call, row: Row) -> tuple[str, ...]:
        is_new = "draws-since-2" in row and self._program.version(None) != (1,)
        if is_new and ".v1." not in call.written:
            return tuple(row["draws-since-2"].split())
        return super().draws(call, row)

    def _weight_makers(self) -> list[Call]:
        """The calls that are known to make trainable weights, at random or not."""
        rows = self.calls_with("kind")
        layers = [call for call, row in rows if row["kind"] == "initializer" and "lazy" not in row]
        variables = self._program.calls(_VARIABLES)
        return [call for call in layers + variables if not is_off(call.argument("trainable"))]

    def _after_mnist_readers(self, sources: list[RandomSource]) -> Iterator[RandomSource]:
        """The MNIST tutorial's reader seeds NumPy anew: from the graph's seed, or at random."""
        readers = self._program.calls(_MNIST_READERS)
        seedings = self._program.calls(f"{_MNIST_READERS} {_NUMPY_SEEDS}") if readers else []
        for source in sources:
            last = next((c for c in reversed(seedings) if c.index < source.moment.index), None)
            if last not in readers or last is None or {"numpy", "keras"}.isdisjoint(source.draws):
                yield source
                continue
            if others := tuple(name for name in source.draws if name != "numpy"):
                yield source._replace(draws=others)
            seed = source.seed or self._seed(last, {"seed": "seed"})
            yield source._replace(draws=("tensorflow",), moment=last, seed=seed)


def _never_training(program: Program) -> set[Call]:
    """The layers whose every use says `training=False`.

    In a model that is built from `Input`, Keras 3 overrides that argument.
    """
    if program.calls("keras.{,layers.}Input") and program.version(None) != (1,):
        return set()
    uses = program.calls("keras.layers.*.__call__")
    idle = {use for use in uses if is_off(use.argument("training"))}
    layers = {use.receiver for use in idle if isinstance(use.receiver, Call)}
    others = (call for call in program.of(Call) if call not in idle) if layers else ()
    return layers.difference(leaf for call in others for leaf in leaves(*call.inputs))


def _is_restored(source: RandomSource) -> bool:
    """Whether a source makes weights for an Estimator that only reads them from a checkpoint."""
    runs = (scope.by for scope in source.moment.within(Callback))
    return source.kind == "initializer" and any(is_call(run, _CHECKPOINT_READERS) for run in runs)


def _scopes(site: Site, name: str) -> Iterator[Call]:
    for scope in site.within(With):
        if isinstance(scope.manager, Call) and scope.manager.name == name:
            yield scope.manager


def _from_arg_scopes(scopes: Iterable[Call], function: str, keyword: str) -> Iterator[Value]:
    """A scope lists its functions, or else enters again one that was made earlier."""
    for scope in scopes:
        for item in leaves(scope.argument("list_ops_or_scope", 0) or UNKNOWN):
            if isinstance(item, Symbol) and item.api.endswith(f".{function}"):
                yield from filter(None, [scope.kwargs.get(keyword)])
            elif isinstance(item, Call) and item.name == "arg_scope":
                yield from _from_arg_scopes([item, *_scopes(item, "arg_scope")], function, keyword)


def _opaque_models(program: Program, makers: list[Call]) -> Iterator[RandomSource]:
    """The models that are made where porter cannot see, and so may be random."""
    for call, style in program.training:
        if style == "estimator":
            yield from _opaque_estimator(call, makers)
        elif style == "keras":
            yield from _opaque_keras(call, call.receiver, makers)
        elif style in ("session", "slim") and not makers and not program.calls(_SAVED_GRAPHS):
            yield _opaque(call, "initializer", "tensorflow", _first_in_graph(program, call))
    for visits in visits_by_node(program.training_in("tape")):
        yield from _opaque_tape(visits, makers)


def _opaque(train: Call, kind: str, draws: str, moment: Call) -> RandomSource:
    return RandomSource(train, kind, tuple(draws.split()), moment, is_implicit=True, is_unseen=True)


def _opaque_estimator(train: Call, makers: list[Call]) -> Iterator[RandomSource]:
    is_seen = any(call.is_called_back_by(train) for call in makers)
    estimators = [o for value in train.inputs for o in value.options if o.type == ESTIMATOR]
    is_plain = bool(estimators) and all(is_call(e, _WITHOUT_RANDOMNESS) for e in estimators)
    if not is_seen and not is_plain:
        yield _opaque(train, "initializer", "tensorflow", train)


def _opaque_keras(train: Call, model: Value | None, makers: list[Call]) -> Iterator[RandomSource]:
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


def _opaque_tape(visits: list[Call], makers: list[Call]) -> Iterator[RandomSource]:
    update, weights = visits[0], ("trainable_variables", "trainable_weights")
    models = [v.owner for v in ancestors(visits) if isinstance(v, Member) and v.name in weights]
    for model in dict.fromkeys(models):
        yield from _opaque_keras(update, model, makers)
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
