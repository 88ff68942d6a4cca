import ast
from collections.abc import Iterator

from porter.analysis import syntax
from porter.analysis.api_tables import section
from porter.analysis.program import Program
from porter.analysis.trace import Call
from porter.ascend.model_dir import folder_expression
from porter.ascend.npu_estimator import Spec, specs
from porter.ascend.packages import BRIDGE, graph_packages
from porter.frameworks.tensorflow.execution import caller_kinds
from porter.lint.editing import at, text
from porter.lint.rule import Diagnostic, Options, ProgramRule
from porter.rewrite.edits import Assign, Code, Edit, Fix, Insert, SetArgument
from porter.rules.logs import _examples

_SCALARS = "${fresh:host_scalars}"
_WRITER = """
def ${fresh:write_scalars}(**scalars):
    step = scalars.pop("_step")%s

${fresh:host_scalars}["_step"] = ${tensorflow.compat.v1.train.get_or_create_global_step}()
"""
_WITH_CONTRIB = """
    summary = ${tensorflow.contrib.summary}
    with summary.create_file_writer(${0}).as_default(), summary.always_record_summaries():
        return [summary.scalar(tag, value, step=step) for tag, value in scalars.items()]"""
# On TensorFlow 2.6, the adapter's hook fails to flush a writer from `tf.summary`.
_WITH_RAW_OPS = """
    ops = ${tensorflow.compat.v1.raw_ops}
    writer = ops.SummaryWriter(shared_name="host_scalars")
    opened = ops.CreateSummaryFileWriter(
        writer=writer, logdir=${0}, max_queue=0, flush_millis=0, filename_suffix=".v2"
    )
    with ${tensorflow.control_dependencies}([opened]):
        return [
            ops.WriteScalarSummary(writer=writer, step=step, tag=tag, value=value)
            for tag, value in scalars.items()
        ]"""
_SCALAR = 'tf.summary.scalar("loss", loss)'


class SummaryWithoutHostCall(ProgramRule):
    """A ported Estimator makes summaries in its model function, outside a `host_call`."""

    code = "LOG006"
    name = "summary-without-host-call"
    severity = "warning"
    why = "Only the tensors of a `host_call` reach the host, so TensorBoard stays empty."
    fix_safety = (
        "Unsafe: the scalar summaries of the model function move into a `host_call`, which writes "
        "on every step, and without the name scope in the tags. They go to the `model_dir`, "
        "which is passed on through the config if need be. Without one, they go to `summaries`."
    )
    source = "Huawei's page on log and summary operators, and the adapter's npu_estimator.py."
    bad = (_examples.NPU_ESTIMATOR % (_SCALAR, _examples.PLAIN_SPEC),)
    good = (_examples.NPU_ESTIMATOR % ("", _examples.NPU_SPEC % "(write, [step, loss])"),)

    def check(self, program: Program) -> Iterator[Diagnostic]:
        for spec in specs(program):
            made = program.calls(f"{section('summaries')} {section('writing-summaries')}")
            lost = [s for s in made if spec.holds(s) and caller_kinds(s) <= {"directly", "layers"}]
            if lost and spec.is_for_training:
                movable = [summary for summary in lost if _can_move(summary, spec)]
                first, others = (movable or lost)[0], len({s.node for s in lost}) - 1
                more = f", nor do {others} more" if others > 1 else ", nor does one more" * others
                message = f"{first.label} does not reach the host outside a `host_call`{more}"
                yield Diagnostic(at(first), message, _fix(program, self.options, spec, movable))


def _can_move(summary: Call, spec: Spec) -> bool:
    return (
        summary.api == "tensorflow.summary.scalar"
        and summary.frame is spec.call.frame
        and summary.index < spec.call.index
        and summary.is_bare
        and summary.is_plain
        and len(summary.args) + len(summary.kwargs) == 2
        and all(_parts(summary))
    )


def _parts(summary: Call) -> tuple[ast.expr | None, ast.expr | None]:
    return summary.argument_node("name", 0), summary.argument_node("tensor", 1)


def _fix(program: Program, options: Options, spec: Spec, summaries: list[Call]) -> Fix | None:
    call, edits = spec.call, spec.as_npu_spec(program, options)
    given = call.argument("host_call", 11)
    if not summaries or edits is None or not call.is_plain or (given and given.default is not None):
        return None
    if not call.blocks:
        return None
    body, index = min((site.blocks[0] for site in summaries), key=lambda pair: pair[1])
    is_on_1 = graph_packages(program, options.framework_version) == (BRIDGE,)
    folder, folder_edits = folder_expression(program, spec)
    writer = Code(_WRITER % (_WITH_CONTRIB if is_on_1 else _WITH_RAW_OPS), (folder,))
    edits += [
        *folder_edits,
        Insert(at(call, body[index]), Code(f"{_SCALARS} = {{}}")),
        *map(_collected, summaries),
        Insert(at(call, call.statement), writer, order=1, paragraph=True),
        SetArgument(at(call), "host_call", _host_call(program, call), 11),
    ]
    return Fix("Move the scalar summaries into a `host_call`", tuple(edits), safe=False)


def _collected(summary: Call) -> Edit:
    tag, value = (text(summary, node) for node in _parts(summary) if node)
    tensor = summary.argument("tensor", 1)
    is_tensor = isinstance(tensor, Call) and tensor.api.startswith("tensorflow.")
    template = "${0}" if is_tensor else "${tensorflow.compat.v1.convert_to_tensor}(${0})"
    target = Code(f"{_SCALARS}[${{0}}]", (tag,))
    return Assign(at(summary, summary.statement), target, Code(template, (value,)))


def _host_call(program: Program, spec: Call) -> Code:
    """A spec that also serves evaluation must not write its values among those of training."""
    pair = f"(${{fresh:write_scalars}}, {_SCALARS})"
    mode = spec.argument_node("mode", 0)
    is_shared = sum(other.node is spec.node for other in program.calls(spec.api)) > 1
    if mode and syntax.is_reference(mode) and (is_shared or spec.argument("eval_metric_ops", 4)):
        is_training = "${0} == ${tensorflow.compat.v1.estimator.ModeKeys.TRAIN}"
        return Code(f"{pair} if {is_training} else None", (text(spec, mode),))
    return Code(pair)
