"""What the script takes gradients of, and with respect to which weights."""

from __future__ import annotations

import itertools
import weakref
from typing import Any, Iterable

from ... import sources

_counter = itertools.count()
by_number: weakref.WeakValueDictionary[int, Differentiated] = weakref.WeakValueDictionary()


class Differentiated:
    """It lives as long as its gradient function, or a step in which that ran."""

    def __init__(self, function: Any, parameters: Iterable[Any], gives_value: bool = False) -> None:
        self.function = function
        """The function or cell, where that is known."""
        self.parameters = tuple(parameters)
        self.gives_value = gives_value
        """Whether its function returns the loss before the gradients."""
        self.gives_auxiliary = False
        """Whether it returns no loss, but other results after the gradients."""
        self.source = sources.caller()
        self.number = next(_counter)
        by_number[self.number] = self

    @property
    def trained(self) -> tuple[Any, ...]:
        """Its parameters, if the script has listed them."""
        return () if any(it is None for it in self.parameters) else self.parameters
