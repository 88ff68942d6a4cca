"""Taps the symbolic tensors of a training run, once for all the steps that make this run."""

from __future__ import annotations

import functools
import re
from collections import defaultdict
from typing import Any, Hashable, Iterable, Iterator, Mapping, NamedTuple

from ... import arrays, recording
from ...labels import Label, Weight
from ...step import Step
from ..tensorflow.graph import dropouts, ops
from ..tensorflow.graph.region import Region
from ..tensorflow.graph.scalars import Scalars, value_of
from ..tensorflow.graph.subgraph import in_order
from . import api_calls, scaling
from .aliasing import AliasedResults
from .lineage import OpLineage
from .optimizers import OptimizerCall
from .run import Run
from .updates import Updates

_UNNAMED = re.compile(r"(.*/)?Placeholder(_\d+)?")

HIDDEN = "Ops inside a branch or loop of the graph were not dumped; what leaves it was."
LOOPED = (
    "One call of the session runs several training steps in a loop of the graph. Each call was "
    "counted as a step, and gave the weights after its last one."
)
NO_LOSS = "The loss of a train op was not dumped as `loss`: {}."


class Fetch(NamedTuple):
    """How the value of a tap is made from those that a session gives."""

    tensor: Any
    scales: tuple[Any, ...] = ()
    """The loss scales that it holds."""
    indices: Any = None
    shape: Any = None

    def compute(self, fetched: Mapping[str, Any]) -> Any:
        indices = None if self.indices is None else fetched[self.indices.name]
        value = arrays.dense(fetched[self.tensor.name], indices, self.shape)
        for scale in self.scales:
            value = arrays.unscaled(value, value_of(scale, fetched) or None)
        return value


