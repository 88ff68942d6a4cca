"""The two ways in which this family reads."""

from __future__ import annotations

from collections.abc import Iterator

from porter.analysis.trace import Trace
from porter.lint.rule import Diagnostic, ModuleRule, ProgramRule


class FileRule(ModuleRule):
    """Reports each place once."""

    def check(self, trace: Trace) -> Iterator[Diagnostic]:
        reports: dict[object, Diagnostic] = {}
        for report in self.find(trace):
            reports.setdefault((report.at, report.message), report)
        return iter(reports.values())

    def find(self, trace: Trace) -> Iterator[Diagnostic]:
        raise NotImplementedError


class FileAndProgramRule(FileRule, ProgramRule):
    """Also reads programs, for a fault whose parts may lie in several files."""

    def check(self, program: Trace) -> Iterator[Diagnostic]:
        is_relevant = any(self.concerns(script.text) for script in program.scripts)
        return super().check(program) if is_relevant else iter(())
