from collections.abc import Iterator

from porter.analysis import insertion
from porter.analysis.paths import is_default, is_forced
from porter.analysis.program import Program
from porter.analysis.randomness.sources import Sources
from porter.analysis.trace import Branch, Call
from porter.analysis.values import NOTHING
from porter.lint.editing import at, insert
from porter.lint.rule import Diagnostic, ProgramRule
from porter.rewrite.edits import Code, Edit, Fix, SetArgument

_SETTING = "mindspore.device_context.cpu.op_tuning.threads_num"
_SETTING_SINCE = (2, 5)
_ONE_THREAD = f"""\
with ${{contextlib.suppress}}(AttributeError, RuntimeError):  # Old MindSpore, or set already.
    if ${{mindspore.get_context}}("device_target") == "CPU":
        ${{{_SETTING}}}(1)  # Makes dropout repeatable."""
_ACCELERATORS = {"Ascend", "Davinci", "GPU"}
_EXAMPLE = """
import mindspore as ms
from mindspore import nn
%s
ms.set_seed(7)
net = nn.SequentialCell(nn.Dense(4, 8), nn.Dropout(p=0.3))
ms.Model(net, loss, optimizer).train(1, data)
"""


class CpuDropout(ProgramRule):
    """MindSpore's dropout runs on the CPU, where no seed makes it repeatable.

    The kernel's threads share one random engine, so the masks depend on their timing. Two seeded
    runs may agree for a while and then part. `set_deterministic` and `runtime_num_threads` do not
    help; one thread for each op does.

    A script that selects Ascend or a GPU, be it by a flag's default, is not reported. Where porter
    cannot tell the device, as when it comes from a config file, the finding is a warning.
    """

    code = "RND015"
    name = "cpu-dropout"
    why = "The CPU reference run does not repeat itself, so it cannot judge an NPU run."
    source = "Observed on MindSpore 2.10, and read in the source of its CPU kernel."
    fix_safety = (
        "Unsafe: each op gets one thread, which keeps the dropout but slows a CPU run. Other "
        "devices are left alone, and so is MindSpore before 2.5, which lacks the setting."
    )
    bad = (_EXAMPLE % "",)
    good = (_EXAMPLE % '\nms.set_context(device_target="Ascend")',)

    def check(self, program: Program) -> Iterator[Diagnostic]:
        sources = program.derive(Sources)
        racy = {call for call, _ in sources.calls_with("racy")}
        dropouts = [s.call for s in sources.in_order if s.call in racy and s.kind == "dropout"]
        if not dropouts:
            return
        train = program.training[-1].call
        settings = [call for call in program.calls(_SETTING) if call.index < train.index]
        selections = _selections(program, train)
        devices = _devices(selections)
        if devices <= _ACCELERATORS or (settings and all(map(_is_one_thread, settings))):
            return
        first = next((call for call in dropouts if call.script is program.script), dropouts[0])
        others = len({call.node for call in dropouts}) - 1
        is_certain = devices == {"CPU"}
        yield Diagnostic(
            at(first),
            f"{first.label}{f' (and {others} more)' if others else ''} draws other masks in each "
            f"run {'on' if is_certain else 'if the device is'} the CPU, even when seeded",
            self._fix(program, selections, first),
            severity=None if is_certain else "warning",
        )

    def _fix(self, program: Program, selections: list[Call], dropout: Call) -> Fix | None:
        version = program.version(self.options.framework_version)
        if version and version < _SETTING_SINCE[: len(version)]:
            return None
        train = program.training[0].call
        edits: list[Edit]
        if settings := program.calls(_SETTING):
            if not all(call.is_plain and call.index < train.index for call in settings):
                return None
            edits = [SetArgument(at(call), "num", Code("1"), 0) for call in settings]
        else:
            earlier = [call for call in selections if call.index < train.index]
            place = (
                insertion.after_on_every_path(earlier[-1], train)
                if earlier
                else insertion.preamble(program, min(dropout, train, key=lambda call: call.index))
            )
            edits = [insert(place, Code(_ONE_THREAD), order=100, paragraph=True)]
        return Fix("Run each CPU op on one thread", tuple(dict.fromkeys(edits)), safe=False)


def _is_one_thread(setting: Call) -> bool:
    threads = setting.argument("num", 0)
    return threads is not None and all(option.default == 1 for option in threads.options)


def _selections(program: Program, train: Call) -> list[Call]:
    calls = program.calls("mindspore.{set_context,set_device}")
    return [
        call
        for call in calls
        if call.index < train.index and (call.argument("device_target", 0) or call.is_open)
    ]


def _devices(selections: list[Call]) -> set[object]:
    """What the device may be when the flags are left alone. `NOTHING` is one that is not known."""
    devices: set[object] = set()
    for call in reversed(selections):
        taken = {is_forced(branch) or is_default(branch) for branch in call.within(Branch)}
        if False in taken:
            continue
        target = call.argument("device_target", 0)
        devices |= {option.default for option in target.options} if target else {NOTHING}
        if None not in taken:
            break
    return devices or {"CPU"}
