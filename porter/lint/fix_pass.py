"""One round of fixing: as many whole fixes as can be made side by side."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from porter.lint.checker import blame
from porter.lint.workers import spread
from porter.rewrite.apply import Rewritten, overwrite, rewrite
from porter.rewrite.edits import Fix, Overwrite
from porter.rewrite.text import CannotRewrite
from porter.source.document import Document
from porter.source.workspace import Workspace

FILES_PER_PROCESS = 25


class Round(NamedTuple):
    documents: list[Document]
    applied: list[Fix]
    failed: dict[Fix, str]


def files_of(fix: Fix) -> list[Path]:
    return list(dict.fromkeys(edit.at.path for edit in fix.edits))


def apply(fixes: Sequence[Fix], workspace: Workspace, jobs: int) -> Round:
    """A fix that only some of its files accept is withdrawn, and those files are done again."""
    plan: dict[Path, list[Fix]] = {}
    for fix in fixes:
        for path in files_of(fix):
            plan.setdefault(path, []).append(fix)

    documents: dict[Path, Document | None] = {}
    made: dict[Path, set[Fix]] = {}
    failed: dict[Fix, str] = {}
    spanning = [fix for fix in fixes if len(files_of(fix)) > 1]
    due = list(plan)
    while due:
        work = [(path, plan[path]) for path in due]
        processes = min(jobs, len(work) // FILES_PER_PROCESS)
        attempts = spread(partial(_attempt, workspace), work, processes)
        for (path, tried), attempt in zip(work, attempts, strict=True):
            documents[path] = attempt.document
            made[path] = {tried[index] for index in attempt.applied}
            failed.update((tried[index], reason) for index, reason in attempt.failed.items())
        # One at a time: of two fixes that block each other, one can then go through.
        torn = [fix for fix in spanning if len({fix in made[path] for path in files_of(fix)}) > 1]
        due = files_of(torn[-1]) if torn else []
        for path in due:
            plan[path].remove(torn[-1])

    applied = [fix for fix in fixes if fix in made[files_of(fix)[0]]]
    for fix in applied:
        failed.pop(fix, None)
    return Round([document for document in documents.values() if document], applied, failed)


def _attempt(workspace: Workspace, work: tuple[Path, Sequence[Fix]]) -> Rewritten:
    path, fixes = work
    try:
        return _rewrite(workspace, path, fixes)
    except CannotRewrite as error:
        reason = str(error)
    except Exception as error:
        reason = f"porter failed with {blame(error)}"
    alone = [_attempt(workspace, (path, [fix])) for fix in fixes] if len(fixes) > 1 else []
    culprits = {n: attempt.failed[0] for n, attempt in enumerate(alone) if attempt.failed}
    return Rewritten(None, [], [], culprits or {len(fixes) - 1: reason})


def _rewrite(workspace: Workspace, path: Path, fixes: Sequence[Fix]) -> Rewritten:
    edits: list[list[Any]] = [[e for e in fix.edits if e.at.path == path] for fix in fixes]
    if all(isinstance(edit, Overwrite) for own in edits for edit in own):
        return overwrite(workspace.document(path), edits)
    return rewrite(workspace.script(path), edits)
