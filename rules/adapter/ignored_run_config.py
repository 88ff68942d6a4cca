import ast
from collections.abc import Iterator

from porter.analysis.trace import Call, Trace
from porter.analysis.values import Value
from porter.ascend import schema
from porter.ascend.npu_estimator import ESTIMATOR_MODULE, NPU_RUN_CONFIG, config_origins
from porter.ascend.options import LOOP_SIZE, has_one_shot_iterator
from porter.ascend.packages import call_instead
from porter.lint.editing import at
from porter.lint.rule import Diagnostic, ModuleRule, Options, ProgramRule
from porter.rewrite.edits import Fix
from porter.rules.adapter._examples import PORTED

_PLAIN = (
    "tensorflow.estimator.{Estimator,tpu.TPUEstimator} keras.estimator.model_to_estimator "
    "tensorflow.estimator.{DNN,Linear,DNNLinearCombined}{Classifier,Regressor,Estimator}"
)
_EXAMPLE = PORTED % "%s(model_fn, config=NPURunConfig(iterations_per_loop=10)).train(input_fn)"


class IgnoredRunConfig(ModuleRule, ProgramRule):
    """An `NPURunConfig` is given to an Estimator that is not an `NPUEstimator`.

    Any Estimator accepts it, as a kind of `RunConfig`, but only `NPUEstimator` applies its NPU
    options. It is a warning if the script sets none of them.
    """

    code = "NPU006"
    name = "ignored-run-config"
    why = "Iteration offload, precision and dump settings are dropped without a word."
    source = "The adapter's `npu_estimator.py`."
    fix_safety = "`Estimator` becomes `NPUEstimator`. Unsafe: that needs `JOB_ID`, and adds hooks."
    triggers = ("NPURunConfig",)
    bad = ("import tensorflow as tf\n" + _EXAMPLE % "tf.estimator.Estimator",)
    good = (_EXAMPLE % "NPUEstimator",)

    def check(self, trace: Trace) -> Iterator[Diagnostic]:
        applied = {o for call in trace.calls("npu_bridge.NPUEstimator") for o in _configs(call)}
        for call in trace.calls(_PLAIN):
            configs = _configs(call)
            ours = [c for c in configs if isinstance(c, Call) and c.api == NPU_RUN_CONFIG]
            if not ours or len(ours) < len(configs) or applied.intersection(ours):
                continue
            names = schema.parameters(NPU_RUN_CONFIG)
            given = (name for c in ours for name in (*names[: len(c.args)], *c.kwargs))
            honoured = schema.TABLE["plain-run-config"].split()
            lost = [name for name in dict.fromkeys(given) if name not in honoured]
            listed = ", ".join(f"`{name}`" for name in lost) or "the NPU options"
            message = f"{call.label} ignores {listed} in its `NPURunConfig`; use `NPUEstimator`"
            is_ruled_out = LOOP_SIZE in lost and has_one_shot_iterator(trace)
            fix = None if is_ruled_out else _fix(trace, self.options, call)
            yield Diagnostic(at(call), message, fix, None if lost else "warning")


def _configs(call: Call) -> list[Value]:
    is_positional = call.name in ("Estimator", "NPUEstimator", "TPUEstimator")
    config = call.argument("config", 2 if is_positional else None)
    return config_origins(config) if config else []


def _fix(trace: Trace, options: Options, call: Call) -> Fix | None:
    callee = call.callee_node
    if not (callee and call.is_plain and len(call.args) <= 4):
        return None
    if call.name != "Estimator" or ast.unparse(callee).rpartition(".")[2] != call.name:
        return None
    edits = call_instead(trace, options, call, f"{ESTIMATOR_MODULE}.NPUEstimator")
    return Fix("Use `NPUEstimator`", tuple(edits), safe=False)
