"""TensorFlow 1 and 2, with Keras, Estimators and the libraries built on them."""

from typing import ClassVar

from porter.analysis.api_tables import labels
from porter.analysis.framework import Framework, Training, Version
from porter.analysis.program import parse_version
from porter.analysis.trace import Call, Trace
from porter.frameworks.tensorflow import api_models  # noqa: F401
from porter.frameworks.tensorflow.datasets import DatasetPasses, SessionFlow
from porter.frameworks.tensorflow.races import TensorFlowRaces
from porter.frameworks.tensorflow.ranks import TensorFlowRanks
from porter.frameworks.tensorflow.seeding import GraphSeedPlanner, GraphVariety
from porter.frameworks.tensorflow.seeds import GraphSeeds
from porter.frameworks.tensorflow.sources import TensorFlowSources
from porter.frameworks.tensorflow.training import infer_training


class TensorFlow(Framework):
    packages = ("tensorflow", "keras")
    companions = ("tf_keras", "npu_bridge")
    mode_switches = "tensorflow.{enable,disable}_{eager_execution,v2_behavior}"
    training_calls: ClassVar = {
        "keras": "keras.Model.{fit,fit_generator,train_on_batch}",
        "estimator": "tensorflow.estimator.{Estimator.train,Estimator.fit,train_and_evaluate}",
        "slim": "slim.learning.train tensorflow.contrib.training.train "
        "{tensorflow_gan,tensorflow.contrib.gan}.gan_train",
        "other": "tflearn.{DNN,SequenceGenerator,Trainer}.fit tensorlayer.utils.fit "
        "tensorpack.{,train.}launch_train_with_config",
    }
    analyses = (
        SessionFlow,
        DatasetPasses,
        TensorFlowSources,
        GraphSeeds,
        TensorFlowRanks,
        TensorFlowRaces,
        GraphVariety,
        GraphSeedPlanner,
    )

    def find_training(self, trace: Trace) -> list[Training]:
        known = super().find_training(trace)
        return [*known, *infer_training(trace, known)] if self.is_imported(trace) else known

    def infer_version(self, trace: Trace) -> Version | None:
        written = {call.written for call in trace.of(Call)}
        found = set(filter(None, map(labels("tensorflow-versions").get, written)))
        if not found or ("1" in found and len(found) > 1):
            return None
        return max(map(parse_version, found))
