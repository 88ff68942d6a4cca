"""Taps the symbolic tensors of one replica in a run, once for all the steps that make this run."""

from __future__ import annotations

import functools
import re
from collections import defaultdict
from typing import Any, Hashable, Iterable, Iterator, Mapping, NamedTuple

from ... import arrays
from ...labels import Label, Weight
from ...step import Step, Tap
from ..tensorflow.graph import ops
from ..tensorflow.graph.region import Region
from ..tensorflow.graph.scalars import value_of
from ..tensorflow.graph.subgraph import in_order
from . import api_calls, scaling
from .graph_state import Gradient
from .lineage import OpLineage
from .replicas import Replica
from .run import Run

_UNNAMED = re.compile(r"(.*/)?Placeholder(_\d+)?")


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


class Taps:
    def __init__(
        self, run: Run, region: Region, derivations: Iterable[scaling.Unscaled], replica: Replica
    ) -> None:
        self._run = run
        self._region = region
        self._replica = replica
        own = [each for each in derivations if self._own(each.gradients) or not each.gradients]
        self._losses = [loss for each in own for loss in each.losses]
        self._scales = [scale for each in own for scale in each.scales]
        self._gradients = [item for each in own for item in self._own(each.gradients)]
        self._forward = region.upstream(tensor.op for tensor in self._losses)
        derived = [item.values.op for item in self._gradients]
        self.wanted = self._forward | region.upstream(derived or run.updates)
        self._scaled = [(scale, scale.carriers(region, self._forward)) for scale in self._scales]
        self._scale_origins = scaling.origins(self._scales, self._forward)
        self.varying = self._find_varying()
        self.weights = dict(self._find_weights())
        """By their variables' ops."""

        self.step = Step(self.weights.values())
        """The value of each of its taps is a `Fetch`."""
        self._lineage = OpLineage(run.fed, self.varying, self.weights)
        self._origins: dict[str, Any] = {}
        """For each tapped tensor's name, the first tensor that has the same value."""
        self._tap_batch()
        self._tap_results()

    def filled(self, fetched: Mapping[str, Any]) -> list[Tap]:
        return self.step.filled(lambda tap: functools.partial(tap.value.compute, fetched)).taps

    def _own(self, gradients: list[Gradient]) -> list[Gradient]:
        return [item for item in gradients if item.variable not in self._replica.foreign]

    def _find_varying(self) -> set[Any]:
        """The ops whose results depend on the batch, a weight or chance."""

        def is_origin(op: Any) -> bool:
            fed = (tensor.op for tensor in op.inputs if tensor.name in self._run.fed)
            is_own = op.type in ops.VARIABLES or ops.is_random(op) or ops.is_input(op)
            return any(each not in self._scale_origins for each in ([op] if is_own else fed))

        return self._region.downstream(filter(is_origin, self._region.ops))

    def _find_weights(self) -> Iterator[tuple[Any, Weight]]:
        """What is trained, and state such as moving means. Slots and counters are neither."""
        run = self._run
        derived = run.downstream(item.values.op for item in self._gradients)
        tracking = run.from_batch() - derived - run.updates
        chosen = {item.variable for item in self._gradients} | (run.trainable() & self._region.ops)
        state = {found for op in tracking & run.writers.keys() for found in run.writers[op]}
        state |= self._forward
        for op, (_, variable) in self._replica.variables.items():
            if op in chosen or (op in state and variable.dtype.is_floating):
                yield op, self._replica.weight(op)

    def _tap_batch(self) -> None:
        run, region, replica = self._run, self._region, self._replica
        batches = run.state.batches[replica.number :: replica.total]
        known = {tensor.name: (name, tensor) for batch in batches for name, tensor in batch}
        for name, tensor in known.values():
            if tensor.op in region.ops or tensor.name in run.fed:
                self._tap(Label(name, "batch"), Fetch(tensor))
        if self.step.taps:
            return
        found = {}  # in the order of their first use
        for op in in_order(region.ops if replica.total == 1 else self.wanted):
            for tensor in op.inputs if "StringHandle" not in op.type else ():
                is_data = tensor.name in run.fed or ops.is_input(tensor.op)
                is_weight = ops.variable_behind(tensor.op) in self.weights if is_data else False
                if is_data and not is_weight and tensor.op not in self._scale_origins:
                    found[tensor.name] = tensor
        unnamed = [name for name, tensor in found.items() if _is_unnamed_data(tensor)]
        taken = {tensor.op.name for tensor in found.values()} & {"x", "y"}
        short = dict(zip(unnamed, "xy")) if len(unnamed) <= 2 and not taken else {}
        for name, tensor in found.items():
            index = f"_{tensor.value_index}" if len(tensor.op.outputs) > 1 else ""
            self._tap(
                Label(short.get(name, replica.plain(tensor.op.name) + index), "batch"),
                Fetch(tensor),
            )

    def _tap_results(self) -> None:
        special = defaultdict(list)
        for number, (label, fetch) in enumerate(self._losses_and_gradients()):
            special[fetch.tensor.name].append((label._replace(precedence=number), fetch))
        varying = self.varying - self._run.writers.keys()
        backward = self._backward()
        forward = self.wanted - backward
        for op in in_order(self.wanted):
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
                        label = Label(self._replica.plain(name), role, tensor.value_index)
                        self._tap(label, fetch, key=op)

    def _scales_in(self, tensor: Any) -> tuple[Any, ...]:
        found = (scale.factor for scale, carriers in self._scaled if tensor.op in carriers)
        return tuple(found) if tensor.dtype.is_floating else ()

    def _backward(self) -> set[Any]:
        if self._losses:
            return self.wanted - self._forward
        return {op for op in self.wanted if re.search(r"(^|/)gradients(_\d+)?/", op.name)}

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
        if op.type == "Identity" and self._run.fed.isdisjoint((tensor.name, op.inputs[0].name)):
            fetch = fetch._replace(tensor=self._origins.get(op.inputs[0].name, tensor))
        self._origins[tensor.name] = fetch.tensor
        self.step.tap(label, fetch, key)
        self._lineage.keys.setdefault(tensor.name, self.step.taps[-1].key)


def _is_unnamed_data(tensor: Any) -> bool:
    unnamed = ops.is_input(tensor.op) or _UNNAMED.fullmatch(tensor.op.name)
    return bool(unnamed and tensor.shape.ndims)
