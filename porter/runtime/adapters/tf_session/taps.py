"""The tensors that a training run dumps, and their names."""

from __future__ import annotations

import re
from typing import Any, Hashable, Iterable, Iterator, Mapping, NamedTuple

from ...arrays import Stored
from ...labels import Label
from ...names import Names
from ..tensorflow.graph import dropouts, ops
from ..tensorflow.graph.fetchability import Fetchability
from ..tensorflow.graph.scalars import Scalars, value_of
from ..tensorflow.graph.subgraph import Subgraph, in_order
from . import api_calls, scaling
from .graph_state import Gradient
from .lineage import Lineage
from .optimizers import Optimizer
from .run import Run
from .updates import Updates
from .views import Views

_UNNAMED = re.compile(r"(.*/)?Placeholder(_\d+)?")

HIDDEN = "Ops inside a branch or loop of the graph were not dumped; what leaves it was."
LOOPED = (
    "One call of the session runs several training steps in a loop of the graph. Each call was "
    "counted as a step, and gave the weights after its last one."
)
NO_LOSS = "The loss of a train op was not dumped as `loss`: {}."


class Item(NamedTuple):
    label: Label
    tensor: Any
    indices: Any = None
    shape: Any = None
    scales: tuple[Any, ...] = ()
    """The loss scales that it holds."""

    def value(self, fetched: Mapping[str, Any]) -> Any:
        import numpy as np

        values = fetched[self.tensor.name]
        with np.errstate(all="ignore"):  # overflow is data here
            if self.indices is not None:
                rows, values = values, np.zeros(self.shape, values.dtype)
                np.add.at(values, fetched[self.indices.name], rows)
            if not self.scales:
                return values
            # A half type cannot hold the unscaled values: that is what the scale is for.
            wide: Any = np.asarray(values, np.float64 if values.itemsize > 4 else np.float32)
            for scale in self.scales:
                wide = wide / wide.dtype.type(value_of(scale, fetched) or 1)
            return Stored(np.asarray(wide), values.dtype.name)


class Weight(NamedTuple):
    variable: str
    tensor: Any
    initial: Label
    updated: Label