class TappedRun:
    def __init__(self, run: Run, optimizers: Iterable[OptimizerCall]) -> None:
        settings = recording.current().settings
        self.run = run
        self.scalars = Scalars(run.graph, run)
        self.updates = Updates(run, optimizers, self.scalars)
        self._derivations = run.derivations or [run.applied()]
        self._losses, self._scales = self._unscale()
        self._gradients = [item for found in self._derivations for item in found.gradients]
        ends = [tensor.op for tensor in self._losses]
        self._region = region = Region([*run.updates, *ends], run)
        self._forward = region.upstream(ends)
        derived = [item.values.op for item in self._gradients]
        self._wanted = self._forward | region.upstream(derived or run.updates)
        self._scaled = [(scale, scale.carriers(region, self._forward)) for scale in self._scales]
        self._scale_origins = scaling.origins(self._scales, self._forward)
        self._varying = self._find_varying()
        self.weights = dict(self._find_weights())
        """By their variables' ops."""

        self._step = recording.current().new_step(self.weights.values())
        """The value of each of its taps is a `Fetch`."""
        self._lineage = OpLineage(run.fed, self._varying, self.weights)
        self.substitutes: list[tuple[Any, Any]] = []
        """The tensors for which a sink has returned something else, and that."""
        self._tap_batch()
        self._tap_results()
        self.notes = list(self._notes())

        # Other fetches would make another graph, whose steps Huawei's dumper counts from 0.
        self.takes_fetches = settings.backend != "ascend"
        if not self.takes_fetches:
            self._step.taps = [tap for tap in self._step.taps if tap.value.tensor.name in run.fed]
        self.racing = region.racing((tap.value.tensor for tap in self._step.taps), run.updates)
        self.dropouts = list(dropouts.within(run.graph, region))
        for dropout in self.dropouts:
            dropout.want(self.scalars)
        wanted = (named.tap for named in self._step.named() if settings.wants_tensor(named.name))
        self.fetches: list[Fetch] = [tap.value for tap in wanted]
        """Those of the tensors that pass the user's filter."""
        self.aliased = AliasedResults(run, region, self._varying, (f.tensor for f in self.fetches))

    def filled(self, fetched: Mapping[str, Any]) -> Step:
        return self._step.filled(lambda tap: functools.partial(tap.value.compute, fetched))

    def _unscale(self) -> tuple[list[Any], list[scaling.LossScale]]:
        spans = [optimizer.op_ids for optimizer in self.updates.optimizers]
        found = [scaling.unscaled(self.run, each, spans) for each in self._derivations]
        scales = [scale for _, each in found for scale in each]
        for scale in scales:
            self.scalars.want(scale.factor)
        return [loss for losses, _ in found for loss in losses], scales

    def _find_varying(self) -> set[Any]:
        """The ops whose results depend on the batch, a weight or chance."""

        def is_origin(op: Any) -> bool:
            fed = (tensor.op for tensor in op.inputs if tensor.name in self.run.fed)
            is_own = op.type in ops.VARIABLES or ops.is_random(op) or ops.is_input(op)
            return any(each not in self._scale_origins for each in ([op] if is_own else fed))

        return self._region.downstream(filter(is_origin, self._region.ops))

    def _find_weights(self) -> Iterator[tuple[Any, Weight]]:
        """What is trained, and state such as moving means. Slots and counters are neither."""
        run, graph = self.run, self.run.graph
        derived = run.downstream(item.values.op for item in self._gradients)
        tracking = run.from_batch() - derived - run.updates
        chosen = {item.variable for item in self._gradients} | (run.trainable & self._region.ops)
        state = {found for op in tracking & run.writers.keys() for found in run.writers[op]}
        state |= self._forward
        for variable in graph.get_collection("variables"):
            op = ops.variable_behind(variable.op)
            if op in chosen or (op in state and variable.dtype.is_floating):
                tensor = graph.as_graph_element(variable)
                yield op, Weight(op.name, op.name, ops.source_of(op), tensor)

    def _tap_batch(self) -> None:
        run, region = self.run, self._region
        known = {tensor.name: (name, tensor) for name, tensor in run.state.batch}
        for name, tensor in known.values():
            if tensor.op in region.ops or tensor.name in run.fed:
                self._tap(Label(name, "batch"), Fetch(tensor))
        if self._step.taps:
            return
        found = {}  # in the order of their first use
        for op in in_order(region.ops):
            for tensor in op.inputs if "StringHandle" not in op.type else ():
                is_data = tensor.name in run.fed or ops.is_input(tensor.op)
                if is_data and tensor.op not in self._scale_origins:
                    found[tensor.name] = tensor
        unnamed = [name for name, tensor in found.items() if _is_unnamed_data(tensor)]
        taken = {tensor.op.name for tensor in found.values()} & {"x", "y"}
        short = dict(zip(unnamed, "xy")) if len(unnamed) <= 2 and not taken else {}
        for name, tensor in found.items():
            index = f"_{tensor.value_index}" if len(tensor.op.outputs) > 1 else ""
            self._tap(Label(short.get(name, tensor.op.name + index), "batch"), Fetch(tensor))

    def _tap_results(self) -> None:
        special = defaultdict(list)
        for number, (label, fetch) in enumerate(self._losses_and_gradients()):
            special[fetch.tensor.name].append((label._replace(precedence=number), fetch))
        varying = self._varying - self.run.writers.keys()
        backward = self._backward()
        forward = self._wanted - backward
        for op in in_order(self._wanted):
            is_plain = op in varying and op.type not in ops.SHAPES and not ops.variable_behind(op)
            for tensor in op.outputs:
                if tensor.name in special:
                    for label, fetch in special[tensor.name]:
                        self._tap(label, fetch)
                elif is_plain and tensor.name not in self._lineage.keys and ops.holds_data(tensor):
                    name = api_calls.name_of(tensor, forward)
                    if name:
                        role = "gradient" if op in backward else "output"
                        fetch = Fetch(tensor, self._scales_in(tensor))
                        self._tap(Label(name, role, tensor.value_index), fetch, key=op)

    def _scales_in(self, tensor: Any) -> tuple[Any, ...]:
        found = (scale.factor for scale, carriers in self._scaled if tensor.op in carriers)
        return tuple(found) if tensor.dtype.is_floating else ()

    def _backward(self) -> set[Any]:
        if self._losses:
            return self._wanted - self._forward
        return {op for op in self._wanted if re.search(r"(^|/)gradients(_\d+)?/", op.name)}

    def _losses_and_gradients(self) -> Iterator[tuple[Label, Fetch]]:
        for tensor in self._losses:
            yield Label("loss", "loss"), Fetch(tensor)
        for variable, values, indices in reversed(self._gradients):
            weight = self.weights.get(variable)
            if weight:
                label = Label(weight.path, "gradient", source=weight.source, weight=weight)
                scales = (scale.factor for scale in self._scales if values.name in scale.undone)
                yield label, Fetch(values, tuple(scales), indices, weight.variable.shape)

    def _tap(self, label: Label, fetch: Fetch, key: Hashable = None) -> None:
        tensor, op = fetch.tensor, fetch.tensor.op
        if not (tensor.dtype.is_numpy_compatible and self._region.fetchable(tensor)):
            return
        kind = str(op.type) if label.role == "gradient" else ops.kind_of(op)
        label = label._replace(source=label.source or ops.source_of(op), op=kind)
        if label.role != "batch":
            label = self._lineage.describe(op, label)
        result = self._step.tap(label, tensor, key)
        if result is not tensor:
            self.substitutes.append((tensor, result))
        tap = self._step.taps[-1]
        tap.value = fetch
        self._lineage.keys.setdefault(tensor.name, tap.key)

    def _notes(self) -> Iterator[str]:
        if any(map(self._region.repeats, self.run.updates)):
            yield LOOPED
        elif not any(tap.label.role == "loss" for tap in self._step.taps):
            yield NO_LOSS.format(
                "fetching it would fail or change the training"
                if self._losses
                else "its gradients were not built by TensorFlow after start()"
            )
        if any(map(self._region.is_gated, self._wanted)):
            yield HIDDEN


def _is_unnamed_data(tensor: Any) -> bool:
    unnamed = ops.is_input(tensor.op) or _UNNAMED.fullmatch(tensor.op.name)
    return bool(unnamed and tensor.shape.ndims)
