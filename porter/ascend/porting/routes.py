"""Which adapter a program needs."""

from enum import Enum, auto

from porter.analysis.api_tables import section
from porter.analysis.paths import is_off_by_default
from porter.analysis.program import Program
from porter.analysis.trace import Call
from porter.ascend.packages import major_version
from porter.tables import TableFile

ROUTES = TableFile(__file__, "routes")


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


def eager_switches(program: Program) -> list[Call]:
    calls = program.calls(section("switches")["eager"])
    return [call for call in calls if not is_off_by_default(call)]


def choose_route(program: Program, setting: str | None) -> Route:
    styles = {training.style for training in program.training}
    is_graph = bool(styles - {"keras", "tape"} or program.calls(section("switches")["graph"]))
    major = major_version(program, setting)
    if major == 1:
        is_eager = eager_switches(program) and not is_graph
        return Route.EAGER_ON_1 if is_eager else Route.BRIDGE
    if program.calls("npu_device.open") and not program.calls("npu_device.compat.enable_v1"):
        return Route.DEVICE
    if is_graph:
        return Route.COMPAT if major else Route.EITHER
    is_eager_unasked = "tape" in styles and not eager_switches(program)
    return Route.DEVICE if major or is_eager_unasked else Route.UNKNOWN
