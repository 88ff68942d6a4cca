from collections.abc import Iterator

from porter.analysis.program import Program
from porter.ascend.packages import is_ported
from porter.ascend.porting.routes import Route
from porter.lint.editing import at
from porter.lint.rule import Diagnostic
from porter.rules.porting._examples import KERAS
from porter.rules.porting._rule import PortingRule


class UnknownVersion(PortingRule):
    """The program runs on TensorFlow 1 and on 2, which are ported in different ways.

    Plain Keras needs a session on the first and `npu_device.open` on the second. Set
    `framework-version` in `[tool.porter]` or `.porter.yaml`.
    """

    code = "PORT005"
    name = "unknown-version"
    routes = (Route.UNKNOWN,)
    why = "Each version has an adapter of its own, and the wrong one cannot be imported."
    source = "Huawei's porting guides for TensorFlow 1.15 and 2.6.5."
    bad = (KERAS % "",)
    good = (KERAS % "\ntf.random.set_seed(1)",)

    def examine(self, program: Program, route: Route) -> Iterator[Diagnostic]:
        if not is_ported(program):
            yield Diagnostic(
                at(program.training[0].call),
                "The code does not tell TensorFlow 1 from 2; "
                'set `framework-version` to "1.15" or "2.6" to port it',
            )
