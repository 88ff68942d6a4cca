"""A script that trains, with the local modules that it imports."""

import ast
from collections import Counter
from collections.abc import Callable, Hashable
from functools import cached_property
from typing import Any, TypeVar

from porter.analysis.framework import Framework, Training, Version, frameworks
from porter.analysis.paths import is_repeated
from porter.analysis.trace import Call, Handover, Site, Trace

T = TypeVar("T")


class Program(Trace):
    def __init__(self, trace: Trace, framework: Framework, training: list[Training]) -> None:
        super().__init__(trace.script, trace.scripts, trace.events, trace.flags)
        self.framework = framework
        self.training = training
        self._derived: dict[Hashable, Any] = {}

    def derive(self, analyse: Callable[..., T], *args: Hashable) -> T:
        """`analyse(self, *args)`, worked out once for all the rules that ask.

        Where the framework has its own subclass of an analysis, that is used.
        """
        analyse = next((own for own in self.framework.analyses if analyse in own.__mro__), analyse)
        key = (analyse, args)
        if key not in self._derived:
            self._derived[key] = analyse(self, *args)
        result: T = self._derived[key]
        return result

    def training_in(self, style: str) -> list[Call]:
        return [training.call for training in self.training if training.style == style]

    def runs_often(self, site: Site) -> bool:
        """Whether a loop, a framework or several callers lead to `site`."""
        return is_repeated(site) or self._visits[site.node] > 1

    @cached_property
    def _visits(self) -> Counter[ast.AST]:
        return Counter(call.node for call in self.of(Call))

    def version(self, setting: str | None) -> Version | None:
        """The framework's version from the setting, or else the least that the code allows."""
        return parse_version(setting) or self.derive(self.framework.infer_version)


def parse_version(text: str | None) -> Version:
    return tuple(int(part) for part in (text or "").split(".") if part.isdigit())


def find_program(trace: Trace) -> Program | None:
    """`trace` as a program, if it trains. Its framework is the one that trains first."""
    found = {
        training: framework
        for framework in frameworks()
        for training in framework.find_training(trace)
        if not any(training.call.within(Handover))
    }
    ordered = sorted(found, key=lambda training: training.call.index)
    return Program(trace, found[ordered[0]], ordered) if found else None
