"""The random draws that a step of an input pipeline makes each time it runs."""

import ast
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from porter.analysis import syntax
from porter.analysis.api_tables import is_call, labels, listed, section
from porter.analysis.pipelines import is_dataset
from porter.analysis.program import Program
from porter.analysis.randomness.generators import HOST, private_draws
from porter.analysis.randomness.sources import find_sources, is_off
from porter.analysis.trace import Call, Callback, Entry, Handover, Loop, Site
from porter.analysis.values import UNKNOWN, Const, Frame, Instance, Value, leaves

_SAMPLE_METHODS = ("__getitem__", "__iter__", "__next__", "__call__")


class Draw(NamedTuple):
    call: Call
    generators: frozenset[object]
    """Names of global generators, or the call that made a private one."""
    is_python: bool
    kind: str = "sampling"


class Draws:
    def __init__(self, program: Program) -> None:
        sources = [s for s in find_sources(program) if s.kind != "initializer"]
        sources.sort(key=lambda source: source.kind != "shuffle")
        self._made = {
            s.call: Draw(s.call, frozenset(s.draws), _is_python(s.draws), s.kind)
            for s in sources
            if not s.is_unseen
            and not is_dataset(s.call)
            and not (s.seed and s.call.api.startswith(("sklearn.", "pandas.")))
        }
        self._all = [*self._made.values()] + [
            Draw(call, frozenset([made]), labels("generator-objects").get(made.api) == "python")
            for call, makers in program.derive(private_draws).items()
            for made in makers
            if not _is_made_for(made, call)
        ]
        self._called_back: dict[Value, list[Call]] = defaultdict(list)
        for call in program.of(Call):
            for step in {callback.by for callback in call.within(Callback)}:
                self._called_back[step].append(call)

    def under(self, step: Call) -> Iterator[tuple[Draw, Site]]:
        """The draws in the functions that `step` calls back, each with the place of its use."""
        inner = dict.fromkeys(self._called_back[step])
        for draw in self._all:
            if draw.call in inner and draw.call.api not in listed("random-layers"):
                yield draw, draw.call
        for call in inner:
            if call.name == "__call__" and call.receiver and not is_off(call.argument("training")):
                yield from ((draw, call) for draw in self.held_by(call.receiver))
        for value in step.args[:1]:
            yield from ((draw, step) for draw in self.held_by(value))

    def has_rival(self, draw: Draw, step: Call) -> bool:
        """Whether code outside `step` takes from the generator of `draw` once `step` has begun."""
        later = (other for other in self._all if other.call.index > step.index)
        others = (other for other in later if not other.call.is_called_back_by(step))
        return any(other.generators & draw.generators for other in others)

    def within(self, loop: Loop) -> Iterator[Draw]:
        """The draws that Python makes in `loop`, but for those in code that was handed over."""
        for draw in self._all:
            is_inside = draw.is_python and loop in draw.call.within(Loop)
            if is_inside and not any(c.index > loop.index for c in draw.call.within(Handover)):
                yield draw

    def held_by(self, value: Value) -> list[Draw]:
        """The random layers and transforms that `value` is, or is composed of."""
        return [self._made[p] for p in parts(value) if isinstance(p, Call) and p in self._made]

    def per_sample(self, code: Value) -> list[Draw]:
        """The draws of a generator, a sequence or a transform when it is asked for a sample."""
        owners = set(parts(code))
        yielded = {v for o in code.options if o.type == "generator" for v in o.inputs}
        return [draw for draw in self._all if _is_run_by(draw.call, owners, yielded)]

    def advanced_under(self, step: Call) -> list[Draw]:
        """The draws of the generators whose `next` items are taken by what `step` calls back."""
        inner = self._called_back[step]
        takers = {frame for frame in {call.frame for call in inner} if _calls_next(frame)}
        taken = (o for c in inner if c.frame in takers for arg in c.args for o in arg.options)
        items = {value for value in taken if not isinstance(value, Const) and value is not UNKNOWN}
        return [d for d in self._all if _is_run_by(d.call, set(), items)] if items else []


def parts(value: Value) -> list[Value]:
    """`value` and the callables that it is composed of, as a `Sequential` or a `Compose` is."""
    found = list(leaves(value))
    for part in found:
        is_listed = is_call(part, section("composites")) or part.type in listed("composite-types")
        if isinstance(part, Call) and is_listed:
            found += [leaf for leaf in leaves(*part.inputs) if leaf not in found]
    return found


def _is_python(draws: tuple[str, ...]) -> bool:
    return bool(draws) and set(draws).issubset(HOST)


def _calls_next(frame: Frame) -> bool:
    nodes = ast.walk(frame.function.node) if frame.function else ()
    return any(syntax.is_call_of(node, "next") for node in nodes)


def _is_run_by(site: Site, owners: set[Value], yielded: set[Value]) -> bool:
    if any(c.by in owners for c in site.within(Callback) if not isinstance(c, Handover)):
        return True
    for frame in (site.frame, *(entry.frame for entry in site.within(Entry))):
        if frame.function in owners or not yielded.isdisjoint(frame.yielded):
            return True
        name = getattr(frame.function and frame.function.node, "name", None)
        first = next(iter(frame.names.values()), None)
        if name in _SAMPLE_METHODS and isinstance(first, Instance) and first in owners:
            return True
    return False


def _is_made_for(generator: Call, draw: Call) -> bool:
    """Whether each call back from a framework makes its own generator, which no other shares."""
    callback = next(draw.within(Callback), None)
    return callback is not None and callback in generator.within(Callback)
