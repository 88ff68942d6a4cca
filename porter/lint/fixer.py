"""The fix loop: rounds in memory until nothing is left to do, then one write of each file."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from porter.lint import fix_pass
from porter.lint.findings import Finding, order, tool_finding, with_fixes
from porter.lint.fix_pass import files_of
from porter.lint.linter import Linter
from porter.lint.results import FileChange, FixResult
from porter.lint.suppression import UNUSED
from porter.rewrite.edits import Fix
from porter.source.decoding import encode
from porter.source.document import Document
from porter.source.writing import WriteError, write_together

MAX_ROUNDS = 25


class Fixer:
    def __init__(self, linter: Linter, unsafe_fixes: bool) -> None:
        self._linter = linter
        self._unsafe_fixes = unsafe_fixes
        self._originals: dict[Path, Document] = {}
        self._applied: dict[Path, list[str]] = {}
        self._groups: dict[Path, frozenset[Path]] = {}
        """For each edited file, those that must be written with it: they share a fix."""
        self._saved_last: set[Path] = set()
        """The files with a finding whose fix spans files. After a kill, it must still be found."""
        self._failed: dict[Fix, str] = {}
        self._own_findings: list[Finding] = []

    def fix(self, write: bool) -> FixResult:
        passed_before = self._linter.passes(self._linter.findings())
        self._settle()
        if write and not self._linter.workspace.supplied:
            self._write()
        findings = sorted(self._remaining(), key=order)
        changes = tuple(
            FileChange(path=old.path, fixes=tuple(titles), before=encode(old), after=encode(new))
            for path, titles in sorted(self._applied.items())
            for old, new in self._changes([path])
        )
        return FixResult(
            findings=tuple(findings),
            files=self._linter.files(),
            ok=self._linter.passes(findings) and (write or passed_before),
            notes=self._linter.notes(),
            baselined=self._linter.baselined,
            changes=changes,
        )

    def _settle(self) -> None:
        for _ in range(MAX_ROUNDS):
            if not (fixes := self._due()):
                return
            self._play(fixes)
        restless: dict[Path, str] = {}
        for fix in self._due():
            restless.update(dict.fromkeys(files_of(fix), fix.title))
        for path, title in restless.items():
            message = f"Fixes did not settle in {MAX_ROUNDS} rounds ('{title}' was still due)"
            self._abandon(path, "unsettled-fixes", message)

    def _due(self) -> dict[Fix, Finding]:
        findings = self._linter.findings()
        due = {
            fix: finding for finding in findings for fix in finding._fixes if self._is_allowed(fix)
        }
        # Comments go last: another fix may yet give one something to silence.
        return {fix: finding for fix, finding in due.items() if finding.code != UNUSED} or due

    def _is_allowed(self, fix: Fix) -> bool:
        supplied = self._linter.workspace.supplied
        is_in_reach = not supplied or all(path in supplied for path in files_of(fix))
        return (fix.safe or self._unsafe_fixes) and is_in_reach and fix not in self._failed

    def _play(self, fixes: dict[Fix, Finding]) -> None:
        for path, document in self._linter.edited().items():
            if path not in self._originals:
                self._originals[path] = document
                self._linter.workspace.put(document)
        played = fix_pass.apply(list(fixes), self._linter.workspace, self._linter.processes)
        changed = {document.path for document in played.documents}
        self._failed.update(played.failed)
        for fix in played.applied:
            paths = files_of(fix)
            if changed.isdisjoint(paths):
                self._failed[fix] = "it changes nothing"
                continue
            group = frozenset(paths).union(*(self._groups.get(path, ()) for path in paths))
            self._groups.update(dict.fromkeys(group, group))
            if len(paths) > 1:
                self._saved_last.add(fixes[fix].path)
            for path in paths:
                self._applied.setdefault(path, []).append(fix.title)
        # A fix is known by its positions, which mean something else in a changed file.
        self._failed = {
            f: why for f, why in self._failed.items() if changed.isdisjoint(files_of(f))
        }
        self._linter.replace(played.documents)

    def _write(self) -> None:
        for group in sorted(map(sorted, set(self._groups.values()))):
            try:
                write_together(self._changes(sorted(group, key=self._saved_last.__contains__)))
            except WriteError as error:
                self._abandon(
                    error.path, "unwritable-file", f"Cannot save the fixes: {error.reason}"
                )

    def _changes(self, paths: Sequence[Path]) -> list[tuple[Document, Document]]:
        pairs = ((self._originals[path], self._linter.workspace.document(path)) for path in paths)
        return [(old, new) for old, new in pairs if old.text != new.text]

    def _abandon(self, path: Path, rule: str, reason: str) -> None:
        """Leave a file as it was, with the files that share a fix with it."""
        group = self._groups.get(path, frozenset())
        self._linter.replace([self._originals[member] for member in group])
        for member in group:
            del self._groups[member], self._applied[member]
        others = ", ".join(sorted(member.name for member in group - {path}))
        message = f"{reason}; it was left as it was" + (f", with {others}" if others else "")
        self._own_findings.append(tool_finding(rule, path, message))

    def _remaining(self) -> Iterator[Finding]:
        own = list(self._own_findings)
        for finding in self._linter.findings():
            yield with_fixes(finding, (fix for fix in finding._fixes if fix not in self._failed))
            for fix in finding._fixes:
                if reason := self._failed.get(fix):
                    message = f"The fix for {finding.code} ('{fix.title}') was dropped: {reason}"
                    place = finding.line, finding.column
                    dropped = tool_finding("dropped-fix", finding.path, message, *place)
                    own.append(replace(dropped, cell=finding.cell, source_line=finding.source_line))
        for finding in dict.fromkeys(own):
            if self._linter.configuration.reports(finding.code, finding.path):
                yield finding
