"""The names that a cell's code uses. They tell what a graph may do, before it is compiled."""

from __future__ import annotations

import functools
import inspect
import re
from types import CodeType
from typing import Any, Iterator

from mindspore import nn

_DRAWS_ON_HOST = re.compile(r"random|^rand|rng$|^(rvs|shuffle|choice|permutation|normal|uniform)$")


def of_function(function: Any) -> frozenset[str]:
    """Its attributes, globals and free variables, and those of the functions defined in it."""
    code = getattr(inspect.unwrap(function), "__code__", None)
    return frozenset(_in_code(code)) if code else frozenset()


@functools.lru_cache(maxsize=None)
def of_construct(kind: type) -> frozenset[str]:
    """Those of a class's `construct`, and of the methods that it names, directly or not."""
    bases = kind.__mro__[: kind.__mro__.index(nn.Cell)]
    names, unread = {"construct"}, ["construct"]
    while unread:
        name = unread.pop()
        for method in filter(inspect.isfunction, (vars(base).get(name) for base in bases)):
            unread += of_function(method) - names
            names.update(unread)
    return frozenset(names)


def draws_on_host(name: str) -> bool:
    return bool(_DRAWS_ON_HOST.search(name))


def _in_code(code: CodeType) -> Iterator[str]:
    yield from (*code.co_names, *code.co_freevars)
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _in_code(constant)
