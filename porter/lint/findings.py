"""From what rules report to the findings that a user sees."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

from porter.lint.registry import family, rules_matching
from porter.lint.results import Finding
from porter.lint.rule import Diagnostic, Rule, Severity
from porter.rewrite.edits import Fix
from porter.source.document import Document

_LISTED_LINES = 8
_REPORTED_CHARACTERS = 4000


class Fault(NamedTuple):
    """A report placed in its file's text. It holds no syntax tree, so it can leave a worker."""

    path: Path
    start: tuple[int, int]
    end: tuple[int, int]
    code: str
    name: str
    severity: Severity
    message: str
    source_line: str
    fixes: tuple[Fix, ...] = ()
    summed: bool = False
    cell: int | None = None
    reported_text: str = ""
    """The start of the code at fault. With `line_above`, it is what a baseline goes by."""
    line_above: str = ""

    @classmethod
    def reported(cls, rule: Rule, report: Diagnostic, document: Document) -> Fault:
        line, column, end_line, end_column = report.at.span
        return cls(
            document.path,
            (line, document.characters(line, column) + 1),
            (end_line, document.characters(end_line, end_column) + 1),
            rule.code,
            rule.name,
            report.severity or rule.severity,
            report.message,
            "",
            (report.fix,) if report.fix else (),
            report.summed,
            reported_text=document.segment(report.at.span)[:_REPORTED_CHARACTERS],
            line_above=_code_above(document, line),
        ).placed(document)

    @classmethod
    def of_tool(
        cls, name: str, path: Path, message: str, at: tuple[int, int] = (1, 1), line: str = ""
    ) -> Fault:
        [rule] = rules_matching(name)
        return cls(path, at, at, rule.code, rule.name, rule.severity, message, line)

    def placed(self, document: Document) -> Fault:
        """With its source line, and with its lines counted as the author of `document` does."""
        cell, number, text = document.line(self.start[0])
        start, end = (number, self.start[1]), (number + self.end[0] - self.start[0], self.end[1])
        return self._replace(cell=cell, start=start, end=end, source_line=text)

    def finding(self) -> Finding:
        fix = min(self.fixes, key=lambda fix: not fix.safe, default=None)
        return Finding(
            code=self.code,
            name=self.name,
            severity=self.severity,
            path=self.path,
            line=self.start[0],
            column=self.start[1],
            end_line=self.end[0],
            end_column=self.end[1],
            message=self.message,
            fix=None if fix is None else "safe" if fix.safe else "unsafe",
            fix_title=None if fix is None else fix.title,
            source_line=self.source_line,
            cell=self.cell,
        )


def _code_above(document: Document, line: int) -> str:
    above = (document.lines[index] for index in reversed(range(line - 1)))
    return next((text for text in above if text.strip()[:1] not in ("", "#")), "")


def merge(by_program: Iterable[Sequence[Fault]]) -> list[Fault]:
    """Each fault once and in order, with the fixes of every program that reaches it."""
    places: dict[object, dict[str, Fault]] = {}
    for faults in by_program:
        earlier = {place for fault in faults if (place := _place(fault)) in places}
        for fault in faults:
            here = places.setdefault(_place(fault), {})
            # Two programs may word one fault differently; one program's two messages are two.
            reworded = _place(fault) in earlier and fault.message not in here
            message = next(iter(here)) if reworded else fault.message
            here[message] = _combine([here[message], fault]) if message in here else fault
    return sorted((fault for here in places.values() for fault in here.values()), key=order)


def summed(faults: Iterable[Fault]) -> list[Fault]:
    """In order, with the `summed` faults of one family in one file as one."""
    merged: list[Fault] = []
    sums: dict[tuple[Path, str], list[Fault]] = {}
    for fault in sorted(faults, key=order):
        if fault.summed:
            sums.setdefault((fault.path, family(fault.code)), []).append(fault)
        else:
            merged.append(fault)
    return sorted([*merged, *map(_sum, sums.values())], key=order)


def order(fault: Fault) -> tuple[Path, int, tuple[int, int], str, str]:
    return fault.path, fault.cell or 0, fault.start, fault.code, fault.message


def _place(fault: Fault) -> object:
    return fault.path, fault.cell, fault.start, fault.end, fault.code


def _combine(faults: Sequence[Fault]) -> Fault:
    return faults[0]._replace(
        fixes=tuple(dict.fromkeys(fix for fault in faults for fix in fault.fixes)),
        severity="error" if any(fault.severity == "error" for fault in faults) else "warning",
        summed=all(fault.summed for fault in faults),
    )


def _sum(faults: Sequence[Fault]) -> Fault:
    first, *others = faults
    if not others:
        return first
    places = list(dict.fromkeys(str(fault.cell or fault.start[0]) for fault in others))
    listed = ", ".join(places[:_LISTED_LINES]) + (", ..." if len(places) > _LISTED_LINES else "")
    where = ("in cell" if first.cell else "on line") + ("s" if len(places) > 1 else "")
    more = f"and {len(others)} more, {where} {listed}"
    return _combine(faults)._replace(message=f"{first.message} ({more})")
