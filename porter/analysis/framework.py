"""The interface through which the linter learns about a framework."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterable
from functools import cache
from importlib import import_module
from pkgutil import iter_modules
from typing import ClassVar, NamedTuple

from porter.analysis.trace import Call, Trace

Version = tuple[int, ...]


class Training(NamedTuple):
    """A call that runs training steps.

    Each framework names its own styles. The style `other` is for calls that leave no object to
    which a hook could be attached.
    """

    call: Call
    style: str


class Framework(ABC):
    """A training framework. Each folder of `porter/frameworks` defines one subclass."""

    name: ClassVar[str]
    """As its makers write it, for messages."""
    packages: ClassVar[frozenset[str]]
    """The top-level packages whose import loads it."""
    mode_switches: ClassVar[str] = ""
    """The calls that have to come before any other use of it, written as in a table."""

    @abstractmethod
    def find_training(self, trace: Trace) -> Iterable[Training]:
        """The calls that train with this framework."""

    def infer_version(self, trace: Trace) -> Version | None:
        """The least version that the code allows, if the code shows it."""
        return None


@cache
def frameworks() -> tuple[Framework, ...]:
    """One instance for each folder of `porter/frameworks`."""
    package = import_module("porter.frameworks")
    modules = [import_module(m.name) for m in iter_modules(package.__path__, "porter.frameworks.")]
    return tuple(
        value()
        for module in modules
        for value in vars(module).values()
        if isinstance(value, type) and issubclass(value, Framework)
        if value.__module__ == module.__name__
    )
