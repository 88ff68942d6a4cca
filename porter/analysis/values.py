"""What an expression may stand for, as far as can be told without running it."""

from __future__ import annotations

import ast
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from porter.source.document import Script

NOTHING: Any = type("Nothing", (), {})()
ANY_TYPE = "?"
_MOST_OPTIONS = 32
_MOST_REPEATED_ITEMS = 10_000


class Value:
    """Something that the analysis knows only by what it was computed from."""

    inputs: tuple[Value, ...] = ()
    type = ANY_TYPE
    """The canonical name under which this value's attributes are looked up."""
    default: Any = NOTHING
    """The Python value when every command-line flag is left alone, if that is known."""

    @property
    def options(self) -> tuple[Value, ...]:
        return (self,)

    def absorb(self, *values: Value) -> None:
        """Note that `values` were written into this object."""
        if self is not UNKNOWN:
            self.inputs = (*self.inputs, *values)


UNKNOWN = Value()


class Computed(Value):
    def __init__(self, inputs: Iterable[Value], default: Any = NOTHING) -> None:
        self.inputs = tuple(inputs)
        self.default = default


class Converted(Computed):
    """The result of a call that always gives one of Python's scalars, named by `scalar`."""

    def __init__(self, inputs: Iterable[Value], default: Any, scalar: str) -> None:
        super().__init__(inputs, default)
        self.scalar = scalar


class Position(Computed):
    """The count that `enumerate` gives with an element."""


class Unpacked(Computed):
    """A parameter's value, which is some unknown part of what `*` or `**` passed."""


class Const(Value):
    def __init__(self, value: Any) -> None:
        self.default = value

    def absorb(self, *values: Value) -> None:
        pass


NONE = Const(None)


class Flag(Value):
    """A command-line flag of argparse or absl."""

    def __init__(self, name: str, default: Any = NOTHING) -> None:
        self.name = name
        self.default = default


class Symbol(Value):
    """A module, class or function from outside the program."""

    def __init__(self, written: str, api: str) -> None:
        self.written = written
        self.api = self.type = api
        self.children: dict[str, Symbol] = {}

    def absorb(self, *values: Value) -> None:
        pass


class Member(Value):
    """An attribute or an item of an object whose class is not the program's own."""

    def __init__(self, owner: Value, name: str, api: str, key: Value | None = None) -> None:
        self.owner = owner
        self.name = name
        self.api = api
        self.key = key
        self.inputs = (owner,) if key is None else (owner, key)

    def absorb(self, *values: Value) -> None:
        self.owner.absorb(*values)


class Union(Value):
    """One of several values, depending on the path taken."""

    def __init__(self, options: tuple[Value, ...]) -> None:
        self.inputs = options

    @property
    def options(self) -> tuple[Value, ...]:
        return self.inputs

    def absorb(self, *values: Value) -> None:
        for option in self.inputs:
            option.absorb(*values)


class Sequence(Value):
    """A list, tuple, set or generator. Unless `exact`, its length and order are unknown."""

    def __init__(self, kind: str, items: Iterable[Value], exact: bool = True) -> None:
        self.type = kind
        self._hold(tuple(items), exact)

    def absorb(self, *values: Value) -> None:
        self._hold((*self.inputs, *values), exact=False)

    def _hold(self, items: tuple[Value, ...], exact: bool) -> None:
        """A long one drops its repeats, or a few dozen lines of `a += a` would fill the memory."""
        self.inputs = items if len(items) <= _MOST_REPEATED_ITEMS else tuple(dict.fromkeys(items))
        self.exact = exact and len(self.inputs) == len(items)


class Mapping(Value):
    """A dict: the entries whose keys are known, and the pairs whose keys are not."""

    type = "dict"

    def __init__(self) -> None:
        self.entries: dict[Any, Value] = {}
        self.others: list[tuple[Value, Value]] = []

    def put(self, key: Value, value: Value) -> None:
        if type(key) is Const:
            self.entries[key.default] = value
            self.absorb(value)
        elif (key, value) not in self.others:
            self.others.append((key, value))
            self.absorb(key, value)

    def pairs(self) -> list[tuple[Value, Value]]:
        return [(Const(key), value) for key, value in self.entries.items()] + self.others


class Namespace(Value):
    """Anything with names that an assignment can bind."""

    def __init__(self, journal: object) -> None:
        self.names: dict[str, Value] = {}
        self.history: list[tuple[int, str, Value | None]] = []
        """Each binding: the interpreter's clock, its name, and what it replaced."""
        self.journal = journal

    def names_at(self, clock: int) -> dict[str, Value]:
        """The bindings as they were at a site with this clock."""
        names: dict[str, Value | None] = dict(self.names)
        for moment, name, replaced in reversed(self.history):
            if moment <= clock:
                break
            names[name] = replaced
        return {name: value for name, value in names.items() if value is not None}


