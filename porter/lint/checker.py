"""Running the rules on one file."""

from __future__ import annotations

import contextlib
import gc
import os
from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from pathlib import Path
from traceback import walk_tb
from typing import Literal, NamedTuple, TypeVar

from porter.analysis.project import Project
from porter.analysis.trace import Trace
from porter.errors import PorterError
from porter.lint.configuration import Configuration
from porter.lint.findings import Finding, placed, rule_finding, tool_finding
from porter.lint.registry import all_rules, choose, selected_by
from porter.lint.rule import Diagnostic, DocumentRule, ModuleRule, ProgramRule, Rule
from porter.lint.suppression import UNUSED, Selector, Suppressions
from porter.rewrite.edits import Fix
from porter.source.decoding import encoding_error, glimpse
from porter.source.discovery import FileFinder, folders_up_to_root, real
from porter.source.document import Document, Script, Span
from porter.source.errors import SourceError
from porter.source.workspace import Workspace

Kind = TypeVar("Kind", bound=Rule)


class Task(NamedTuple):
    """A file, read by `itself` or as the entry of a `program`."""

    path: Path
    view: Literal["itself", "program"]


class Outcome(NamedTuple):
    findings: Sequence[Finding] = ()
    modules: frozenset[Path] = frozenset()
    """The files of the program, its entry among them. Empty unless the script trains."""
    read: frozenset[Path] = frozenset()
    """The files whose text the outcome depends on."""
    edited: Sequence[Document] = ()
    """The texts that the findings' fixes were worked out on."""
    is_passed_over: bool = False
    """Whether the file proved to be of no kind that a rule reads."""
    is_whole: bool = True
    """False if a part of the work could not be done, so that findings may have been missed."""
    selectors: frozenset[tuple[Path, Selector]] = frozenset()
    """Those in the file's comments that are to be reported unless some task has `used` them."""
    used: frozenset[tuple[Path, Selector]] = frozenset()


class Checker:
    def __init__(
        self, configuration: Configuration, finder: FileFinder, workspace: Workspace
    ) -> None:
        self.configuration = configuration
        self.finder = finder
        self.workspace = workspace
        self.requested: dict[Path, bool] = {}
        """The files that the analysis asked for since this was cleared, and whether each parsed."""

    def run(self, tasks: Iterable[Task]) -> list[Outcome]:
        """Check files of one folder, which share a `Project` for as long as the call lasts."""
        project = None
        outcomes = []
        for path, view in tasks:
            project = project or self.project(path)
            self.requested.clear()
            check = _FileCheck(self, project, path)
            with self.workspace.holding(), check.guard("analysing the file"):
                if view == "program":
                    check.as_program()
                elif is_python(path):
                    check.as_script()
                else:
                    check.as_document()
            outcomes.append(check.outcome())
            if project.discard_traces():
                gc.collect(0)  # A trace is made of reference cycles.
        return outcomes

    def project(self, path: Path) -> Project:
        return Project(self._load, self.configuration.of(path).settings.source_roots)

    def document(self, path: Path) -> Document:
        """With its syntax tree, if it has one."""
        return (is_python(path) and self.workspace.load(path)) or self.workspace.document(path)

    def _load(self, path: Path) -> Script | None:
        script = self.workspace.load(path)
        if script is not None:
            self.requested[script.path] = True
        elif os.path.isfile(path):
            self.requested[real(path)] = False
        return script


@cache
def document_suffixes() -> tuple[str, ...]:
    rules = (rule for rule in all_rules() if issubclass(rule, DocumentRule))
    return tuple(suffix for rule in rules for suffix in rule.suffixes)


def is_python(path: Path) -> bool:
    return not path.name.endswith(document_suffixes())


def crash(path: Path, activity: str, error: Exception) -> Finding:
    if isinstance(error, RecursionError | MemoryError):
        message = f"The code is too deep or too large for porter, which gave up while {activity}"
        return tool_finding("too-complex", path, message)
    return tool_finding("internal-error", path, f"porter failed while {activity}: {blame(error)}")


def blame(error: Exception) -> str:
    """An exception and the place that raised it, in one line for a bug report."""
    *_, (frame, line) = walk_tb(error.__traceback__)
    return f"{type(error).__name__}: {error} ({os.path.basename(frame.f_code.co_filename)}:{line})"


