from collections.abc import Iterator

from porter.analysis.program import Program
from porter.ascend.packages import is_ported
from porter.ascend.porting import configs
from porter.ascend.porting.routes import GRAPH_ROUTES, Route
from porter.lint.editing import at
from porter.lint.rule import Diagnostic
from porter.rules.porting._rule import PortingRule

_EXAMPLE = """
import tensorflow as tf
%s
config = %s
estimator = tf.estimator.Estimator(model_fn, config=config)
estimator.train(input_fn, steps=1000)
"""
_CONFIG = "tf.estimator.RunConfig(save_checkpoints_steps=500)"
_IMPORT = "from npu_bridge.npu_init import npu_run_config_init\n"


class UnportedEstimator(PortingRule):
    """An Estimator's `RunConfig` does not select the NPU.

    This covers the canned Estimators, `model_to_estimator`, and `TPUEstimator` without a TPU.
    """

    code = "PORT002"
    name = "unported-estimator"
    routes = GRAPH_ROUTES
    why = "Without the adapter's `NpuOptimizer` in its config, an Estimator runs on the host's CPU."
    fix_safety = (
        "Unsafe: the config is passed through `npu_run_config_init`, and the script then needs the "
        "adapter. The class stays, since `NPUEstimator` and `NPURunConfig` take other arguments."
    )
    source = "Huawei's guide to porting Estimator scripts, and `npu_init.py` in the adapter."
    bad = (_EXAMPLE % ("\ntf.logging.set_verbosity(tf.logging.INFO)", _CONFIG),)
    good = (_EXAMPLE % (_IMPORT, f"npu_run_config_init(run_config={_CONFIG})"),)

    def examine(self, program: Program, route: Route) -> Iterator[Diagnostic]:
        for config in configs.unported(program, "estimators"):
            fix = configs.wrap(program, route, config, "npu_run_config_init", "run_config")
            yield Diagnostic(at(config.call), f"{config.call.label} has no config for the NPU", fix)
        for call, style in program.training:
            if style == "estimator" and call.api == "?.train" and not _sees_one(program):
                message = f"{call.label} uses an Estimator that is made out of porter's sight"
                yield Diagnostic(at(call), f"{message}; give it `config=npu_run_config_init(...)`")


def _sees_one(program: Program) -> bool:
    return is_ported(program) or any(configs.unported(program, "estimators"))