class Flags(Namespace):
    """absl's `FLAGS`, or what `parse_args` returns."""


class Frame(Namespace):
    """The variables of a module, a class body, a comprehension or one call of a function."""

    def __init__(
        self, journal: object, script: Script, parent: Frame | None, function: Function | None
    ) -> None:
        super().__init__(journal)
        self.script = script
        self.parent = parent
        self.function = function
        self.module: Frame = parent.module if parent else self
        self.declared: dict[str, Frame] = {}
        self.stars: list[Symbol] = []
        self.returned: list[Value] = []
        self.yielded: list[Value] = []
        self.is_class_body = False

    @property
    def arguments(self) -> list[Value]:
        """What the function was called with."""
        return list(self.names_at(0).values())

    def holder(self, name: str) -> Frame | None:
        frame: Frame | None = self
        while frame and name not in frame.names:
            frame = frame.parent
        return frame


class Module(Value):
    """A module of the program. A folder without `__init__.py` has no frame."""

    def __init__(self, folder: str | None) -> None:
        self.folder = folder
        self.frame: Frame | None = None


@dataclass(eq=False, repr=False)
class Function(Value):
    node: ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda
    closure: Frame
    statement: ast.stmt
    owner: Class | None = None
    binding: str = "method"


@dataclass(eq=False, repr=False)
class Partial(Value):
    """A callable with arguments filled in, or wrapped by something like `tf.function`."""

    target: Value
    args: tuple[Value, ...] = ()
    kwargs: dict[str, Value] = field(default_factory=dict)
    wrapper: Value | None = None


class Class(Namespace):
    def __init__(self, journal: object, node: ast.ClassDef, bases: list[Value]) -> None:
        super().__init__(journal)
        self.node = node
        local = [base for base in bases if isinstance(base, Class)]
        inherited = [ancestor for base in local for ancestor in base.lineage]
        self.lineage: list[Class] = [self, *reversed(dict.fromkeys(reversed(inherited)))]
        foreign = [b for b in bases if isinstance(b, Symbol) and not b.api.startswith("builtins.")]
        foreign += [symbol for base in local for symbol in base.foreign]
        self.foreign: list[Symbol] = list(dict.fromkeys(foreign))

    def find(self, name: str, after: Class | None = None) -> Value | None:
        start = self.lineage.index(after) + 1 if after in self.lineage else 0
        return next((c.names[name] for c in self.lineage[start:] if name in c.names), None)


class Instance(Namespace):
    """An object of one of the program's classes."""

    def __init__(self, journal: object, cls: Class) -> None:
        super().__init__(journal)
        self.cls = cls
        self.base: Value | None = None
        """The call that initialised its base class, where that is a framework's."""


class Super(Value):
    def __init__(self, instance: Instance, after: Class) -> None:
        self.instance = instance
        self.after = after


_CONTAINERS = frozenset([Union, Sequence, Mapping])


def union(values: Iterable[Value]) -> Value:
    options: dict[object, Value] = {}
    for value in values:
        for option in value.options:
            key = (type(option.default), option.default) if type(option) is Const else option
            options.setdefault(key, option)
    found = tuple(options.values())
    if len(found) > _MOST_OPTIONS:
        found = (*found[: _MOST_OPTIONS - 1], Computed(found[_MOST_OPTIONS - 1 :]))
    if len(found) > 1:
        return Union(found)
    return found[0] if found else UNKNOWN


def leaves(*values: Value) -> list[Value]:
    """What `values` may be or hold, looking into lists, dicts and unions."""
    found: dict[Value, None] = {}
    opened: set[Value] = set()
    pending = list(reversed(values))
    while pending:
        value = pending.pop()
        if type(value) not in _CONTAINERS:
            found[value] = None
        elif value not in opened:
            opened.add(value)
            pending += reversed(value.inputs)
    return list(found)


def is_none(value: Value) -> bool:
    """Whether `value` is None on every run, and not just by default."""
    return type(value) is Const and value.default is None


def as_base(value: Value) -> Value:
    """For an object of a subclass of an outside class: the call that initialised that base."""
    return (value.base or value) if isinstance(value, Instance) else value


def root_of(value: Value) -> Value:
    """The object at the start of a chain of attributes."""
    while isinstance(value, Member):
        value = value.owner
    return value