class Plan:
    def __init__(self, run: Run, optimizers: Iterable[tuple[Hashable, Optimizer]]) -> None:
        self.run = run
        self.scalars = Scalars(run.graph, run)
        self.updates = Updates(run, optimizers, self.scalars)
        self._names = Names()
        self._derivations = run.derivations or [run.applied()]
        self._losses, self._scales = self._unscale()
        self._gradients = [item for found in self._derivations for item in found.gradients]
        ends = [tensor.op for tensor in self._losses]
        self._region = region = Subgraph([*run.updates, *ends], run.fed)
        self._fetchability = Fetchability(run, region)
        derived = [run.tensor(item.values).op for item in self._gradients]
        self._forward = region.upstream(ends)
        self._wanted = self._forward | region.upstream(derived or run.updates)
        self._scaled = [(scale, scale.carriers(region, self._forward)) for scale in self._scales]
        self._scale_origins = scaling.origins(self._scales, self._forward)
        self._varying = self._find_varying()

        self.notes: list[str] = []
        self.items: list[Item] = []
        self.weights = self._find_weights()
        names = {weight.variable: weight.updated.name for weight in self.weights}
        self._lineage = Lineage(run.fed, self._varying, names)
        self._add_batch()
        self._add_results()
        self.racing = self._fetchability.racing([item.tensor for item in self.items], run.updates)
        self.dropouts = list(dropouts.within(run.graph, region, self._fetchability))
        for dropout in self.dropouts:
            dropout.want(self.scalars)
        self._add_notes()

    def views(self, items: Iterable[Item]) -> Views:
        tensors = (item.tensor for item in items)
        return Views(self.run, self._region, self._fetchability, self._varying, tensors)

    def _unscale(self) -> tuple[list[Any], list[scaling.Scale]]:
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

    def _find_weights(self) -> list[Weight]:
        """What is trained, and state such as moving means. Slots and counters are neither."""
        run, graph = self.run, self.run.graph
        derived = run.downstream(run.tensor(item.values).op for item in self._gradients)
        tracking = run.from_batch() - derived - run.updates
        chosen = {graph.get_operation_by_name(item.variable) for item in self._gradients}
        chosen |= run.trainable & self._region.ops
        state = {found for op in tracking & run.writers.keys() for found in run.writers[op]}
        state |= self._forward
        weights = []
        for variable in graph.get_collection("variables"):
            op = ops.variable_behind(variable.op)
            if op in chosen or (op in state and variable.dtype.is_floating):
                source = ops.source_of(op)
                initial, updated = (
                    Label(self._names.claim(f"{prefix}_{op.name}"), role, source=source)
                    for prefix, role in (("initial", "initial_weight"), ("weight", "weight"))
                )
                optimizer = self.updates.optimizer_of(op.name)
                if optimizer is not None:
                    updated = updated._replace(source=optimizer.source or source, op=optimizer.kind)
                weights.append(Weight(op.name, graph.as_graph_element(variable), initial, updated))
        return weights

    def _add_batch(self) -> None:
        run, region = self.run, self._region
        for name, wanted in run.marks.batch.items():
            tensor = run.tensor(name)
            if tensor.op in region.ops or name in run.fed:
                self._add(Item(Label(self._names.claim(wanted), "batch"), tensor))
        if self.items:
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
            stem = short.get(name, tensor.op.name + index)
            self._add(Item(Label(self._names.claim(f"batch_{stem}"), "batch"), tensor))

    def _add_results(self) -> None:
        special: dict[str, list[Item]] = {}
        for tensor in self._losses:
            label = Label(self._names.claim("loss"), "loss")
            special.setdefault(tensor.name, []).append(Item(label, tensor))
        for item in self._gradient_items():
            special.setdefault(item.tensor.name, []).append(item)
        varying = self._varying - self.run.writers.keys()
        backward = self._backward()
        forward = self._wanted - backward
        for op in in_order(self._wanted):
            plain = op in varying and op.type not in ops.SHAPES and not ops.variable_behind(op)
            name = None
            for tensor in op.outputs:
                if tensor.name in special:
                    for item in special[tensor.name]:
                        self._add(item)
                elif plain and tensor.name not in self._lineage.named and ops.holds_data(tensor):
                    tracked = api_calls.is_tracked(op)
                    if tracked and not self._is_on_every_version(tensor, forward):
                        continue
                    name = name or self._names.claim(
                        api_calls.result_name(op) if tracked else op.name
                    )
                    role = "gradient" if op in backward else "output"
                    self._add(
                        Item(
                            Label(name, role, tensor.value_index),
                            tensor,
                            scales=self._scales_in(tensor),
                        )
                    )

    def _scales_in(self, tensor: Any) -> tuple[Any, ...]:
        found = (scale.factor for scale, carriers in self._scaled if tensor.op in carriers)
        return tuple(found) if tensor.dtype.is_floating else ()

    def _is_on_every_version(self, tensor: Any, forward: set[Any]) -> bool:
        is_result = tensor.op in forward and api_calls.is_result(tensor, forward)
        return is_result and self._fetchability.fetchable(tensor)

    def _backward(self) -> set[Any]:
        if self._losses:
            return self._wanted - self._forward
        return {op for op in self._wanted if re.search(r"(^|/)gradients(_\d+)?/", op.name)}

    def _gradient_items(self) -> Iterator[Item]:
        weights = {weight.variable: weight for weight in self.weights}
        for gradient in reversed(self._gradients):
            if gradient.variable in weights:
                yield self._gradient_item(gradient, weights[gradient.variable])

    def _gradient_item(self, gradient: Gradient, weight: Weight) -> Item:
        name = self._names.claim(f"grad_{gradient.variable}")
        label = Label(name, "gradient", source=weight.initial.source, weight=weight.updated.name)
        scales = tuple(scale.factor for scale in self._scales if gradient.values in scale.undone)
        item = Item(label, self.run.tensor(gradient.values), scales=scales)
        if gradient.indices is None:
            return item
        indices = self.run.tensor(gradient.indices)
        return item._replace(indices=indices, shape=weight.tensor.shape.as_list())

    def _add(self, item: Item) -> None:
        tensor, label = item.tensor, item.label
        if not (tensor.dtype.is_numpy_compatible and self._fetchability.fetchable(tensor)):
            return
        op = tensor.op
        label = label._replace(
            source=label.source or ops.source_of(op),
            op=str(op.type) if label.role == "gradient" else ops.kind_of(op),
        )
        if label.role != "batch":
            label = self._lineage.describe(op, label)
        self._lineage.named.setdefault(tensor.name, label.name)
        self.items.append(item._replace(label=label))

    def _add_notes(self) -> None:
        fetchability = self._fetchability
        if any(map(fetchability.repeats, self.run.updates)):
            self.notes.append(LOOPED)
        elif not any(item.label.role == "loss" for item in self.items):
            cause = (
                "fetching it would fail or change the training"
                if self._losses
                else "its gradients were not built by TensorFlow after start()"
            )
            self.notes.append(NO_LOSS.format(cause))
        if any(map(fetchability.is_gated, self._wanted)):
            self.notes.append(HIDDEN)


def _is_unnamed_data(tensor: Any) -> bool:
    unnamed = ops.is_input(tensor.op) or _UNNAMED.fullmatch(tensor.op.name)
    return bool(unnamed and tensor.shape.ndims)
