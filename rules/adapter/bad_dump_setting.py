import re
from collections.abc import Iterator

from porter.analysis.paths import arms
from porter.analysis.trace import Store, Trace
from porter.analysis.values import NOTHING, Const, Value
from porter.ascend import options, schema
from porter.ascend.options import OptionValue, unwrapped
from porter.lint.rule import Diagnostic, ModuleRule, Severity
from porter.rewrite.edits import Fix
from porter.rules.adapter._examples import PORTED

_DUMP_CONFIG = "npu_bridge.DumpConfig"
_SWITCHES = ("enable_dump", "enable_dump_debug")
_MOST_STEPS = 100
_EXAMPLE = PORTED % "dump = DumpConfig(enable_dump=True, %s)"


class BadDumpSetting(ModuleRule):
    """The NPU's own dump is set up in a way that the adapter refuses.

    A dump needs a `dump_path`. `enable_dump` and `enable_dump_debug` exclude each other.
    `dump_step` is text such as `0|3-5|10`, and the modes are words from short lists. A bad value is
    only a warning where no dump is switched on.
    """

    code = "NPU010"
    name = "bad-dump-setting"
    why = "The run that was meant to collect the dump stops as its session starts."
    source = "The adapter's `npu_attrs.cc`, and its guide to collecting dumps."
    fix_safety = "Safe: a refused value is respelt where it has one meaning, as `0,5` has in `0|5`."
    triggers = ("dump_config", "DumpConfig", "parameter_map")
    bad = (_EXAMPLE % 'dump_step="0,5,10", dump_mode="ALL"',)
    good = (_EXAMPLE % 'dump_path="/tmp", dump_step="0|3-5", dump_mode="all"',)

    def check(self, trace: Trace) -> Iterator[Diagnostic]:
        for settings, is_complete in _groups(trace):
            yield from _switches(settings, is_complete)
            may_dump = any(s.name in _SWITCHES and not _is(s.value, False) for s in settings)
            for setting in settings:
                if problem := _problem(setting.name, unwrapped(setting.value).default):
                    severity: Severity | None = None if may_dump else "warning"
                    yield Diagnostic(setting.location, problem, _respelt(setting), severity)


def _groups(trace: Trace) -> Iterator[tuple[list[OptionValue], bool]]:
    """The settings of each dump, and whether no path can be set anywhere else."""
    for call in trace.calls(_DUMP_CONFIG):
        parameters = enumerate(schema.parameters(_DUMP_CONFIG))
        given = (OptionValue.of_argument(call, name, position) for position, name in parameters)
        yield list(filter(None, given)), not call.is_open
    for entry in options.optimizers(trace):
        yield [OptionValue.of_store(w.store, w.key) for w in entry.writes], bool(entry.added)
    writes = [store for store, group in options.global_writes(trace) if group == "dump_config"]
    yield list(map(_as_text, writes)), bool(trace.calls("npu_device.open"))


def _as_text(store: Store) -> OptionValue:
    """`npu_device` turns each value into text itself."""
    setting = OptionValue.of_store(store, store.target.name)
    is_step = setting.name == "dump_step" and setting.number is not None
    return setting._replace(value=Const(str(setting.number))) if is_step else setting


def _is(value: Value, truth: bool) -> bool:
    return type(value) is Const and bool(value.default) is truth


def _switches(settings: list[OptionValue], is_complete: bool) -> Iterator[Diagnostic]:
    last = {setting.name: setting for setting in settings}
    on = [last[name] for name in _SWITCHES if name in last and _is(last[name].value, True)]
    if len(on) == len(_SWITCHES):
        first, second = (arms(setting.site).items() for setting in on)
        if first <= second or second <= first:
            message = "`enable_dump` and `enable_dump_debug` cannot both be on"
            yield Diagnostic(on[1].location, message)
    paths = (setting.value for setting in settings if setting.name == "dump_path")
    if on and is_complete and all(_is(unwrapped(path), False) for path in paths):
        message = f"`{on[0].name}` needs a `dump_path`, which names a folder that exists"
        yield Diagnostic(on[0].location, message)


def _problem(name: str, value: object) -> str | None:
    if value is None or value is NOTHING:
        return None
    if choices := schema.TABLE["dump-choices"].get(name, "").split():
        listed = ", ".join(choices)
        return None if value in choices else f"`{name}` must be one of {listed}, not {value!r}"
    if name != "dump_step" or value == "":
        return None
    if not isinstance(value, str):
        return f"`dump_step` must be text such as '0|3-5|10', not {value!r}"
    parts = value.removesuffix("|").split("|")
    if len(parts) > _MOST_STEPS:
        return f"`dump_step` has {len(parts)} parts, and may have {_MOST_STEPS}"
    for part in parts:
        match = re.fullmatch(r"([0-9]{1,18})(?:-([0-9]{1,18}))?", part)
        if not match:
            return f"`dump_step` must be written like '0|3-5|10', not {value!r}"
        if match[2] and int(match[1]) >= int(match[2]):
            return f"The range {part} in `dump_step` must start below its end"
    return None


def _respelt(setting: OptionValue) -> Fix | None:
    literal = options.literal_in(setting.node)
    value = unwrapped(setting.value).default
    if not literal or (isinstance(value, int) and isinstance(setting.site, Store)):
        return None
    if not isinstance(value, str | int) or isinstance(value, bool):
        return None
    better = re.sub(r"\s*([|-])\s*", r"\1", re.sub("[,;\uff0c]", "|", str(value).strip().lower()))
    better = re.sub(r"(?<![0-9])([0-9]+)-\1(?![0-9])", r"\1", better)
    if not better or _problem(setting.name, better):
        return None
    return Fix(f"Write {better!r}", (options.respell(setting.site, literal, better),))
