"""The optimizers of a graph: which ops are theirs, where they were made, and their settings."""

from __future__ import annotations

import re
import weakref
from typing import Any, Callable, Container, Hashable, Iterator, NamedTuple

from ... import sources
from ...patching import patch
from ...sources import Source
from ..tensorflow.graph import ops
from ..tensorflow.graph.branches import current_nesting
from ..tensorflow.graph.fetchability import Condition
from ..tensorflow.graph.subgraph import in_order, reach
from . import graph_state

_ATTRIBUTE = "_porter_applications"
_SETTINGS = re.compile(
    r"learning_rate(_power)?|epsilon|beta_[12]|momentum|rho|weight_decay|nesterov|centered"
    r"|clip(norm|value)|initial_accumulator_value|l[12]_\w*strength"
)
_SPELLINGS = {
    "lr": "learning_rate",
    "eps": "epsilon",
    "beta1": "beta_1",
    "beta2": "beta_2",
    "weight_decay_rate": "weight_decay",
    "use_nesterov": "nesterov",
}
_patched: weakref.WeakSet[type] = weakref.WeakSet()


class Optimizer(NamedTuple):
    kind: str
    source: Source | None
    settings: dict[str, Any]
    """Numbers and tensors, under Keras's names."""
    variables: tuple[str, ...]
    op_ids: Container[int]
    conditions: list[Condition]
    """Those of the functions that it is in."""
    site: Source | None = None
    """The line that applied it. One optimizer may be applied twice, as in a GAN."""


def note_applications(tf: Any) -> None:
    """From now on, note each call of `apply_gradients`, which a subclass may have replaced."""

    def create(initialize: Callable[..., None], optimizer: Any, *args: Any, **kwargs: Any) -> None:
        sources.remember(optimizer)
        for kind in type(optimizer).__mro__:
            if kind not in _patched and "apply_gradients" in vars(kind):
                _patched.add(kind)
                patch(kind, "apply_gradients", _apply)
        initialize(optimizer, *args, **kwargs)

    patch(tf.compat.v1.train.Optimizer, "__init__", create)


class Optimizers:
    """Those of one graph, each under a key that stays the same when it is built again."""

    def __init__(self) -> None:
        self._applications = self._derivations = 0
        self.found: list[tuple[Hashable, Optimizer]] = []

    def find_new(self, graph: Any) -> list[tuple[Hashable, Optimizer]]:
        known, count = graph_state.of(graph), len(self.found)
        applications = ops.kept_on(graph, _ATTRIBUTE)[self._applications :]
        self._applications += len(applications)
        for optimizer, nesting in applications:
            caller, conditions = nesting.caller()
            if caller is not None:
                self._add(known, optimizer._replace(op_ids=[caller._id], conditions=conditions))
            elif not nesting.functions:
                self._add(known, optimizer)
        derivations = known.derivations[self._derivations :]
        self._derivations += len(derivations)
        for derivation in derivations:
            writers = _writers(graph, derivation)
            if writers and not any(writers[0]._id in each.op_ids for _, each in self.found):
                names = tuple(item.variable for item in derivation.gradients)
                ids = {op._id for op in writers}
                self._add(known, behind(writers[0])._replace(variables=names, op_ids=ids))
        return self.found[count:]

    def _add(self, known: graph_state.GraphState, optimizer: Optimizer) -> None:
        # Each call of an Estimator's `train` has a call stack of its own.
        place = len(self.found) if known.loss else (optimizer.source, optimizer.site)
        self.found.append(((known.model, optimizer.variables, place), optimizer))


def behind(writer: Any) -> Optimizer:
    """What a single op tells of an update that is written by hand, or was built out of sight."""
    arguments = {arg.name: tensor for arg, tensor in zip(writer.op_def.input_arg, writer.inputs)}
    if writer.type.endswith("ApplyGradientDescent"):
        arguments["lr"] = arguments["alpha"]
    variables = tuple(variable.name for variable in ops.written(writer))
    source = ops.source_of(writer)
    return Optimizer(writer.type, source, _settings(arguments), variables, [writer._id], [])


def _apply(apply: Callable[..., Any], optimizer: Any, *args: Any, **kwargs: Any) -> Any:
    nesting = current_nesting()
    if nesting is None:
        return apply(optimizer, *args, **kwargs)
    pairs = args[0] if args else kwargs.get("grads_and_vars")
    if isinstance(pairs, Iterator):
        pairs = list(pairs)
        if args:
            args = (pairs, *args[1:])
        else:
            kwargs["grads_and_vars"] = pairs
    graph, applications = nesting.graph, ops.kept_on(nesting.graph, _ATTRIBUTE)
    count, last_id = len(applications), ops.last_id(graph)
    result = apply(optimizer, *args, **kwargs)
    variables = _variables(pairs)
    if variables and len(applications) == count:  # Otherwise this one wraps another.
        kind, site = type(optimizer).__name__, sources.caller()
        source, ids = (
            sources.source_of(optimizer) or site,
            range(last_id + 1, ops.last_id(graph) + 1),
        )
        found = Optimizer(kind, source, _settings_of(optimizer), variables, ids, [], site)
        applications.append((found, nesting))
    return result


def _variables(pairs: Any) -> tuple[str, ...]:
    try:
        return tuple(v.name.partition(":")[0] for gradient, v in pairs if gradient is not None)
    except (AttributeError, TypeError, ValueError):  # A subclass may take anything.
        return ()


def _settings_of(optimizer: Any) -> dict[str, Any]:
    given = {key.lstrip("_"): value for key, value in vars(optimizer).items()}
    for key, value in given.items():
        if callable(value):
            given[key] = given.get(f"{key}_t", given.get(f"{key}_tensor"))
    if "RMSProp" in type(optimizer).__name__:
        given["rho"] = given.get("decay")
    return _settings(given)


def _settings(given: dict[str, Any]) -> dict[str, Any]:
    spelled = ((_SPELLINGS.get(key, key), value) for key, value in given.items())
    return {key: value for key, value in spelled if _SETTINGS.fullmatch(key) and value is not None}


def _writers(graph: Any, derivation: graph_state.Derivation) -> list[Any]:
    """The ops that change a derivation's variables by its gradients."""
    names = {item.variable for item in derivation.gradients}
    found = reach(
        (graph.get_tensor_by_name(item.values).op for item in derivation.gradients),
        lambda op: [user for tensor in op.outputs for user in tensor.consumers()],
    )
    return in_order(op for op in found if any(each.name in names for each in ops.written(op)))
