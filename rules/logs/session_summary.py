from collections.abc import Iterator

from porter.analysis.api_tables import section
from porter.analysis.program import Program
from porter.ascend.packages import is_ported
from porter.frameworks.tensorflow.graphs import same_graph
from porter.frameworks.tensorflow.liveness import needed
from porter.frameworks.tensorflow.training import fetches
from porter.lint.editing import at
from porter.lint.rule import Diagnostic, ProgramRule
from porter.rules.logs._examples import MINIMIZE, PORTED_SESSION, SESSION

_MERGED = (
    f'tf.summary.scalar("loss", loss)\n{MINIMIZE}\ntrain_op = [train_op, tf.summary.merge_all()]'
)


class SessionSummary(ProgramRule):
    """A ported program fetches summary ops through `sess.run`.

    The adapter has no way to send these to the host. Fetch the values themselves and write them
    as `tf.Summary` messages, or move to an NPUEstimator with a `host_call`.
    """

    code = "LOG005"
    name = "session-summary"
    severity = "warning"
    why = "Summaries made on the device never reach the host, so TensorBoard stays empty."
    source = "Huawei's page on log and summary operators."
    bad = (PORTED_SESSION % _MERGED,)
    good = (SESSION % _MERGED, PORTED_SESSION % f'tf.summary.scalar("unused", loss)\n{MINIMIZE}')

    def check(self, program: Program) -> Iterator[Diagnostic]:
        summaries = program.calls(section("summaries")) if is_ported(program) else []
        if not summaries or all(style != "session" for _, style in program.training):
            return
        merges = [
            merge
            for merge in program.calls("tensorflow.summary.merge_all")
            if any(s.index < merge.index and same_graph(program, s, merge) for s in summaries)
        ]
        computed = needed(filter(None, map(fetches, program.calls("tensorflow.Session.run"))))
        found = [call for call in (*merges, *summaries) if call in computed]
        if found:
            message = (
                f"{found[0].label} is fetched by `sess.run`, which gets no summaries from the NPU"
            )
            yield Diagnostic(at(found[0]), message)
