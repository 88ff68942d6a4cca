"""Running the rules on one file."""

import contextlib
import gc
import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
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
from porter.rewrite.edits import Fix, Location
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


@dataclass
class Outcome:
    findings: list[Finding] = field(default_factory=list)
    modules: set[Path] = field(default_factory=set)
    """The files of the program, its entry among them. Empty unless the script trains."""
    read: set[Path] = field(default_factory=set)
    """The files whose text the outcome depends on."""
    edited: dict[Path, Document] = field(default_factory=dict)
    """The texts that the findings' fixes were worked out on."""
    is_passed_over: bool = False
    """Whether the file proved to be of no kind that a rule reads."""
    is_whole: bool = True
    """False if a part of the work could not be done, so that findings may have been missed."""
    selectors: set[tuple[Path, Selector]] = field(default_factory=set)
    """Those in the file's comments that are to be reported unless some task has `used` them."""
    used: set[tuple[Path, Selector]] = field(default_factory=set)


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


def blame(error: Exception) -> str:
    """An exception and the place that raised it, in one line for a bug report."""
    *_, (frame, line) = walk_tb(error.__traceback__)
    return f"{type(error).__name__}: {error} ({os.path.basename(frame.f_code.co_filename)}:{line})"


class _FileCheck:
    """Gathers one task's findings, leaving out those that settings or comments silence."""

    def __init__(self, checker: Checker, project: Project, path: Path) -> None:
        self._checker = checker
        self._workspace = checker.workspace
        self._is_selected = checker.configuration.reports
        self._project = project
        self._path = path
        self._outcome = Outcome()
        self._suppressions: dict[Path, Suppressions] = {}

    def outcome(self) -> Outcome:
        outcome, requested = self._outcome, self._checker.requested
        outcome.read.update([self._path], requested, outcome.modules, outcome.edited)
        has_gap = any(finding.severity == "note" for finding in outcome.findings)
        outcome.is_whole &= not has_gap and all(requested.values())
        return outcome

    def as_program(self) -> None:
        script = self._workspace.load(self._path)
        program = self._project.program(script) if script else None
        if program is None:
            return
        broken = (path for path, parsed in self._checker.requested.items() if not parsed)
        self._outcome.modules.update((module.path for module in program.scripts), broken)
        for rule in self._rules(ProgramRule, program.scripts):
            with self.guard(f"running {rule.code}"):
                self._accept(rule, rule.check(program))

    @contextlib.contextmanager
    def guard(self, activity: str) -> Iterator[None]:
        try:
            yield
        except SourceError as error:
            self._give_up(error.cause, error.message, error.line, error.column)
        except PorterError:
            raise
        except (RecursionError, MemoryError):
            problem = "The code is too deep or too large for porter"
            self._give_up("too-complex", f"{problem}, which gave up while {activity}")
        except Exception as error:
            self._give_up("internal-error", f"porter failed while {activity}: {blame(error)}")

    def as_script(self) -> None:
        try:
            script = self._workspace.script(self._path)
        except SourceError as error:
            if error.cause not in ("unreadable-file", "too-complex"):
                self._check_encoding(self._workspace.document(self._path))
            raise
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
            self._outcome.is_passed_over = True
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
            self._add_own(error.cause, error.message)

    def _check_directives(self, document: Document) -> None:
        suppressions = self._suppressions_in(document)
        for line, column, message in suppressions.mistakes:
            self._add_own("invalid-suppression", message, line, column)
        if suppressions.selectors and self._is_selected(UNUSED, self._path):
            self._outcome.selectors.update((self._path, it) for it in suppressions.accountable())
            self._outcome.edited[self._path] = document.bare()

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
            if self._checker.finder.is_excluded(diagnostic.at.path):
                continue
            is_reported = self._is_reported(rule.code, diagnostic.at)
            causes = tuple(at for at in diagnostic.causes if self._is_reported(rule.code, at))
            if is_selected and is_reported and (causes or not diagnostic.causes):
                diagnostic = diagnostic._replace(fix=self._permitted(diagnostic.fix), causes=causes)
                self._outcome.findings.append(
                    rule_finding(rule, diagnostic, self._checker.document)
                )

    def _is_reported(self, code: str, at: Location) -> bool:
        is_silenced = self._is_silenced(code, self._checker.document(at.path), at.span)
        return self._is_selected(code, at.path) and not is_silenced

    def _is_silenced(self, code: str, document: Document, span: Span) -> bool:
        silencers = self._suppressions_in(document).silencers(code, span)
        self._outcome.used.update((document.path, selector) for selector in silencers)
        return bool(silencers)

    def _permitted(self, fix: Fix | None) -> Fix | None:
        paths = {edit.at.path for edit in fix.edits} if fix else set()
        if not paths or any(self._checker.finder.is_excluded(path) for path in paths):
            return None
        for path in paths - self._outcome.edited.keys():
            self._outcome.edited[path] = self._workspace.document(path).bare()
        return fix

    def _give_up(self, name: str, message: str, line: int = 1, column: int = 1) -> None:
        self._outcome.is_whole = False
        self._add_own(name, message, line, column)

    def _add_own(self, name: str, message: str, line: int = 1, column: int = 1) -> None:
        """Add a finding that the engine met in the task's own file."""
        finding = tool_finding(name, self._path, message, line, column)
        with contextlib.suppress(SourceError):
            document = self._workspace.document(self._path)
            if self._is_silenced(finding.code, document, Span(line, 0, line, 0)):
                return
            if (line, column) != (1, 1) or document.notebook:
                finding = placed(finding, document)
        if self._is_selected(finding.code, self._path):
            self._outcome.findings.append(finding)

    def _suppressions_in(self, document: Document) -> Suppressions:
        if document.path not in self._suppressions:
            self._suppressions[document.path] = Suppressions(document, is_python(document.path))
        return self._suppressions[document.path]
