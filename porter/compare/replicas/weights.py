"""The values that each trained weight had on each rank."""

from collections import defaultdict
from collections.abc import Container, Iterable
from dataclasses import dataclass, field

from porter.compare.noise import STATISTIC
from porter.dumps.model import Tensor

ROLES = ("initial_weight", "weight", "final_weight")
"""In the order of their values within a step."""


@dataclass(eq=False)
class Snapshot:
    """One weight at one moment of the run. Its tensors are given by rank."""

    step: int
    role: str
    values: dict[int, Tensor] = field(default_factory=dict)
    gradients: dict[int, Tensor] = field(default_factory=dict)

    @property
    def name(self) -> str:
        return next(iter(self.values.values())).name

    @property
    def is_initial(self) -> bool:
        return self.role == "initial_weight"

    @property
    def is_update(self) -> bool:
        """A step also dumps the weights that it does not train."""
        has_optimizer = any(it.op for it in self.values.values())
        return self.role == "weight" and (has_optimizer or bool(self.gradients))

    @property
    def position(self) -> tuple[int, int, int]:
        return self.step, ROLES.index(self.role), min(it.order for it in self.values.values())


History = list[Snapshot]
"""Of one weight, in the order of time."""


def trained_weights(tensors: Iterable[Tensor], ranks: Container[int]) -> list[History]:
    """Those that a gradient or an optimizer trains on any of the ranks.

    Only the moments count at which several of these ranks have the weight, in one shape.
    """
    weights: dict[object, dict[tuple[int, str], Snapshot]] = defaultdict(dict)
    gradients: dict[tuple[int, str], dict[int, Tensor]] = defaultdict(dict)
    for tensor in tensors:
        (rank, step), name, role = tensor.key.place, tensor.key.name, tensor.role or ""
        if rank not in ranks or step is None:
            continue
        if role == "gradient" and tensor.weight:
            gradients[step, tensor.weight][rank] = tensor
        elif role in ROLES and not STATISTIC.fullmatch(name):
            moments = weights[name.partition("_")[2], tensor.key.output, tensor.shape]
            moments.setdefault((step, role), Snapshot(step, role)).values[rank] = tensor
    histories = []
    for moments in weights.values():
        shared = [it for it in moments.values() if len(it.values) > 1]
        for snapshot in shared:
            snapshot.gradients = gradients.get((snapshot.step, snapshot.name), {})
        if any(it.is_update for it in shared):
            histories.append(sorted(shared, key=lambda it: it.position))
    return histories
