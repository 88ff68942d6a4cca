"""What the script takes gradients of, and with respect to which weights."""

from __future__ import annotations

import itertools
import weakref
from typing import Any, Iterable

_counter = itertools.count()
by_number: weakref.WeakValueDictionary[int, Differentiated] = weakref.WeakValueDictionary()


class Differentiated:
    """It lives as long as its gradient function, or a step in which that ran."""

    def __init__(self, function: Any, parameters: Iterable[Any]) -> None:
        self.function = function
        """The function or cell, where that is known."""
        self.parameters = tuple(parameters)
        self.number = next(_counter)
        by_number[self.number] = self
