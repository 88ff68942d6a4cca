from collections.abc import Iterator

from porter.analysis.trace import Call, Trace
from porter.analysis.values import Const, Value
from porter.ascend import schema
from porter.ascend.npu_estimator import config_origins
from porter.ascend.packages import adapter_name
from porter.lint.editing import at
from porter.lint.rule import Diagnostic, ModuleRule, ProgramRule
from porter.rewrite.edits import Code, Fix, SetArgument
from porter.rules.adapter._examples import PORTED
from porter.tables import api_set

_NPU_RUN_CONFIG = "estimator.npu.npu_config.NPURunConfig"
_TAKERS = "npu_bridge.{NPUEstimator,keras_to_npu.model_to_npu_estimator}"
_OTHERS = (
    "tensorflow.{estimator,estimator.tpu}.RunConfig tensorflow.ConfigProto "
    "npu_bridge.{npu_run_config_init,npu_config_proto}"
)
_EXAMPLE = PORTED % "estimator = NPUEstimator(model_fn, %s)"


class MissingRunConfig(ModuleRule, ProgramRule):
    """An `NPUEstimator` is given no config, or one that is not an `NPURunConfig`."""

    code = "NPU007"
    name = "missing-run-config"
    why = "The call raises ValueError, but only on a machine that has the adapter."
    source = "The adapter's `npu_estimator.py`."
    fix_safety = (
        "Safe: a call that could only fail gets a default `NPURunConfig`. A plain `RunConfig` is "
        "left to the author, as the two classes differ in their parameters and defaults."
    )
    triggers = ("NPUEstimator", "model_to_npu_estimator")
    bad = (_EXAMPLE % '"model"',)
    good = (_EXAMPLE % '"model", NPURunConfig()',)

    def check(self, trace: Trace) -> Iterator[Diagnostic]:
        for call in trace.calls(_TAKERS):
            position = schema.parameters(call.api).index("config")
            config = call.argument("config", position)
            if config and all(map(_is_another_kind, config_origins(config))):
                yield Diagnostic(at(call), f"The config of `{call.name}` is not an `NPURunConfig`")
            elif not config and not call.is_open:
                kind = adapter_name(trace, self.options, call, _NPU_RUN_CONFIG)
                edit = SetArgument(at(call), "config", Code(f"{kind.template}()"))
                fix = Fix("Pass one", (*kind.edits, edit))
                message = f"`{call.name}` needs an `NPURunConfig` as its `config`"
                yield Diagnostic(at(call), message, fix if call.is_plain else None)


def _is_another_kind(config: Value) -> bool:
    return type(config) is Const or (isinstance(config, Call) and config.api in api_set(_OTHERS))
