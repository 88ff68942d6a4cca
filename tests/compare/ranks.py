"""Recordings of a small network that several ranks train in NumPy, together or apart."""

from dataclasses import dataclass, field

import numpy as np

from tests.compare.runs import normal, record

SHAPES = {"hidden_kernel": (6, 8), "hidden_bias": (8,), "out_kernel": (8, 1), "out_bias": (1,)}


def sgd(gradient, weight, state):
    return 0.01 * gradient


def adam(gradient, weight, state):
    state["count"] = count = state.get("count", 0) + 1
    state["mean"] = 0.9 * state.get("mean", 0) + 0.1 * gradient
    state["square"] = 0.999 * state.get("square", 0) + 0.001 * gradient**2
    scale = np.sqrt(state["square"] / (1 - 0.999**count)) + 1e-12
    return 0.001 * state["mean"] / (1 - 0.9**count) / scale


def adamw(gradient, weight, state):
    return adam(gradient, weight, state) + 1e-4 * weight


def clipped(gradient, weight, state):
    return 0.01 * np.clip(gradient, -0.1, 0.1)


def gradients_of(weights, x, y):
    """Of the absolute error. The targets are far off, so all ranks give the last bias the same."""
    hidden = np.maximum(x @ weights["hidden_kernel"] + weights["hidden_bias"], 0)
    error = np.sign(hidden @ weights["out_kernel"] + weights["out_bias"] - y) / len(x)
    inner = error @ weights["out_kernel"].T * (hidden > 0)
    return dict(
        zip(SHAPES, (x.T @ inner, inner.sum(0), hidden.T @ error, error.sum(0)), strict=True)
    )


@dataclass
class Job:
    ranks: int = 2
    groups: list | None = None
    """The ranks that average their gradients. By default, all."""
    left_out: dict = field(default_factory=dict)
    """For a rank, the weights to which it applies its own gradient, in the steps `during`."""
    during: range = range(10)
    optimizer: object = sgd
    rates: dict = field(default_factory=dict)
    """A factor of the learning rate for a rank."""
    same_start: bool = True
    same_data: bool = False
    broadcast: tuple = ()
    """The weights that rank 0 sends to the others after the first step."""
    own_first: bool = False
    """Whether each rank starts the sum of the gradients with its own."""
    dumps_average: bool = False
    steps: tuple = (0, 1, 9)
    seed: int = 0

    def record(self, folder, keep="", local=1, **manifest):
        """Only the names that start with `keep` are written. A process runs `local` ranks."""
        for rank, steps in enumerate(self._train()):
            rate = {"learning_rate": 0.01 * self.rates.get(rank, 1)}
            facts = {f"grad_{it}": {"weight": f"weight_{it}"} for it in SHAPES}
            facts |= {f"weight_{it}": {"op": "Optimizer", "attributes": rate} for it in SHAPES}
            kept = {
                step: {name: it for name, it in steps[step].items() if name.startswith(keep)}
                for step in self.steps
            }
            own = {"filter": [f"{keep}*"] * bool(keep), "process": {"order": [rank // local]}}
            record(folder, kept, facts, rank=rank, **own, **manifest)
        return folder

    def _train(self):
        ranks = range(self.ranks)
        weights = [self._initial(0 if self.same_start else rank) for rank in ranks]
        states = [{name: {} for name in SHAPES} for _ in ranks]
        dumps = [{} for _ in ranks]
        for step in range(max(self.steps) + 1):
            batches = [
                normal([self.seed, step, 0 if self.same_data else it], 16, 6) for it in ranks
            ]
            own = [gradients_of(weights[rank], batches[rank], 50) for rank in ranks]
            for rank in ranks:
                initial = {} if step else _named("initial", weights[rank])
                applied = {name: self._applied(own, name, rank, step) for name in SHAPES}
                for name, weight in weights[rank].items():
                    move = self.optimizer(applied[name], weight, states[rank][name])
                    weights[rank][name] = (weight - self.rates.get(rank, 1) * move).astype("f4")
                dumps[rank][step] = {
                    **initial,
                    "batch_x": batches[rank],
                    **_named("grad", applied if self.dumps_average else own[rank]),
                    **_named("weight", weights[rank]),
                    "weight_running_total": batches[rank].sum(0),
                }
            for rank in () if step else ranks:
                weights[rank].update({name: weights[0][name] for name in self.broadcast})
        return dumps

    def _initial(self, rank):
        return {
            name: normal([self.seed, rank, *shape], *shape) * ("kernel" in name)
            for name, shape in SHAPES.items()
        }

    def _applied(self, gradients, name, rank, step):
        groups = [range(self.ranks)] if self.groups is None else self.groups
        group = next((it for it in groups if rank in it), [rank])
        if step in self.during and name in self.left_out.get(rank, ()):
            group = [rank]
        order = sorted(group, key=lambda it: self.own_first and it != rank)
        return sum(gradients[it][name] for it in order) / np.float32(len(group))


def _named(prefix, values):
    return {f"{prefix}_{name}": value for name, value in values.items()}
