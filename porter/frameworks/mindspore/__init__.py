"""MindSpore."""

from collections.abc import Iterator
from typing import ClassVar

from porter.analysis.dataflow import ancestors
from porter.analysis.framework import Framework, Training
from porter.analysis.trace import Call, Trace
from porter.frameworks.mindspore.races import MindSporeRaces
from porter.frameworks.mindspore.ranks import MindSporeRanks
from porter.frameworks.mindspore.restarts import DatasetVariety
from porter.frameworks.mindspore.sources import MindSporeSources

_GRADIENTS = "mindspore.{,ops.}{grad,value_and_grad} mindspore.ops.GradOperation.__call__"


class MindSpore(Framework):
    packages = ("mindspore",)
    training_calls: ClassVar = {
        "mindspore-model": "mindspore.Model.{train,fit}",
        "mindspore-loop": "mindspore.nn.{TrainOneStepCell.__call__,Optimizer.__call__,"
        "Optimizer.step}",
    }
    analyses = (MindSporeSources, MindSporeRanks, MindSporeRaces, DatasetVariety)

    def find_training(self, trace: Trace) -> list[Training]:
        known = super().find_training(trace)
        return list(_infer_training(trace)) if not known and self.is_imported(trace) else known


def _infer_training(trace: Trace) -> Iterator[Training]:
    """Models and optimizers from a factory that porter cannot see into."""
    for call in trace.calls("?.train ?.fit"):
        if "train_dataset" in call.kwargs or "dataset_sink_mode" in call.kwargs:
            yield Training(call, "mindspore-model")
    weights = set(trace.calls("*.trainable_params *.get_parameters"))
    gradients = set(trace.calls(_GRADIENTS))
    for call in trace.calls("*.__call__") if weights and gradients else ():
        optimizer = call.receiver
        if not isinstance(optimizer, Call) or optimizer.api.startswith("mindspore."):
            continue
        is_given_weights = not weights.isdisjoint(optimizer.inputs)
        if is_given_weights and not gradients.isdisjoint(ancestors(call.args)):
            yield Training(call, "mindspore-loop")
