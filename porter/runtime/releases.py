"""Stops a run on a release of a framework that an adapter cannot work with."""

from __future__ import annotations

import importlib
import inspect
import re
from contextlib import contextmanager
from types import CodeType
from typing import Any, Iterable, Iterator, NamedTuple, NoReturn

from . import recording


class Release(NamedTuple):
    title: str
    version: str

    @property
    def number(self) -> tuple[int, ...]:
        """The major and minor number of a version such as `2.15.0rc1`."""
        return tuple(int(part) for part in re.findall(r"\d+", self.version)[:2])

    def require(self, private_names: Iterable[str]) -> None:
        """Stop the run unless this release has each of the names.

        A name is written `module:Class.attribute`. Where releases keep a thing in different
        places, those are joined by `|`. The last part may be an attribute that a class gives to
        its instances, or a local variable of a function.
        """
        missing = _missing(private_names)
        if missing:
            recording.current().fail(
                f"cannot record {self.title} {self.version}, which lacks {missing}. "
                f"Use another version of {self.title}, or a newer porter"
            )

    def require_portable(
        self, first: tuple[int, int], last_major: int, private_names: Iterable[str] = ()
    ) -> None:
        """A release that portable mode was not made for may draw in ways that it would miss."""
        if not first <= self.number < (last_major + 1,):
            self._refuse(f"it takes {self.title} {first[0]}.{first[1]} to {last_major}.x")
        missing = _missing(private_names)
        if missing:
            self._refuse(f"it lacks {missing}")

    @contextmanager
    def as_expected(self) -> Iterator[None]:
        try:
            yield
        except (AttributeError, ImportError, KeyError) as error:
            self._refuse(f"its insides are not as expected ({error})")

    def _refuse(self, reason: str) -> NoReturn:
        recording.current().fail(
            f"portable mode does not understand {self.title} {self.version}: {reason}. "
            "Use another version, or record without --portable (PORTER_PORTABLE)"
        )


def _missing(names: Iterable[str]) -> str:
    return ", ".join(name for name in names if not any(map(_exists, name.split("|"))))


def _exists(name: str) -> bool:
    module, _, path = name.strip().partition(":")
    *owners, last = path.split(".")
    try:
        owner: Any = importlib.import_module(module)
        for part in owners:
            owner = getattr(owner, part)
    except (AttributeError, ImportError):
        return False
    return not last or hasattr(owner, last) or last in _names_in_code(owner)


def _names_in_code(owner: Any) -> Iterator[str]:
    """The attributes that the methods of a class use, or the variables of a function."""
    if not isinstance(owner, type):
        yield from (name for code in _code_of(owner) for name in code.co_varnames)
        return
    for base in owner.__mro__:
        for member in vars(base).values():
            function = member.fget if isinstance(member, property) else member
            yield from (name for code in _code_of(function) for name in code.co_names)


def _code_of(function: Any) -> Iterator[CodeType]:
    if inspect.isfunction(function):
        yield getattr(inspect.unwrap(function), "__code__", function.__code__)
