"""Reporting the suppression comments that silence nothing, with the edit that removes them."""

import re
from collections.abc import Collection, Iterator

from porter.lint.checker import is_python
from porter.lint.findings import Finding, rule_finding
from porter.lint.registry import rules_matching
from porter.lint.rule import Diagnostic, Options
from porter.lint.suppression import UNUSED, Directive, Selector, Suppressions
from porter.rewrite.edits import Fix, Location, Overwrite
from porter.source.document import Document, Span


def unused_findings(document: Document, idle: Collection[Selector]) -> Iterator[Finding]:
    [rule] = rules_matching(UNUSED)
    suppressions = Suppressions(document, is_python(document.path))
    by_directive: dict[Directive, list[str]] = {}
    for directive, word in sorted(idle):
        by_directive.setdefault(directive, []).append(word)

    for directive, words in by_directive.items():
        at = _location(document, directive.line, directive.start, directive.end)
        # A comment that silences every rule does not thereby excuse itself.
        if any(selector.word for selector in suppressions.silencers(UNUSED, at.span)):
            continue
        named = " or ".join(f"`{word}`" for word in words if word)
        where = "in this file" if directive.in_file else "here"
        message = f"There is no {named}{' ' * bool(named)}finding {where} to silence"
        if kept := [word for word in directive.words if word not in words]:
            start = document.lines[directive.line - 1].index("[", directive.start)
            brackets = _location(document, directive.line, start, directive.end)
            title, edit = f"Take out {named}", Overwrite(brackets, f"[{', '.join(kept)}]")
        else:
            title, edit = "Remove the comment", Overwrite(_with_reason(document, directive), "")
        diagnostic = Diagnostic(at, message, Fix(title, (edit,), safe=False))
        yield rule_finding(rule(Options()), diagnostic, lambda _: document)


def _with_reason(document: Document, directive: Directive) -> Location:
    """The directive and the words after it, up to the next comment on its line."""
    line = directive.line
    text = document.lines[line - 1].rstrip("\r\n")
    if following := re.compile(r"(?<=\s)#(?!\d)").search(text, directive.end):
        return _location(document, line, directive.start, following.start())
    if before := text[: directive.start].rstrip():
        return _location(document, line, len(before), len(text))
    return Location(document.path, Span(line, 0, line + 1, 0))


def _location(document: Document, line: int, start: int, end: int) -> Location:
    text = document.lines[line - 1]
    first, last = (len(text[:column].encode()) for column in (start, end))
    return Location(document.path, Span(line, first, line, last))
