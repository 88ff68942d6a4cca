"""Findings: the diagnostics of rules, placed in their files and merged for the user."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal

from porter.lint.registry import family, rules_matching
from porter.lint.rule import Diagnostic, Rule, Severity
from porter.rewrite.edits import Fix
from porter.source.document import Document

_LISTED_LINES = 8
_REPORTED_CHARACTERS = 4000


@dataclass(frozen=True, kw_only=True)
class Finding:
    """One problem. Lines and columns count characters from 1, and the end column is exclusive."""

    code: str
    name: str
    severity: Severity
    path: Path
    line: int
    column: int
    end_line: int
    end_column: int
    message: str
    fix: Literal["safe", "unsafe"] | None = None
    fix_title: str | None = None
    source_line: str = ""
    cell: int | None = None
    """In a notebook, the cell, counting all kinds from 1. Lines then count from the cell's top."""

    # The rest is private to this package. It holds no syntax tree, so it can leave a worker.
    _fixes: tuple[Fix, ...] = field(default=(), repr=False, compare=False)
    _summed: bool = field(default=False, repr=False, compare=False)
    _reported_text: str = field(default="", repr=False, compare=False)
    """The start of the reported code. With `_line_above`, it is what a baseline goes by."""
    _line_above: str = field(default="", repr=False, compare=False)
    _causes: tuple["Finding", ...] = field(default=(), repr=False, compare=False)


def rule_finding(rule: Rule, diagnostic: Diagnostic, read: Callable[[Path], Document]) -> Finding:
    document = read(diagnostic.at.path)
    line, column, end_line, end_column = diagnostic.at.span
    finding = Finding(
        code=rule.code,
        name=rule.name,
        severity=diagnostic.severity or rule.severity,
        path=document.path,
        line=line,
        column=document.characters(line, column) + 1,
        end_line=end_line,
        end_column=document.characters(end_line, end_column) + 1,
        message=diagnostic.message,
        _summed=diagnostic.summed,
        _reported_text=document.segment(diagnostic.at.span)[:_REPORTED_CHARACTERS],
        _line_above=_code_above(document, line),
        _causes=tuple(rule_finding(rule, Diagnostic(at, ""), read) for at in diagnostic.causes),
    )
    return with_fixes(placed(finding, document), [diagnostic.fix] if diagnostic.fix else [])


def tool_finding(name: str, path: Path, message: str, line: int = 1, column: int = 1) -> Finding:
    """A finding of the engine itself, under the `ToolRule` of that name."""
    [rule] = rules_matching(name)
    return Finding(
        code=rule.code,
        name=rule.name,
        severity=rule.severity,
        path=path,
        line=line,
        column=column,
        end_line=line,
        end_column=column,
        message=message,
    )


def placed(finding: Finding, document: Document) -> Finding:
    """With its source line, and with its lines counted as the author of `document` does."""
    cell, line, text = document.line(finding.line)
    end_line = line + finding.end_line - finding.line
    return replace(finding, cell=cell, line=line, end_line=end_line, source_line=text)


def with_fixes(finding: Finding, fixes: Iterable[Fix]) -> Finding:
    """With `fixes` in place of its own. The user is shown the first safe one, else the first."""
    fixes = tuple(dict.fromkeys(fixes))
    if not fixes:
        return replace(finding, _fixes=(), fix=None, fix_title=None)
    best = min(fixes, key=lambda fix: not fix.safe)
    return replace(
        finding, _fixes=fixes, fix="safe" if best.safe else "unsafe", fix_title=best.title
    )


def _code_above(document: Document, line: int) -> str:
    above = (document.lines[index] for index in reversed(range(line - 1)))
    return next((text for text in above if text.strip()[:1] not in ("", "#")), "")


def merge(by_program: Iterable[Sequence[Finding]]) -> list[Finding]:
    """Each finding once and in order, with the fixes of every program that reaches it."""
    places: dict[object, dict[str, Finding]] = {}
    for findings in by_program:
        earlier = {place for finding in findings if (place := _place(finding)) in places}
        for finding in findings:
            here = places.setdefault(_place(finding), {})
            # Two programs may word one finding differently; one program's two messages are two.
            reworded = _place(finding) in earlier and finding.message not in here
            message = next(iter(here)) if reworded else finding.message
            here[message] = _combine([here[message], finding]) if message in here else finding
    return sorted((finding for here in places.values() for finding in here.values()), key=order)


def summed(findings: Iterable[Finding]) -> list[Finding]:
    """In order, with the `summed` findings of one family in one file as one."""
    merged: list[Finding] = []
    sums: dict[tuple[Path, str], list[Finding]] = {}
    for finding in sorted(findings, key=order):
        if finding._summed:
            sums.setdefault((finding.path, family(finding.code)), []).append(finding)
        else:
            merged.append(finding)
    return sorted([*merged, *map(_sum, sums.values())], key=order)


def order(finding: Finding) -> tuple[Path, int, int, int, str, str]:
    place = finding.path, finding.cell or 0, finding.line, finding.column
    return *place, finding.code, finding.message


def _place(finding: Finding) -> object:
    span = finding.line, finding.column, finding.end_line, finding.end_column
    return finding.path, finding.cell, span, finding.code


def _combine(findings: Sequence[Finding]) -> Finding:
    return replace(
        with_fixes(findings[0], (fix for finding in findings for fix in finding._fixes)),
        severity="error" if any(finding.severity == "error" for finding in findings) else "warning",
        _summed=all(finding._summed for finding in findings),
    )


def _sum(findings: Sequence[Finding]) -> Finding:
    first, *others = findings
    if not others:
        return first
    places = list(dict.fromkeys(str(finding.cell or finding.line) for finding in others))
    listed = ", ".join(places[:_LISTED_LINES]) + (", ..." if len(places) > _LISTED_LINES else "")
    where = ("in cell" if first.cell else "on line") + ("s" if len(places) > 1 else "")
    more = f"and {len(others)} more, {where} {listed}"
    return replace(_combine(findings), message=f"{first.message} ({more})")
