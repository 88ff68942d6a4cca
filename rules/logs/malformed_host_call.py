import ast
from collections.abc import Iterator

from porter.analysis.api_tables import listed, section
from porter.analysis.program import Program
from porter.analysis.trace import Call
from porter.analysis.values import Const, Function, Mapping, Partial, Sequence, Value
from porter.ascend.npu_estimator import NPU_SPEC, PLAIN_SPEC, Spec, specs
from porter.ascend.packages import COMPAT, graph_packages
from porter.lint.editing import at
from porter.lint.rule import Diagnostic, ProgramRule
from porter.rules.logs import _examples

_RAW_OPS = "`tf.raw_ops.CreateSummaryFileWriter` and `WriteScalarSummary`"
_PAIR = "must be a pair of a function and its tensors"


def _example(host_call: str) -> str:
    return _examples.NPU_ESTIMATOR % ("", _examples.NPU_SPEC % host_call)


class MalformedHostCall(ProgramRule):
    """A `host_call` is not a function with the tensors that it takes, or cannot write.

    The function must return `tf.contrib.summary` ops, or on TensorFlow 2 the raw summary ops. Only
    an NPUEstimatorSpec takes a `host_call`, and only an NPUEstimator runs it.
    """

    code = "LOG007"
    name = "malformed-host-call"
    why = "The job stops while it builds its graph, or runs and writes no summaries."
    source = "The adapter's npu_estimator.py."
    bad = tuple(
        map(_example, ["write", "(write, loss)", "(write, [loss])", '(write, {"x": loss})'])
    )
    good = (_example("(write, [step, loss])"), _example('(write, {"step": step, "loss": loss})'))

    def check(self, program: Program) -> Iterator[Diagnostic]:
        for spec in specs(program):
            given = spec.call.argument("host_call", 11)
            is_checked = spec.call.api in (NPU_SPEC, PLAIN_SPEC)
            if given and is_checked and (fault := next(_faults(program, spec, given), None)):
                node = spec.call.argument_node("host_call", 11)
                yield Diagnostic(at(spec.call, node), f"`host_call` {fault}")


def _faults(program: Program, spec: Spec, given: Value) -> Iterator[str]:
    if spec.call.api == PLAIN_SPEC:
        yield "is not an argument of EstimatorSpec; use NPUEstimatorSpec"
    for option in given.options:
        if option.default is None:
            continue
        if spec.estimator and spec.estimator.api == "tensorflow.estimator.Estimator":
            yield "is ignored by a plain Estimator; use NPUEstimator"
        if isinstance(option, Sequence) and option.exact:
            yield from _pair_faults(*option.inputs) if len(option.inputs) == 2 else [_PAIR]
        elif isinstance(option, Function | Partial | Mapping | Const) or _is_tensor(option):
            yield _PAIR
    if spec.call.results and all(result.default is None for result in spec.call.results):
        yield "has a function that returns no ops to run"
    is_on_2 = graph_packages(program, None) == (COMPAT,)
    for summary in _inside(program, spec, section("summaries")):
        if "step" not in summary.kwargs:
            writers = _RAW_OPS if is_on_2 else "`tf.contrib.summary`"
            yield f"uses {summary.label}, which writes nothing; use {writers}"
    for writer in _inside(program, spec, "*.create_file_writer") if is_on_2 else ():
        yield f"uses {writer.label}, on which the adapter fails in TensorFlow 2.6; use {_RAW_OPS}"


def _inside(program: Program, spec: Spec, names: str) -> list[Call]:
    return [call for call in program.calls(names) if call.is_called_back_by(spec.call)]


def _pair_faults(function: Value, tensors: Value) -> Iterator[str]:
    if isinstance(function, Sequence | Mapping | Const) or _is_tensor(function):
        yield "must start with the function itself, not with a result"
    if isinstance(tensors, Function | Const) or _is_tensor(tensors):
        yield "must give its tensors as a list, a tuple or a dict"
    is_method = isinstance(function, Partial) and len(function.args) == 1 and not function.kwargs
    target = function.target if isinstance(function, Partial) and is_method else function
    if isinstance(target, Function):
        yield from _signature_faults(target.node.args, is_method, tensors)


def _signature_faults(signature: ast.arguments, bound: int, tensors: Value) -> Iterator[str]:
    """The adapter wants a list to fill every parameter, even one with a default."""
    names = [parameter.arg for parameter in signature.args][bound:]
    if isinstance(tensors, Sequence) and tensors.exact and not signature.vararg:
        if len(tensors.inputs) != len(names):
            yield f"gives a list of {len(tensors.inputs)} to a function that takes {len(names)}"
    elif isinstance(tensors, Mapping) and not tensors.others:
        known = [*names, *(parameter.arg for parameter in signature.kwonlyargs)]
        for key in tensors.entries if not signature.kwarg else ():
            if key not in known:
                yield f"gives `{key}`, which its function does not take"
        for name in names[: len(names) - len(signature.defaults)]:
            if name not in tensors.entries:
                yield f"does not give `{name}`, which its function needs"


def _is_tensor(value: Value) -> bool:
    return isinstance(value, Call) and value.api in listed("tensors")
