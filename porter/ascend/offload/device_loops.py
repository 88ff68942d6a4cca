"""With npu_device, the loop is the script's own, and the adapter is told its trip count."""

from typing import NamedTuple

from porter.analysis import paths
from porter.analysis.program import Program
from porter.analysis.trace import Call, Callback, Loop, Site, Store
from porter.analysis.values import Computed, Symbol, Value
from porter.ascend.options import OptionValue
from porter.ascend.packages import imports_of
from porter.frameworks.tensorflow.execution import HOST_FUNCTIONS

_VARIABLE = "NPU_LOOP_SIZE"
_TO_TENSOR = ("constant", "convert_to_tensor")


class DeviceLoop(NamedTuple):
    """A loop over training steps."""

    call: Site
    """The outermost call of a `tf.function` around the loop."""
    trips: Value | None
    size: OptionValue | None
    """The setting in force at the call."""
    host_calls: list[Call]
    """The Python functions in the loop's graph. The adapter offloads no loop that has one."""


def find_loops(program: Program) -> list[DeviceLoop]:
    found: dict[Loop, DeviceLoop] = {}
    for training in (t for t in program.training if t.style == "tape"):
        for loop in training.call.within(Loop):
            compiled = [scope for scope in loop.within(Callback) if _is_function(scope.by)]
            if compiled and not (isinstance(loop.over, Call) and loop.over.api == "builtins.range"):
                call, trips = compiled[-1], _trips(loop.over)
                on_host = [c for c in program.calls(HOST_FUNCTIONS) if c.is_inside(loop)]
                found[loop] = DeviceLoop(call, trips, _size_for(program, call), on_host)
    return list(found.values())


def loop_sizes(program: Program) -> list[OptionValue]:
    """The settings that take effect, in order."""
    sizes = [size for size in environment_sizes(program) if not is_too_late(program, size)]
    for call in program.calls("npu_device.set_npu_loop_size"):
        if size := OptionValue.of_argument(call, "loop_size", 0):
            sizes.append(size)
    return sorted(sizes, key=lambda size: size.site.index)


def _size_for(program: Program, site: Site) -> OptionValue | None:
    earlier = [size for size in loop_sizes(program) if size.site.index <= site.index]
    return next((size for size in reversed(earlier) if paths.together(size.site, site)), None)


def environment_sizes(program: Program) -> list[OptionValue]:
    stores = (s for s in program.of(Store) if s.target.key and s.target.key.default == _VARIABLE)
    return [OptionValue(_VARIABLE, store, _number(store.value), None) for store in stores]


def is_too_late(program: Program, size: OptionValue) -> bool:
    return any(event.index < size.site.index for event in imports_of(program, "npu_device"))


def _trips(over: Value | None) -> Value | None:
    if not (isinstance(over, Call) and over.api == "tensorflow.range" and len(over.args) == 1):
        return None
    trips = over.args[0]
    while isinstance(trips, Call) and trips.name in _TO_TENSOR and trips.args:
        trips = trips.args[0]
    return trips


def _number(text: Value) -> Value:
    is_known = isinstance(text.default, str) and text.default.isdecimal()
    return Computed([text], int(text.default)) if is_known else Computed([text])


def _is_function(wrapper: Value) -> bool:
    while isinstance(wrapper, Call) and wrapper.receiver:
        wrapper = wrapper.receiver
    return isinstance(wrapper, Call | Symbol) and wrapper.api == "tensorflow.function"
