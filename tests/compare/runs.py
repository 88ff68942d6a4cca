"""Pairs of small recordings made by hand, for the tests of the judge."""

import numpy as np

from porter import compare
from porter.compare.reports import summary
from tests.dumps.writers import write_recording

ROLES = {
    "initial": "initial_weight",
    "batch": "batch",
    "loss": "loss",
    "grad": "gradient",
    "weight": "weight",
}


def normal(seed, *shape):
    return np.random.default_rng(seed).normal(size=shape).astype("f4")


def blurred(values, error):
    return values + error * values.std() * normal(99, *values.shape)


def through_float16(values):
    return values.astype("f2").astype("f4")


A, B, C = (normal(seed, 64, 16) for seed in range(3))


def record(folder, steps, facts=None, **manifest):
    """Each tensor's role is that of its name."""
    names = {name for tensors in steps.values() for name in tensors}
    roles = {name: ROLES.get(name.partition("_")[0], "output") for name in names}
    facts = {name: {"role": roles[name], **(facts or {}).get(name, {})} for name in names}
    return write_recording(folder, steps, facts=facts, **manifest)


def judge(folder, reference, changes, facts=None, new_facts=None, **options):
    """Compare a run with itself, but for `changes` to its steps and `new_facts`."""
    candidate = {step: tensors | changes.get(step, {}) for step, tensors in reference.items()}
    return compare(
        record(folder / "a", reference, facts),
        record(folder / "b", candidate, (facts or {}) | (new_facts or {})),
        **options,
    )


def after(*inputs, **facts):
    """The facts of a tensor that was computed straight from these."""
    return {"inputs": inputs, "between": [], **facts}


def named(comparison, status):
    return [tensor.name for tensor in comparison.tensors if tensor.status == status]


def text(comparison):
    return "\n".join(summary.render(comparison))
