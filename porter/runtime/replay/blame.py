"""Names the lines behind a target."""

from __future__ import annotations

from typing import Any, Iterable, NamedTuple

from ..project import ProjectPaths, checksum
from ..sources import Source
from .checks import Check, Target
from .deviation import distance, size_of
from .origins import Origins
from .pairing import Pair, frames
from .storage import Recorded
from .trace import Call, Trace, Value, walk

# These are suspected only if nothing else lies between two pairs, or if they have changed a value.
_CONVERSIONS = ("Cast", "Identity", "IdentityN", "StopGradient")


class Place(NamedTuple):
    """A call, and where the user finds it."""

    call: Call
    stack: tuple[Source, ...]
    is_recorded: bool
    """Whether those are lines of the recorded script, which this machine has no equal copy of."""


class Blame:
    def __init__(
        self,
        own: Trace,
        recorded: Recorded,
        origins: tuple[Origins, Origins],
        pairs: Iterable[Pair],
        project: ProjectPaths,
    ) -> None:
        self._recorded = recorded
        self._project = project
        self._parents = {**origins[0].parents, **origins[1].parents}
        self._own = set(walk(own.calls))
        self._counterparts = {pair.recorded: pair.own for pair in pairs}
        self._paired = {own: other for other, own in self._counterparts.items()}
        stacks = {call.source for call in self._own}
        self._files = {line[0]: None for source in stacks for line in project.lines(source)}
        self._places: dict[Call, Place] = {}

    def nearest(self, check: Check, target: Target) -> Place | None:
        """The call that a tensor is named after."""
        pair = check.group.pair
        if pair and check.group.entry is not None and not pair.children:
            return self.place(pair.recorded)
        return self.place(target.calls[0]) if target.calls else pair and self.place(pair.recorded)

    def suspects(self, check: Check, target: Target) -> list[Place]:
        """The calls that may have caused an error, the likeliest first."""
        pair, is_gradient = check.group.pair, check.group.phase == "gradient"
        # A mask or a shape that an earlier layer has made is exact.
        nodes = [it for it in check.nodes_of(target) if any(each.is_float for each in it.outputs)]
        has_gaps = self._recorded.trace.has_gaps
        nodes = sorted(nodes, key=lambda node: not node.is_exact) if has_gaps else nodes
        own = [node.call for node in reversed(nodes) if node.call and (has_gaps or not is_gradient)]
        calls = list(dict.fromkeys([*target.calls, *(self._paired.get(it, it) for it in own)]))
        likely = [call for call in calls if not self._is_faithful(call, is_gradient)] or calls
        if pair and check.group.entry is not None and not pair.children:
            inside = set(walk([pair.own, pair.recorded]))
            outside = [call for call in likely if call not in inside]
            # An optimizer's arguments are not linked, so this holds what one side does to them.
            first = [it for it in outside if pair.own.kind == "update" and it.kind == "op"]
            # A function of the script may run inside this layer on one side only.
            within = [call for call in likely if call in inside]
            if has_gaps and not pair.own.is_leaf:  # The recording lacks the ops in that layer.
                first = [call for call in within if call is not pair.recorded]
            likely = [*first, pair.recorded, *within, *outside]
        places = [self.place(call) for call in likely or ([pair.recorded] if pair else [])]
        by_line = {place.stack[:1]: place for place in reversed(places)}
        distinct = [place for place in places if by_line[place.stack[:1]] is place]
        return [place for place in dict.fromkeys(distinct) if place.stack] or places[:1]

    def place(self, call: Call) -> Place:
        if call not in self._places:
            self._places[call] = self._place(call)
        return self._places[call]

    def layer_of(self, call: Call) -> Place | None:
        parent = self._parents.get(call)
        return self.place(parent) if parent and parent.kind == "layer" and parent.name else None

    def describe(self, place: Place | None) -> dict[str, Any]:
        stack = [{"file": it.file, "line": it.line} for it in place.stack] if place else []
        return {
            "op": place and place.call.op,
            "source": stack[0] if stack else None,
            "stack": stack[1:],
            "recorded": bool(place and place.is_recorded),
        }

    def _place(self, call: Call) -> Place:
        """The recorded line is what the device ran, so it is named where this machine has it."""
        own = call if call in self._own else self._counterparts.get(call)
        if call.kind == "draw" and call is not own:  # Draws are paired even if their lines differ.
            own = None
        stack = [] if call is own else frames(call)
        if stack and self._is_here(stack[0]):
            return Place(call, tuple(stack), False)
        if own and own.source:
            lines = self._project.lines(own.source)
            return Place(call, tuple(Source(file, line) for file, line, _ in lines), False)
        # Frames in files that the script's own step does not run belong to a patch or a port.
        start = next((n for n, it in enumerate(stack) if it.file in self._files), 0)
        stack = stack[start:]
        return Place(call, tuple(stack), bool(stack) and not self._is_here(stack[0]))

    def _is_here(self, line: Source) -> bool:
        here = checksum(str(self._project.folder / line.file), line.line)
        return line.file in self._files and here == self._recorded.checksums[line[:2]]

    def _is_faithful(self, call: Call, is_gradient: bool) -> bool:
        """Whether a call has only handed on what it was given, perhaps rounded."""
        if call in self._own:
            return call.op in _CONVERSIONS
        if not (call.inputs and call.outputs):
            return False
        ends: list[tuple[Value | None, Value | None]] = [(call.inputs[0], call.outputs[0])]
        if is_gradient:
            ends = [
                (
                    it.gradients.get(call.outputs[0]),
                    it.shares.get((call, read), it.gradients.get(read)),
                )
                for it in self._recorded.trace.backward
                for read in call.inputs
                if read in it.gradients
            ]
        return bool(ends) and all(self._is_handed_on(call, *it) for it in ends)

    def _is_handed_on(self, call: Call, first: Value | None, second: Value | None) -> bool:
        places = self._recorded.places
        if not (first and second and first in places and second in places):
            return call.op in _CONVERSIONS
        before, after = (self._recorded.array(value).reshape(-1) for value in (first, second))
        limit = size_of(before).l2 / 128 if call.op in _CONVERSIONS else 0.0
        return distance(before, after).l2 <= limit
