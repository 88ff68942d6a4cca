"""Ways to get between a script and its framework."""

from __future__ import annotations

import functools
import inspect
import sys
import threading
import weakref
from contextlib import contextmanager, suppress
from typing import Any, Callable, Iterator

_changes: weakref.WeakKeyDictionary[Any, list[object]] = weakref.WeakKeyDictionary()


def wrap(original: Callable[..., Any], around: Callable[..., Any]) -> Callable[..., Any]:
    """A function that looks like `original` and calls `around(original, ...)`."""

    @functools.wraps(original)
    def wrapper(*args: Any, **kwargs: Any) -> Any:
        return around(original, *args, **kwargs)

    # Keras reads signatures without following __wrapped__, and AutoGraph spares marked functions.
    vars(wrapper).update(autograph_info__=None)
    with suppress(ValueError):  # A function written in C may have no signature.
        vars(wrapper).update(__signature__=inspect.signature(original))
    return wrapper


@contextmanager
def replaced(owner: Any, name: str, value: object) -> Iterator[None]:
    """Set an attribute of a class or an instance for a while, unseen by Keras's own tracking."""
    base: Any = next(kind for kind in (type, threading.local, object) if isinstance(owner, kind))
    missing = object()
    previous = vars(owner).get(name, missing)
    base.__setattr__(owner, name, value)
    try:
        yield
    finally:
        if previous is missing:
            base.__delattr__(owner, name)
        else:
            base.__setattr__(owner, name, previous)


def patch(owner: Any, name: str, around: Callable[..., Any]) -> None:
    """Wrap a class's method for good."""
    setattr(owner, name, wrap(getattr(owner, name), around))


def patch_once(owner: Any, name: str, around: Callable[..., Any]) -> None:
    """The same, unless this `around` is there already."""
    if is_first_change(owner, (name, around)):
        patch(owner, name, around)


def is_first_change(target: Any, change: object) -> bool:
    """Whether a class or a function has yet to get a change. From now on, it counts as made."""
    is_first = change not in changes_to(target)
    if is_first:
        changes_to(target).append(change)
    return is_first


def changes_to(target: Any) -> list[object]:
    return _changes.setdefault(target, [])


def patch_function(function: Callable[..., Any], around: Callable[..., Any]) -> None:
    """Wrap a function for good, in every module that has imported it."""
    name, wrapper = function.__name__, wrap(function, around)
    for module in list(sys.modules.values()):
        # Plain getattr would wake lazy modules.
        if inspect.getattr_static(module, name, None) is function:
            setattr(module, name, wrapper)


def changing(**changes: Callable[[Any], Any]) -> Callable[..., Any]:
    """An `around` that passes the named arguments, where they are given, through functions."""

    def around(original: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
        for name, change in changes.items():
            if name in kwargs:
                kwargs[name] = change(kwargs[name])
        names = inspect.signature(original).parameters
        given = [changes[key](arg) if key in changes else arg for key, arg in zip(names, args)]
        return original(*given, *args[len(given) :], **kwargs)

    return around


def bind(function: Callable[..., Any], *args: Any, **kwargs: Any) -> dict[str, Any]:
    """The arguments of a call by their names, without the defaults."""
    return {**dict(zip(inspect.signature(function).parameters, args)), **kwargs}
