"""Which adapter a program needs, and the base of this family's rules."""

from __future__ import annotations

from collections.abc import Iterator
from enum import Enum, auto

from porter.analysis.program import Program
from porter.analysis.trace import Call
from porter.frameworks.tensorflow import TensorFlow
from porter.lint.rule import Diagnostic, ProgramRule
from porter.rules.porting import _obstacles, _tables
from porter.rules.porting._paths import is_off_by_default


class Route(Enum):
    BRIDGE = auto()
    """A graph on TensorFlow 1: `npu_bridge`."""
    COMPAT = auto()
    """A graph on TensorFlow 2: the copy of `npu_bridge` in `npu_device.compat.v1`."""
    EITHER = auto()
    """A graph on an unknown version. The calls are the same, so the import can try both."""
    DEVICE = auto()
    """Eager code on TensorFlow 2: `npu_device.open`."""
    UNKNOWN = auto()
    """A graph on TensorFlow 1 but eager code on 2."""
    EAGER_ON_1 = auto()
    """No adapter runs this."""


GRAPH_ROUTES = (Route.BRIDGE, Route.COMPAT, Route.EITHER)


class PortingRule(ProgramRule):
    """Reads TensorFlow programs that are bound for an NPU, and only when it is selected."""

    opt_in = True
    routes: tuple[Route, ...] | None = None
    """The routes on which the rule ports, unless there is an obstacle. None if it only reports."""

    def check(self, program: Program) -> Iterator[Diagnostic]:
        if self.options.device != "ascend" or not isinstance(program.framework, TensorFlow):
            return
        route = program.derive(_choose, self.options.framework_version)
        if self.routes is None or (route in self.routes and not program.derive(_is_blocked)):
            yield from self.examine(program, route)

    def examine(self, program: Program, route: Route) -> Iterator[Diagnostic]:
        raise NotImplementedError


def eager_switches(program: Program) -> list[Call]:
    calls = program.calls("tensorflow.enable_{eager_execution,v2_behavior}")
    return [call for call in calls if not is_off_by_default(call)]


def _is_blocked(program: Program) -> bool:
    return bool(program.derive(_obstacles.multi_device)) or any(_obstacles.on_tpu(program))


def _choose(program: Program, setting: str | None) -> Route:
    styles = {training.style for training in program.training}
    is_graph = bool(styles - {"keras", "tape"} or program.calls(_tables.routes("graph-mode")))
    major = _major_version(program, setting)
    if major == 1:
        is_eager = eager_switches(program) and not is_graph
        return Route.EAGER_ON_1 if is_eager else Route.BRIDGE
    if program.calls("npu_device.open") and not program.calls("npu_device.compat.enable_v1"):
        return Route.DEVICE
    if is_graph:
        return Route.COMPAT if major else Route.EITHER
    is_eager_unasked = "tape" in styles and not eager_switches(program)
    return Route.DEVICE if major or is_eager_unasked else Route.UNKNOWN


def _major_version(program: Program, setting: str | None) -> int | None:
    """From the adapter that is already imported, or else from the setting or the code."""
    has_bridge, has_device = ("npu_bridge" in program.packages), ("npu_device" in program.packages)
    if has_bridge != has_device:
        return 1 if has_bridge else 2
    version = program.version(setting)
    return version[0] if version else None
