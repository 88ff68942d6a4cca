import ast
import re
from collections.abc import Iterator

from porter.analysis.trace import Trace
from porter.ascend import schema
from porter.ascend.options import LOOP_SIZE, Option, has_one_shot_iterator, literal_in, map_writes
from porter.lint.editing import at, text
from porter.lint.rule import Diagnostic, ModuleRule
from porter.rewrite.edits import Code, Fix, Replace
from porter.rules.adapter._examples import OPTION


class WrongOptionField(ModuleRule):
    """A `parameter_map` value is put in a field that the adapter does not read.

    Each key is read from one of `.b` (a switch), `.i` (a number) and `.s` (bytes). The other fields
    take a value without complaint, and the right one then reads as false, 0 or empty.
    """

    code = "NPU002"
    name = "wrong-option-field"
    why = "The adapter reads the option as false, 0 or empty, whatever the script gave."
    source = "The adapter's `npu_attrs.cc`; observed on TensorFlow 1.15."
    fix_safety = (
        "A constant that has one meaning in the right field is moved there. Unsafe: the option "
        "starts to act, and some releases read another field."
    )
    triggers = ("parameter_map",)
    bad = (OPTION % '["op_debug_level"].s = b"2"',)
    good = (OPTION % '["op_debug_level"].i = 2', OPTION % '["use_off_line"].b = 1')

    def check(self, trace: Trace) -> Iterator[Diagnostic]:
        known = schema.fields(self.options.npu_options)
        for write in map_writes(trace):
            right = known.get(write.key)
            if right and write.field != right:
                wrong = f"not `.{write.field}`" if write.field else "and cannot be assigned whole"
                message = f"`{write.key}` is read from the field `.{right}`, {wrong}"
                is_ruled_out = write.key == LOOP_SIZE and has_one_shot_iterator(trace)
                yield Diagnostic(
                    at(write.store), message, None if is_ruled_out else _move(write, right)
                )


def _move(write: Option, field: str) -> Fix | None:
    store, item, node = write.store, write.item_node, write.store.value_node
    if not (item and node and isinstance(item.slice, ast.Constant)):
        return None
    edits = [Replace(at(store), Code(f"${{0}}.{field}", (text(store, item),)))]
    if literal := literal_in(node):
        value = _converted(literal.value, write.key, field)
        if value is None:
            return None
        edits.append(Replace(at(store, node), Code(value)))
    elif write.field and {write.field, field} != {"b", "i"}:
        return None
    return Fix(f"Set `.{field}`", tuple(edits), safe=False)


def _converted(value: object, key: str, field: str) -> str | None:
    word = value.decode(errors="replace") if isinstance(value, bytes) else str(value)
    switch = {"true": True, "1": True, "false": False, "0": False}.get(word.lower())
    if field == "b":
        return None if switch is None else str(switch)
    if field == "i":
        if re.fullmatch(r"-?[0-9]{1,18}", word):
            return str(int(word))
        return None if switch is None or key == LOOP_SIZE else str(int(switch))
    if key == "jit_compile" and switch is not None:
        return f'b"{str(switch).lower()}"'
    is_plain = value is not None and re.fullmatch(r"[\w ./|,*-]*", word, re.ASCII)
    return f'b"{word}"' if is_plain and not isinstance(value, bool) else None
