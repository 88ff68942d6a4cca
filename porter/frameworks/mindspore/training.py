"""Where a MindSpore program trains: in the style `mindspore-model` or `mindspore-loop`."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cache

from porter import tables
from porter.analysis import names
from porter.analysis.dataflow import ancestors
from porter.analysis.framework import Training
from porter.analysis.trace import Call, Trace


def find_training(trace: Trace) -> list[Training]:
    found = [Training(call, style) for call, style in trace.match(_steps())]
    return found or (list(_untyped(trace)) if "mindspore" in trace.packages else [])


def _untyped(trace: Trace) -> Iterator[Training]:
    """Models and optimizers from a factory that porter cannot see into."""
    for call in trace.calls("?.train ?.fit"):
        if "train_dataset" in call.kwargs or "dataset_sink_mode" in call.kwargs:
            yield Training(call, "mindspore-model")
    weights = set(trace.calls("*.trainable_params *.get_parameters"))
    gradients = set(trace.calls(names.table("training")["mindspore-gradients"]))
    for call in trace.calls("*.__call__") if weights and gradients else ():
        optimizer = call.receiver
        if not isinstance(optimizer, Call) or optimizer.api.startswith("mindspore."):
            continue
        is_given_weights = not weights.isdisjoint(optimizer.inputs)
        if is_given_weights and not gradients.isdisjoint(ancestors(call.args)):
            yield Training(call, "mindspore-loop")


@cache
def _steps() -> tables.Table[str]:
    return tables.labelled(names.table("training")["mindspore-steps"])
