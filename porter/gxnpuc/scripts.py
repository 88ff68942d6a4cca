"""The names that a TensorFlow script gives to the nodes of its graph."""

import ast
import re
from collections import Counter
from collections.abc import Collection, Iterator
from functools import cached_property
from typing import NamedTuple

from porter.analysis.dataflow import ancestors, descendants
from porter.analysis.trace import Call, Callback, Loop, Trace, With
from porter.analysis.triage import is_test
from porter.analysis.values import Value, leaves
from porter.ascend.packages import is_ported
from porter.tables import TableFile

_APIS = TableFile(__file__, "scripts")
_ANY = ".+"


class Given(NamedTuple):
    """A `name=`, with the names of nodes that may come of it."""

    pattern: re.Pattern[str]
    example: str | None


class Export:
    """A script that writes out its graph. Its model is known by the layers that inputs reach."""

    def __init__(self, trace: Trace) -> None:
        self._calls = trace.of(Call)
        handles = {
            call.argument("string_handle", 0) for call in trace.calls("*.from_string_handle")
        }
        self._placeholders = [c for c, _ in trace.match(_APIS.labels("inputs")) if c not in handles]
        self._layers = trace.calls(_APIS["layers"])
        self._losses = trace.calls(_APIS["losses"])

    @cached_property
    def inputs(self) -> list[Call]:
        """The placeholders that feed the model, unlike those for labels."""
        used = set(ancestors(self._layers))
        tensors = [call for call in self._placeholders if not _is_scalar(call)]
        return [call for call in self._placeholders if call in used] or tensors[:1]

    def unnamed_end(self) -> Call | None:
        """The model's last layer, if neither it nor anything after it has a name."""
        varying = self._after(self.inputs)
        layers = [layer for layer in self._layers if layer in varying]
        inner = set(ancestors(value for layer in layers for value in layer.inputs))
        last = [layer for layer in layers if layer not in inner]
        if not self.inputs or (self._layers and not last):
            return None
        labels = [call for call in self._placeholders if call not in self.inputs]
        results = self._after(last or self.inputs) - self._after([*labels, *self._losses])
        ends = [call for call in self._calls if call in results and call not in self.inputs]
        layer_objects = [call.receiver for call in ends if isinstance(call.receiver, Call)]
        if any(map(is_named, (*ends, *layer_objects))):
            return None
        fetched = self._after([call for call in ends if call.name in ("run", "eval")])
        if not last and not all(_is(call, "ops") or call in fetched for call in ends):
            return None  # The model is built, and perhaps named, by code that is out of sight.
        return (last or self.inputs)[-1]

    def _after(self, sources: Collection[Value]) -> set[Value]:
        return set(descendants(sources, self._calls))


def export_in(trace: Trace) -> Export | None:
    is_export = trace.calls(_APIS["exports"]) and not trace.calls(_APIS["renaming"])
    return Export(trace) if is_export and not (is_ported(trace) or is_test(trace.script)) else None


def builds_a_graph(trace: Trace) -> bool:
    """Whether a script makes a graph's inputs, and keeps the graph with the names that it gave."""
    is_kept = trace.calls(_APIS["exports"]) or trace.calls(_APIS["saves"])
    has_inputs = trace.match(_APIS.labels("inputs"))
    return bool(is_kept and has_inputs and not trace.calls(_APIS["renaming"]))


def freezes_a_named_node(trace: Trace) -> bool:
    """Whether the export asks for a node by a name that the script gives."""
    arguments = (leaf for call in trace.calls(_APIS["exports"]) for leaf in leaves(*call.inputs))
    texts = (value.default for value in arguments if isinstance(value.default, str))
    asked = {name.strip() for text in texts for name in text.split(",")}
    return any(given.example in asked for given in given_names(trace))


def identities_without_input(trace: Trace) -> list[Call]:
    identities = trace.calls("tensorflow.identity")
    return [call for call in identities if not call.is_open and not call.argument("input", 0)]


def is_named(call: Call) -> bool:
    """Whether a call has a name, or may have one among its `**` arguments."""
    name = _name(call)
    return call.is_open if name is None else name.default is not None


def given_names(trace: Trace) -> Iterator[Given]:
    named = [call for call in trace.of(Call) if _is(call, "ops") and not _is(call, "not-ops")]
    paths = [(call, path) for call in named if is_named(call) for path in _paths(call)]
    uses = Counter(pattern.lower() for _, (pattern, _) in paths)
    for call, (pattern, example) in paths:
        is_repeated = uses[pattern.lower()] > 1 or any(call.within(Loop))
        if is_repeated:
            pattern = re.sub(r"(?=/)|$", r"(_\\d+)?", pattern)
        if any(call.within(Callback)):  # A framework may have opened scopes of its own.
            pattern = f"(.+/)?{pattern}"
        if _is(call, "prefixing") and call.api not in _APIS.labels("inputs"):
            pattern, example = f"{pattern}(/.+|_input)", example and f"{example}/..."
        elif pattern != _ANY:
            pattern += "(/.+)?"
        yield Given(re.compile(pattern), example)


def _paths(call: Call) -> Iterator[tuple[str, str | None]]:
    """Each full name that a call may have: as a pattern, and as text if all of it is known."""
    managers = [block.manager for block in call.within(With)][::-1]
    scopes = [m for m in managers if isinstance(m, Call) and _is(m, "scopes")]
    outer = [_part(m.args[0] if m.args else _name(m), m.argument_node("name", 0)) for m in scopes]
    name = _name(call)
    for option in name.options if name else [None]:
        parts = [*outer, _part(option, call.argument_node("name", _position(call)))]
        parts = [part for part in parts if part[0]]
        texts = [text for _, text in parts if text]
        yield "/".join(p for p, _ in parts), "/".join(texts) if len(texts) == len(parts) else None


def _part(value: Value | None, written: ast.expr | None) -> tuple[str, str | None]:
    if value and isinstance(value.default, str):
        return re.escape(value.default.rstrip("/")), value.default.rstrip("/")
    start = re.match(r"""f?["']([\w/]+)[%{"']""", ast.unparse(written)) if written else None
    is_choice = isinstance(written, ast.IfExp | ast.BoolOp)
    return f"{start[1]}.*" if start and not is_choice else _ANY, None


def _is_scalar(placeholder: Call) -> bool:
    shape = placeholder.argument_node("shape", 1)
    return isinstance(shape, ast.List | ast.Tuple) and not shape.elts


def _name(call: Call) -> Value | None:
    return call.argument("name", _position(call)) or call.kwargs.get("scope")


def _position(call: Call) -> int | None:
    position = _APIS.labels("inputs").get(call.api) or _APIS.labels("named").get(call.api)
    return int(position) if position else None


def _is(call: Call, group: str) -> bool:
    return call.api in _APIS.apis(group)
