"""The optimizers of a graph: which ops are theirs, where they were made, and their settings."""

from __future__ import annotations

import re
from typing import Any, Callable, Container, Hashable, Iterator, NamedTuple

from ... import journal, recording, sources, targets
from ...lazy_modules import tf
from ...patching import patch, patch_once
from ...sources import Source
from ..tensorflow import internals
from ..tensorflow.graph import ops
from ..tensorflow.graph.branches import current_nesting
from ..tensorflow.graph.region import Condition
from ..tensorflow.graph.subgraph import descendants, in_order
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


class OptimizerCall(NamedTuple):
    """One call of `apply_gradients`, or the ops that do the same work."""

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
    derivation: graph_state.Derivation | None = None
    """The last one that was made for its variables."""
    key: Hashable = None
    """It stays the same when an Estimator builds its graph again."""


def install() -> None:
    """From now on, note each call of `apply_gradients`, which a subclass may have replaced."""

    def create(initialize: Callable[..., None], optimizer: Any, *args: Any, **kwargs: Any) -> None:
        sources.remember(optimizer)
        if not internals.is_eager_mode():
            journal.saw("an optimizer", optimizer)
        for kind in type(optimizer).__mro__:
            if "apply_gradients" in vars(kind):
                patch_once(kind, "apply_gradients", _apply)
        initialize(optimizer, *args, **kwargs)

    patch(tf.compat.v1.train.Optimizer, "__init__", create)


class OptimizerCalls:
    """Those of one graph."""

    def __init__(self, graph: Any) -> None:
        self._graph = graph
        self._state = graph_state.of(graph)
        self._applied = ops.kept_on(graph, _ATTRIBUTE)
        self._applications = self._derivations = 0
        self.found: list[OptimizerCall] = []

    def find_new(self) -> None:
        """Tell the recording of those that the script has made since the last time."""
        applications = self._applied[self._applications :]
        self._applications += len(applications)
        for optimizer, nesting in applications:
            caller, conditions = nesting.caller()
            if caller is not None:
                self._add(optimizer._replace(op_ids=[caller._id], conditions=conditions))
            elif not nesting.functions:
                self._add(optimizer)
        derivations = self._state.derivations[self._derivations :]
        self._derivations += len(derivations)
        for derivation in derivations:
            writers = _writers(derivation)
            if writers and not any(writers[0]._id in each.op_ids for each in self.found):
                names = tuple(item.variable.name for item in derivation.gradients)
                ids = {op._id for op in writers}
                found = behind(writers[0])
                self._add(found._replace(variables=names, op_ids=ids, derivation=derivation))

    def forget(self, but: Container[Hashable] = ()) -> None:
        """Tell the recording not to wait for their steps."""
        for optimizer in self.found:
            if optimizer.key not in but:
                recording.current().course.forget_optimizer(optimizer.key)

    def _add(self, optimizer: OptimizerCall) -> None:
        key = self._state.trained, optimizer.variables, self._place(optimizer)
        self.found.append(optimizer._replace(key=key))
        is_for_fit = optimizer.derivation and optimizer.derivation.is_for_fit
        if not (is_for_fit and targets.all_training() and not self._state.watched):
            recording.current().course.expect_optimizer(key, optimizer.source)

    def _place(self, optimizer: OptimizerCall) -> Hashable:
        if self._state.losses:  # Each call of an Estimator's `train` has a call stack of its own.
            return len(self.found)
        places = [optimizer.source, optimizer.site]
        if not (targets.all_training() and optimizer.derivation):
            return tuple(places)
        # A model that is built once more, for validation, has the same lines and other callers.
        places += [ops.source_of(loss.op) for loss in optimizer.derivation.losses]
        return tuple(place and place[:2] for place in places)


def behind(writer: Any) -> OptimizerCall:
    """What a single op tells of an update that is written by hand, or was built out of sight."""
    arguments = {arg.name: tensor for arg, tensor in zip(writer.op_def.input_arg, writer.inputs)}
    if writer.type.endswith("ApplyGradientDescent"):
        arguments["lr"] = arguments["alpha"]
    variables = tuple(variable.name for variable in ops.written(writer))
    source = ops.source_of(writer)
    return OptimizerCall(writer.type, source, _settings(arguments), variables, [writer._id], [])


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
        source = sources.source_of(optimizer) or site
        ids = range(last_id + 1, ops.last_id(graph) + 1)
        found = OptimizerCall(kind, source, _settings_of(optimizer), variables, ids, [], site)
        derivation = _last_derivation(graph, variables)
        applications.append((found._replace(derivation=derivation), nesting))
    return result


def _last_derivation(graph: Any, variables: Container[str]) -> graph_state.Derivation | None:
    derivations = reversed(graph_state.of(graph).derivations)
    return next((it for it in derivations if it.gradients[0].variable.name in variables), None)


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


def _writers(derivation: graph_state.Derivation) -> list[Any]:
    """The ops that change a derivation's variables by its gradients."""
    names = {item.variable.name for item in derivation.gradients}
    found = descendants(item.values.op for item in derivation.gradients)
    return in_order(op for op in found if any(each.name in names for each in ops.written(op)))
