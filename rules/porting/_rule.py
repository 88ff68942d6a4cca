"""The base of this family's rules."""

from collections.abc import Iterator

from porter.analysis.program import Program
from porter.ascend.porting import obstacles
from porter.ascend.porting.routes import Route, choose_route
from porter.frameworks.tensorflow import TensorFlow
from porter.lint.rule import Diagnostic, ProgramRule


class PortingRule(ProgramRule):
    """Reads TensorFlow programs that are bound for an NPU, and only when it is selected."""

    opt_in = True
    routes: tuple[Route, ...] | None = None
    """The routes on which the rule ports, unless there is an obstacle. None if it only reports."""

    def check(self, program: Program) -> Iterator[Diagnostic]:
        if self.options.device != "ascend" or not isinstance(program.framework, TensorFlow):
            return
        route = program.derive(choose_route, self.options.framework_version)
        if self.routes is None or (route in self.routes and not program.derive(_is_blocked)):
            yield from self.examine(program, route)

    def examine(self, program: Program, route: Route) -> Iterator[Diagnostic]:
        raise NotImplementedError


def _is_blocked(program: Program) -> bool:
    return bool(program.derive(obstacles.multi_device)) or any(obstacles.on_tpu(program))
