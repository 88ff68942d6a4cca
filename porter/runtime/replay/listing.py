"""Writes nodes as lines of Python."""

from __future__ import annotations

import re
from collections import Counter
from typing import Any, Iterator

from ..lazy_modules import np
from .dataflow import Cone
from .rounding import Tensors
from .trace import Value

_WORD_START = re.compile(r"(?<=[a-z])(?=[A-Z])")
_VERSION = re.compile(r"V\d$|[_\d]+$")


class Listing:
    def __init__(self, tensors: Tensors) -> None:
        self._tensors = tensors
        self._counts: Counter[str] = Counter()
        self.names: dict[Value, str] = {}
        """An expression for each value so far."""

    def name(self, value: Value, hint: str) -> str:
        """Its number keeps it apart from keywords, and from all other names in a script."""
        words = _WORD_START.sub("_", _VERSION.sub("", hint.rpartition("/")[2])).lower()
        stem = "_".join(re.findall(r"[a-z][a-z\d]*", words)) or "value"
        self._counts[stem] += 1
        self.names[value] = f"{stem}_{self._counts[stem]}"
        return self.names[value]

    def constant(self, value: Value, array: Any) -> list[str]:
        literal = self._tensors.literal(np.asarray(array), value.dtype)
        if not value.is_float:
            self.names[value] = literal
            return []
        return [f"{self.name(value, value.name or 'constant')} = {literal}"]

    def statements(self, cone: Cone) -> Iterator[str]:
        """Each of the cone's given values must have a name."""
        known = {it: self.names[it] for it in cone.given if it in self.names}
        read = {*cone.wanted, *(value for node in cone.nodes for value in node.inputs)}
        for node in cone.nodes:
            inputs = [known.get(value) or self.names[value] for value in node.inputs]
            outputs = [self.name(value, value.name or node.kind) for value in node.outputs]
            made = dict(zip(outputs, node.outputs))
            for line in node.code(inputs, outputs):
                name, _, expression = line.partition(" = ")
                if name in made and expression in inputs:
                    self.names[made[name]] = expression
                elif name not in made or made[name] in read or not expression.startswith("result"):
                    yield line