class _FileCheck:
    """Gathers one task's findings, leaving out those that settings or comments silence."""

    def __init__(self, checker: Checker, project: Project, path: Path) -> None:
        self._checker = checker
        self._workspace = checker.workspace
        self._project = project
        self._path = path
        self._findings: list[Finding] = []
        self._modules: set[Path] = set()
        self._edited: dict[Path, Document] = {}
        self._suppressions: dict[Path, Suppressions] = {}
        self._is_passed_over = False
        self._is_whole = True
        self._selectors: set[tuple[Path, Selector]] = set()
        self._used: set[tuple[Path, Selector]] = set()

    def outcome(self) -> Outcome:
        read = frozenset((self._path, *self._checker.requested, *self._modules, *self._edited))
        has_gap = any(finding.severity == "note" for finding in self._findings)
        return Outcome(
            self._findings,
            frozenset(self._modules),
            read,
            list(self._edited.values()),
            self._is_passed_over,
            self._is_whole and not has_gap and all(self._checker.requested.values()),
            frozenset(self._selectors),
            frozenset(self._used),
        )

    def as_program(self) -> None:
        script = self._workspace.load(self._path)
        program = self._project.program(script) if script else None
        if program is None:
            return
        self._modules.update(module.path for module in program.scripts)
        self._modules.update(path for path, parsed in self._checker.requested.items() if not parsed)
        for rule in self._rules(ProgramRule, program.scripts):
            with self.guard(f"running {rule.code}"):
                self._accept(rule, rule.check(program))

    @contextlib.contextmanager
    def guard(self, activity: str) -> Iterator[None]:
        try:
            yield
        except SourceError as error:
            self._is_whole = False
            self._complain(error)
        except PorterError:
            raise
        except Exception as error:
            self._is_whole = False
            self._add_own(crash(self._path, activity, error))

    def as_script(self) -> None:
        try:
            script = self._workspace.script(self._path)
        except SourceError as error:
            self._is_whole = False
            self._complain(error)
            if error.cause not in ("unreadable-file", "too-complex"):
                self._check_encoding(self._workspace.document(self._path))
            return
        self._check_encoding(script)
        self._check_directives(script)
        rules = [rule for rule in self._rules(ModuleRule, [script]) if rule.concerns(script.text)]
        if rules:
            trace = self._project.survey(script)
            for rule in rules:
                with self.guard(f"running {rule.code}"):
                    diagnostics = rule.check(trace)
                    self._accept(rule, (it for it in diagnostics if it.at.path == script.path))

    def as_document(self) -> None:
        refusal = None
        try:
            document = self._workspace.document(self._path)
        except SourceError as error:
            if self._path in self._workspace.supplied or not os.access(self._path, os.R_OK):
                raise
            document, refusal = glimpse(self._path), error
        rules = self._rules(DocumentRule, [document])
        rules = [r for r in rules if self._path.name.endswith(r.suffixes) and r.concerns(document)]
        if not rules:
            self._is_passed_over = True
            return
        if refusal:
            raise refusal
        self._check_directives(document)
        for rule in rules:
            with self.guard(f"running {rule.code}"):
                self._accept(rule, rule.check(document, self._neighbours))

    def _neighbours(self, words: Sequence[str]) -> Iterator[list[Trace]]:
        for folder in folders_up_to_root(self._path):
            traces = []
            for path in self._checker.finder.scripts_in(folder):
                with contextlib.suppress(SourceError):
                    text = self._workspace.document(path).text
                    if any(word in text for word in words):
                        traces.append(self._project.survey(self._workspace.script(path)))
            yield traces

    def _check_encoding(self, document: Document) -> None:
        if error := encoding_error(document):
            self._complain(error)

    def _check_directives(self, document: Document) -> None:
        suppressions = self._suppressions_in(document)
        for line, column, message in suppressions.mistakes:
            self._add_own(tool_finding("invalid-suppression", self._path, message, line, column))
        if suppressions.selectors and self._is_selected(UNUSED, self._path):
            self._selectors.update((self._path, it) for it in suppressions.accountable())
            self._edited[self._path] = document.bare()

    def _rules(self, kind: type[Kind], documents: Iterable[Document]) -> list[Kind]:
        """The selected rules, and those that show whether a comment in `documents` is needed."""
        settings, selected = self._checker.configuration.of(self._path)
        rules = dict(selected)
        for document in documents:
            selectors = self._suppressions_in(document).selectors
            if selectors and self._is_selected(UNUSED, document.path):
                for _, word in selectors:
                    for rule in selected_by(word) if word else choose():
                        rules.setdefault(rule.code, rule(settings.options))
        return [rule for rule in rules.values() if isinstance(rule, kind)]

    def _accept(self, rule: Rule, diagnostics: Iterable[Diagnostic]) -> None:
        is_selected = rule.code in self._checker.configuration.of(self._path).rules
        for diagnostic in diagnostics:
            path = diagnostic.at.path
            if self._checker.finder.is_excluded(path):
                continue
            document = self._checker.document(path)
            is_silenced = self._is_silenced(rule.code, document, diagnostic.at.span)
            if is_selected and self._is_selected(rule.code, path) and not is_silenced:
                diagnostic = diagnostic._replace(fix=self._permitted(diagnostic.fix))
                self._findings.append(rule_finding(rule, diagnostic, document))

    def _is_silenced(self, code: str, document: Document, span: Span) -> bool:
        silencers = self._suppressions_in(document).silencers(code, span)
        self._used.update((document.path, selector) for selector in silencers)
        return bool(silencers)

    def _permitted(self, fix: Fix | None) -> Fix | None:
        paths = {edit.at.path for edit in fix.edits} if fix else set()
        if not paths or any(self._checker.finder.is_excluded(path) for path in paths):
            return None
        for path in paths - self._edited.keys():
            self._edited[path] = self._workspace.document(path).bare()
        return fix

    def _complain(self, error: SourceError) -> None:
        at = error.line, error.column
        self._add_own(tool_finding(error.cause, self._path, error.message, *at))

    def _add_own(self, finding: Finding) -> None:
        """Add a finding that the engine met in the task's own file."""
        with contextlib.suppress(SourceError):
            document = self._workspace.document(self._path)
            if self._is_silenced(finding.code, document, Span(finding.line, 0, finding.line, 0)):
                return
            if (finding.line, finding.column) != (1, 1) or document.notebook:
                finding = placed(finding, document)
        if self._is_selected(finding.code, self._path):
            self._findings.append(finding)

    def _is_selected(self, code: str, path: Path) -> bool:
        return self._checker.configuration.reports(code, path)

    def _suppressions_in(self, document: Document) -> Suppressions:
        if document.path not in self._suppressions:
            self._suppressions[document.path] = Suppressions(document, is_python(document.path))
        return self._suppressions[document.path]
