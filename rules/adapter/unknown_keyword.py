import ast
from collections.abc import Iterator

from porter.analysis.trace import Call, Trace
from porter.ascend import schema
from porter.lint.editing import at
from porter.lint.rule import Diagnostic, ModuleRule
from porter.rewrite.edits import Fix, Location, RemoveArgument, RenameArgument
from porter.source.document import Span


class UnknownKeyword(ModuleRule):
    """`NPURunConfig`, `NPUEstimator` or one of their kin is given a keyword that it lacks.

    They take less than the TensorFlow and TPU classes that they replace, and no `**kwargs`.
    """

    code = "NPU005"
    name = "unknown-keyword"
    why = "The call raises TypeError, but only on a machine that has the adapter."
    source = "The adapter's `npu_config.py`, `npu_estimator.py` and `keras_to_npu.py`."
    fix_safety = (
        "A clear misspelling is corrected, which is safe because the call failed. A keyword that "
        "resembles none is removed, which is unsafe because what it asked for is lost."
    )
    triggers = ("NPURunConfig", "NPUEstimator", "DumpConfig", "ProfilingConfig", "to_npu_estimator")
    bad = (
        """
        from npu_bridge.npu_init import *

        config = NPURunConfig(
            iteration_per_loop=10,  # steps on the device
            protocol="grpc",
        )
        estimator = NPUEstimator(model_fn, config=config, use_tpu=False)
        """,
    )
    good = (
        """
        from npu_bridge.npu_init import *

        config = NPURunConfig(iterations_per_loop=10, train_distribute=None)
        estimator = NPUEstimator(model_fn, config=config)
        """,
    )

    def check(self, trace: Trace) -> Iterator[Diagnostic]:
        for call in trace.calls(" ".join(schema.TABLE["signatures"])):
            known = schema.parameters(call.api)
            free = [name for name in known[len(call.args) :] if name not in call.kwargs]
            for name in call.kwargs:
                if name in known or name in schema.added(self.options.npu_options):
                    continue
                meant, is_clear = schema.nearest(name, free)
                message = f"`{call.name}` has no parameter `{name}`{schema.advice(name, meant)}"
                keywords = call.node.keywords if isinstance(call.node, ast.Call) else []
                keyword = next((each for each in keywords if each.arg == name), None)
                if not keyword:
                    yield Diagnostic(at(call), message)
                    continue
                fix = _fix(call, name, meant) if is_clear or not meant else None
                yield Diagnostic(Location(call.script.path, Span.of(keyword)), message, fix)


def _fix(call: Call, keyword: str, meant: str | None) -> Fix:
    if meant:
        return Fix(f"Write `{meant}`", (RenameArgument(at(call), keyword, meant),))
    return Fix(f"Remove `{keyword}`", (RemoveArgument(at(call), keyword),), safe=False)
