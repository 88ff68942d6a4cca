"""TensorFlow's random sources. The rows of its `sources.yaml` may also have these keys:

- `inherits`: the scopes (`arg_scope`, `variable_scope`) that supply missing arguments.
- `not-on`, `only-on`: the types of a first argument with which the call draws nothing, or draws.
- `draws-since-2`: the generators of the API that has this name in TensorFlow 2.
"""

from __future__ import annotations

from collections.abc import Iterator

from porter.analysis.api_tables import Row, is_call
from porter.analysis.program import Program
from porter.analysis.randomness.sources import RandomSource, Sources, is_given, is_off
from porter.analysis.trace import Call, Callback, Site, With, parameter
from porter.analysis.values import ANY_TYPE, NONE, UNKNOWN, Symbol, Value, leaves
from porter.frameworks.tensorflow.opaque_models import find_opaque_models

_CHECKPOINT_READERS = "tensorflow.estimator.Estimator.{evaluate,predict,export_saved*}"
_MNIST_READERS = "tensorflow.*.read_data_sets"
_NUMPY_SEEDS = "numpy.random.seed keras.utils.set_random_seed"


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
        layers = [call for call, rows in self._matches.items() if any(map(_makes_weights, rows))]
        found = [*super().find(), *dict.fromkeys(find_opaque_models(self._program, layers))]
        return list(self._after_mnist_readers([s for s in found if not _is_restored(s)]))

    def argument(self, call: Call, spec: str, row: Row) -> Value | None:
        found = super().argument(call, spec, row)
        keyword, inherits = parameter(spec)[0], row.get("inherits", "")
        if found is None and "arg_scope" in inherits:
            found = next(_from_arg_scopes(call, call.name, keyword), None)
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
        if is_new and ".v1." not in getattr(call.callee, "written", ""):
            return tuple(row["draws-since-2"].split())
        return super().draws(call, row)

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
    idle = {use for use in uses if "training" in use.kwargs and is_off(use.kwargs["training"])}
    layers = {use.receiver for use in idle if isinstance(use.receiver, Call)}
    others = (call for call in program.of(Call) if call not in idle) if layers else ()
    return layers.difference(leaf for call in others for leaf in leaves(*call.inputs))


def _is_restored(source: RandomSource) -> bool:
    """Whether a source makes weights for an Estimator that only reads them from a checkpoint."""
    runs = (scope.by for scope in source.moment.within(Callback))
    return source.kind == "initializer" and any(is_call(run, _CHECKPOINT_READERS) for run in runs)


def _makes_weights(row: Row) -> bool:
    return row["kind"] == "initializer" and "lazy" not in row


def _scopes(site: Site, name: str) -> Iterator[Call]:
    for scope in site.within(With):
        if isinstance(scope.manager, Call) and scope.manager.name == name:
            yield scope.manager


def _from_arg_scopes(site: Site, function: str, keyword: str) -> Iterator[Value]:
    for scope in _scopes(site, "arg_scope"):
        yield from _from_arg_scope(scope, function, keyword)


def _from_arg_scope(scope: Call, function: str, keyword: str) -> Iterator[Value]:
    """A scope lists its functions, or else enters again one that was made earlier."""
    for item in leaves(scope.argument("list_ops_or_scope", 0) or UNKNOWN):
        if isinstance(item, Symbol) and item.api.endswith(f".{function}"):
            yield from filter(None, [scope.kwargs.get(keyword)])
        elif isinstance(item, Call) and item.name == "arg_scope":
            yield from _from_arg_scope(item, function, keyword)
            yield from _from_arg_scopes(item, function, keyword)
