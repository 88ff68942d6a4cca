"""The tensors that a training run dumps, and their names."""

from __future__ import annotations

import re
from typing import Any, Iterator, Mapping, NamedTuple

from ..labels import Label
from ..names import Names
from . import calls, ops
from .marks import Gradient
from .run import Run, Subgraph, in_order, reach
from .safety import Safety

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

    def value(self, fetched: Mapping[str, Any]) -> Any:
        import numpy as np

        values = fetched[self.tensor.name]
        if self.indices is None:
            return values
        dense = np.zeros(self.shape, values.dtype)
        with np.errstate(all="ignore"):  # overflow is data here
            np.add.at(dense, fetched[self.indices.name], values)
        return dense


class Weight(NamedTuple):
    variable: str
    tensor: Any
    initial: Label
    updated: Label


class Plan:
    def __init__(self, run: Run) -> None:
        self._run = run
        self._names = Names()
        self._derivations = run.derivations or [run.applied()]
        self._losses = [run.tensor(name) for found in self._derivations for name in found.losses]
        self._gradients = [item for found in self._derivations for item in found.gradients]
        ends = [tensor.op for tensor in self._losses]
        self._region = region = Subgraph([*run.updates, *ends], run.fed)
        self._safety = Safety(run, region)
        derived = [run.tensor(item.values).op for item in self._gradients]
        self._forward = region.upstream(ends)
        self._wanted = self._forward | region.upstream(derived or run.updates)
        self._named: dict[str, str] = {}

        self.notes: list[str] = []
        self.items: list[Item] = []
        self.weights = self._find_weights()
        self._add_batch()
        self._add_results()
        self.racing = self._safety.racing([item.tensor for item in self.items])
        self._add_notes()

    def _find_weights(self) -> list[Weight]:
        """What is trained, and state such as moving means. Slots and counters are neither."""
        run, graph = self._run, self._run.graph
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
                weights.append(Weight(op.name, graph.as_graph_element(variable), initial, updated))
        return weights

    def _add_batch(self) -> None:
        run, region = self._run, self._region
        for name, wanted in run.marks.batch.items():
            tensor = run.tensor(name)
            if tensor.op in region.ops or name in run.fed:
                self._add(tensor, Label(self._names.claim(wanted), "batch"))
        if self.items:
            return
        found = {}  # in the order of their first use
        for op in in_order(region.ops):
            for tensor in op.inputs if "StringHandle" not in op.type else ():
                if tensor.name in run.fed or ops.is_input(tensor.op):
                    found[tensor.name] = tensor
        unnamed = [name for name, tensor in found.items() if _is_unnamed_data(tensor)]
        taken = {tensor.op.name for tensor in found.values()} & {"x", "y"}
        short = dict(zip(unnamed, "xy")) if len(unnamed) <= 2 and not taken else {}
        for name, tensor in found.items():
            index = f"_{tensor.value_index}" if len(tensor.op.outputs) > 1 else ""
            stem = short.get(name, tensor.op.name + index)
            self._add(tensor, Label(self._names.claim(f"batch_{stem}"), "batch"))

    def _add_results(self) -> None:
        run, region = self._run, self._region
        special: dict[str, list[Item]] = {}
        for tensor in self._losses:
            label = Label(self._names.claim("loss"), "loss")
            special.setdefault(tensor.name, []).append(Item(label, tensor))
        for item in self._gradient_items():
            special.setdefault(item.tensor.name, []).append(item)
        origins = (op for op in region.ops if op.type in ops.VARIABLES or ops.is_random(op))
        varying = (region.from_batch() | region.downstream(origins)) - run.writers.keys()
        backward = self._backward()
        forward = self._wanted - backward
        for op in in_order(self._wanted):
            plain = op in varying and op.type not in ops.SHAPES and not ops.variable_behind(op)
            name = None
            for tensor in op.outputs:
                if tensor.name in special:
                    for item in special[tensor.name]:
                        self._add(tensor, item.label, item)
                elif plain and tensor.name not in self._named and ops.holds_data(tensor):
                    tracked = calls.is_tracked(op)
                    if tracked and not self._is_on_every_version(tensor, forward):
                        continue
                    name = name or self._names.claim(calls.result_name(op) if tracked else op.name)
                    role = "gradient" if op in backward else "output"
                    self._add(tensor, Label(name, role, tensor.value_index))

    def _is_on_every_version(self, tensor: Any, forward: set[Any]) -> bool:
        is_result = tensor.op in forward and calls.is_result(tensor, forward)
        return is_result and self._safety.fetchable(tensor)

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
        name, updated = self._names.claim(f"grad_{gradient.variable}"), weight.updated
        label = Label(name, "gradient", source=updated.source, weight=updated.name)
        values = self._run.tensor(gradient.values)
        if gradient.indices is None:
            return Item(label, values)
        return Item(
            label, values, self._run.tensor(gradient.indices), weight.tensor.shape.as_list()
        )

    def _add(self, tensor: Any, label: Label, item: Item | None = None) -> None:
        if not (tensor.dtype.is_numpy_compatible and self._safety.fetchable(tensor)):
            return
        op = tensor.op
        label = label._replace(
            source=label.source or ops.source_of(op),
            inputs=() if label.role == "batch" else self._inputs(op),
            op=str(op.type) if label.role == "gradient" else ops.kind_of(op),
        )
        self._named.setdefault(tensor.name, label.name)
        self.items.append(item._replace(label=label) if item else Item(label, tensor))

    def _inputs(self, op: Any) -> tuple[str, ...]:
        """The nearest dumped tensors that an op's results were computed from."""
        names = set()

        def beyond(current: Any) -> Iterator[Any]:
            for tensor in current.inputs if current.type not in ops.SHAPES else ():
                if tensor.name in self._named:
                    names.add((tensor.op._id, tensor.value_index, self._named[tensor.name]))
                elif tensor.name not in self._run.fed:
                    yield tensor.op

        reach([op], beyond)
        return tuple(dict.fromkeys(name for _, _, name in sorted(names)))

    def _add_notes(self) -> None:
        safety = self._safety
        if any(map(safety.repeats, self._run.updates)):
            self.notes.append(LOOPED)
        elif not any(item.label.role == "loss" for item in self.items):
            cause = (
                "fetching it would fail or change the training"
                if self._losses
                else "its gradients were not built by TensorFlow after start()"
            )
            self.notes.append(NO_LOSS.format(cause))
        if any(map(safety.is_gated, self._wanted)):
            self.notes.append(HIDDEN)


def _is_unnamed_data(tensor: Any) -> bool:
    unnamed = ops.is_input(tensor.op) or _UNNAMED.fullmatch(tensor.op.name)
    return bool(unnamed and tensor.shape.ndims)
