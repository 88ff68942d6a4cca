import ast
from collections.abc import Iterator

from porter.analysis.trace import Trace
from porter.ascend import options, schema
from porter.lint.editing import at, text
from porter.lint.rule import Diagnostic, ModuleRule
from porter.rewrite.edits import Code, Fix, Replace
from porter.rules.adapter._examples import OPTION


class UnknownOption(ModuleRule):
    """An option is set that the adapter does not have.

    The adapter looks up the `parameter_map` keys that it knows, and never sees the others. A key
    that resembles none of them is only a warning, since it may belong to another release.
    `npu_device.global_options()` raises ValueError on an unknown name.
    """

    code = "NPU001"
    name = "unknown-option"
    why = "The run goes on without the option, or stops before it trains."
    source = "The adapter's `npu_attrs.cc` and `npu_device/configs`."
    fix_safety = (
        "A clear misspelling is corrected. That is unsafe for a `parameter_map` key, since a value "
        "that was never read starts to act, and safe in `global_options()`, where the line failed."
    )
    triggers = ("parameter_map", "global_options")
    bad = (
        OPTION % '["precison_mode"].s = b"allow_mix_precision"',
        "import npu_device\n\nnpu_device.global_options().dump_config.enable_dmup = True\n",
    )
    good = (OPTION % '["precision_mode"].s = b"allow_mix_precision"',)

    def check(self, trace: Trace) -> Iterator[Diagnostic]:
        yield from self._keys(trace)
        yield from self._attributes(trace)

    def _keys(self, trace: Trace) -> Iterator[Diagnostic]:
        known = schema.fields(self.options.npu_options)
        for write in options.map_writes(trace):
            if write.key in known:
                continue
            store, key = write.store, write.item_node.slice if write.item_node else None
            meant, is_clear = schema.nearest(write.key, known)
            fix = None
            is_ruled_out = meant == options.LOOP_SIZE and options.has_one_shot_iterator(trace)
            if meant and is_clear and not is_ruled_out and isinstance(key, ast.Constant):
                fix = Fix(f"Write `{meant}`", (options.respell(store, key, meant),), safe=False)
            hint = f"; did you mean `{meant}`?" if meant else f". {schema.EXTEND}"
            message = f"The adapter reads no option `{write.key}`{hint}"
            yield Diagnostic(at(store, key), message, fix, None if meant else "warning")

    def _attributes(self, trace: Trace) -> Iterator[Diagnostic]:
        groups = schema.TABLE["global-options"]
        for store, group in options.global_writes(trace):
            name, node = store.target.name, store.node
            known = [*groups.get(group, "").split(), *schema.added(self.options.npu_options)]
            if group not in groups or name in known:
                continue
            meant, is_clear = schema.nearest(name, known)
            homes = [home for home, names in groups.items() if name in names.split()]
            hint = f"; it belongs to `{homes[0]}`" if homes else schema.advice(name, meant)
            fix = None
            if is_clear and not homes and isinstance(node, ast.Attribute):
                code = Code(f"${{0}}.{meant}", (text(store, node.value),))
                fix = Fix(f"Write `{meant}`", (Replace(at(store), code),))
            yield Diagnostic(at(store), f"`{group}` has no option `{name}`{hint}", fix)
