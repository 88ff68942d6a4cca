"""One run over a set of paths: which checks it takes, and what they found."""

import os
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from itertools import groupby
from pathlib import Path

from porter.errors import PorterError
from porter.lint.baseline import Baselines
from porter.lint.checker import Checker, Outcome, Task, document_suffixes, is_python
from porter.lint.completeness import Completeness
from porter.lint.configuration import Configuration
from porter.lint.dependents import dependents
from porter.lint.findings import Finding, merge, order, summed
from porter.lint.registry import family
from porter.lint.results import BaselineChange, CheckResult
from porter.lint.suppression import Selector
from porter.lint.unused_suppressions import unused_findings
from porter.lint.workers import spread
from porter.processes import available_cores
from porter.source.discovery import PYTHON_SUFFIXES, FileFinder, real
from porter.source.document import Document
from porter.source.workspace import Workspace

TASKS_PER_BATCH = 64
TASKS_PER_PROCESS = 150
"""With fewer than this each, starting processes costs more than it saves."""


class Linter:
    def __init__(
        self,
        paths: Sequence[str | os.PathLike[str]],
        configuration: Configuration,
        jobs: int | None,
        source: bytes | None = None,
        finder: FileFinder | None = None,
    ) -> None:
        """`source` stands for the content of the one file in `paths`."""
        if jobs is not None and jobs < 1:
            raise PorterError(f"'jobs' must be at least 1, not {jobs}")
        if source is not None and not isinstance(source, bytes):
            raise PorterError(f"'source' must be bytes, not {type(source).__name__}")
        self.configuration = configuration
        self.workspace = Workspace(supplied={} if source is None else {_only(paths): source})
        self.baselined = 0
        """How many findings the last call of `findings` left out because a baseline holds them."""
        self._baselines = Baselines(configuration)
        self.processes = jobs or available_cores()
        finder = finder or FileFinder(configuration.excludes)
        self._checker = Checker(configuration, finder, self.workspace)
        self._outcomes: dict[Task, Outcome] = {}

        suffixes = (*PYTHON_SUFFIXES, *document_suffixes())
        if source is None:
            files, named = finder.find(paths, suffixes)
        else:
            files, named = finder.imagine(_only(paths), suffixes)
        modules = {path for path in named if path.suffix == ".py"}
        entries = [*filter(is_python, files), *dependents(self._checker, modules, files)]
        self._tasks = [Task(path, "itself") for path in files]
        self._tasks += [Task(path, "program") for path in entries]

    def check(self) -> CheckResult:
        findings = self.findings()
        return CheckResult(
            findings=tuple(findings),
            files=self.files(),
            ok=self.passes(findings),
            notes=self.notes(),
            baselined=self.baselined,
        )

    def findings(self) -> list[Finding]:
        """Check whatever is new or has changed, and give the findings that now stand unaccepted."""
        findings = self._all_findings()
        new = self._baselines.new_among(findings)
        self.baselined = len(findings) - len(new)
        return summed(new)

    def update_baselines(self, prune: bool) -> list[BaselineChange]:
        findings = self._all_findings()
        # What a broken file hides is not mended. But one that has been accepted may stay broken for
        # years, and must not pin the entries of every module that it imports.
        own = [finding for finding in findings if family(finding.code) == "PTR"]
        new = self._baselines.new_among(own, may_be_new=not prune)
        gaps = {finding.path for finding in new} | {note.path for note in self.notes()}
        doubted = [task for task, it in self._outcomes.items() if not gaps.isdisjoint(it.read)]
        return self._baselines.update(findings, self.files(), self._completeness(doubted), prune)

    def _all_findings(self) -> list[Finding]:
        self._complete(self._tasks)
        reached = {path for task in self._tasks for path in self._outcomes[task].modules}
        is_excluded = self._checker.finder.is_excluded
        self._complete([Task(path, "itself") for path in reached if not is_excluded(path)])
        findings = merge(self._outcomes[task].findings for task in sorted(self._outcomes))
        return [*(finding for finding in findings if finding.severity != "note"), *self._unused()]

    def _unused(self) -> Iterator[Finding]:
        outcomes = self._outcomes.values()
        used = {selector for outcome in outcomes for selector in outcome.used}
        idle: dict[Path, list[Selector]] = {}
        for path, selector in (it for outcome in outcomes for it in outcome.selectors - used):
            idle.setdefault(path, []).append(selector)
        if idle:
            for path in filter(self._completeness(self._outcomes), idle):
                yield from unused_findings(self._checker.document(path), idle[path])

    def _completeness(self, doubted: Iterable[Task]) -> Callable[[Path], bool]:
        """Whether a file was checked in full. Only the `doubted` tasks count if cut short."""
        cut = {task.path for task in doubted if not self._outcomes[task].is_whole}
        return Completeness(self._checker, {task.path for task in self._tasks} - cut).is_complete

    def notes(self) -> tuple[Finding, ...]:
        """What the last call of `findings` could not check."""
        findings = (finding for outcome in self._outcomes.values() for finding in outcome.findings)
        return tuple(sorted((each for each in findings if each.severity == "note"), key=order))

    def files(self) -> tuple[Path, ...]:
        read = (task for task, outcome in self._outcomes.items() if not outcome.is_passed_over)
        return tuple(sorted(task.path for task in read if task.view == "itself"))

    def edited(self) -> dict[Path, Document]:
        """The files that fixes would edit, as the rules saw them."""
        outcomes = self._outcomes.values()
        return {path: text for outcome in outcomes for path, text in outcome.edited.items()}

    def replace(self, documents: Collection[Document]) -> None:
        """Take `documents` in place of their files, and forget what was found in the old texts."""
        for document in documents:
            self.workspace.put(document)
        paths = {document.path for document in documents}
        self._outcomes = {
            task: outcome
            for task, outcome in self._outcomes.items()
            if paths.isdisjoint(outcome.read)
        }

    def passes(self, findings: Iterable[Finding]) -> bool:
        return not any(
            finding.severity == "error" or self.configuration.of(finding.path).settings.strict
            for finding in findings
        )

    def _complete(self, tasks: Sequence[Task]) -> None:
        due = sorted(set(tasks) - self._outcomes.keys(), key=lambda task: (task.path.parent, task))
        batches = []
        for _, group in groupby(due, key=lambda task: task.path.parent):
            folder = list(group)
            starts = range(0, len(folder), TASKS_PER_BATCH)
            batches += [folder[start : start + TASKS_PER_BATCH] for start in starts]
        processes = min(self.processes, len(due) // TASKS_PER_PROCESS)
        results = spread(self._checker.run, batches, processes)
        for batch, outcomes in zip(batches, results, strict=True):
            self._outcomes.update(zip(batch, outcomes, strict=True))


def _only(paths: Sequence[str | os.PathLike[str]]) -> Path:
    if len(paths) != 1 or os.path.isdir(real(Path(paths[0]))):
        raise PorterError("Source that is passed in needs the name of one file, and not a folder")
    return real(Path(paths[0]))
