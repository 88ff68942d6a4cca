"""The library's `check` and `fix`."""

import os
from collections.abc import Iterable, Sequence

from porter.lint.configuration import Configuration
from porter.lint.findings import Finding
from porter.lint.linter import Linter
from porter.lint.results import BaselineChange, CheckResult, FileChange, FixResult
from porter.lint.workers import room_to_analyse

__all__ = [
    "BaselineChange",
    "CheckResult",
    "FileChange",
    "Finding",
    "FixResult",
    "check",
    "fix",
    "update_baseline",
]

Paths = str | os.PathLike[str] | Iterable[str | os.PathLike[str]]


def check(
    paths: Paths = ".",
    *,
    select: Sequence[str] | None = None,
    extend_select: Sequence[str] | None = None,
    ignore: Sequence[str] | None = None,
    strict: bool | None = None,
    baseline: str | os.PathLike[str] | bool | None = None,
    source: bytes | None = None,
    jobs: int | None = 1,
) -> CheckResult:
    """Find what would spoil a training run on an NPU.

    Args:
        paths: A file or folder, or several. Naming a module checks the programs that import it.
        select: Codes, names or prefixes of the rules to run, in place of the settings' choice.
        extend_select: More rules to run.
        ignore: Rules not to run.
        strict: Whether a warning makes the result not `ok`. By default, as the settings say.
        baseline: The file of accepted findings, or False for none. By default the settings' own,
            or the nearest `.porter-baseline.json`.
        source: Content to read in place of the one file in `paths`, which need not exist.
        jobs: The most processes to use on a large tree, or None for one on each core.

    Raises:
        PorterError: A path is missing, or an argument or a setting is not valid.
    """
    configuration = _configuration(select, extend_select, ignore, strict=strict, baseline=baseline)
    with room_to_analyse():
        return Linter(_listed(paths), configuration, jobs, source).check()


def fix(
    paths: Paths = ".",
    *,
    select: Sequence[str] | None = None,
    extend_select: Sequence[str] | None = None,
    ignore: Sequence[str] | None = None,
    strict: bool | None = None,
    baseline: str | os.PathLike[str] | bool | None = None,
    source: bytes | None = None,
    unsafe_fixes: bool = False,
    seed: int | None = None,
    iterations_per_loop: int | None = None,
    write: bool = True,
    jobs: int | None = 1,
) -> FixResult:
    """Apply fixes, and return the changes and the findings that are left.

    The arguments and errors of `check` hold here too. With `source`, only that is fixed, and the
    caller takes the result from `changes`: no file is written.

    Args:
        unsafe_fixes: Also apply the fixes that need a review.
        seed: The seed to insert. By default the settings' own, or 1234.
        iterations_per_loop: The number of steps to offload at a time.
        write: If false, work out the changes and leave the files alone.
    """
    from porter.lint.fixer import Fixer

    options = {"seed": seed, "iterations-per-loop": iterations_per_loop}
    configuration = _configuration(
        select, extend_select, ignore, strict=strict, baseline=baseline, **options
    )
    with room_to_analyse():
        return Fixer(Linter(_listed(paths), configuration, jobs, source), unsafe_fixes).fix(write)


def update_baseline(
    paths: Paths = ".",
    *,
    select: Sequence[str] | None = None,
    extend_select: Sequence[str] | None = None,
    ignore: Sequence[str] | None = None,
    baseline: str | os.PathLike[str] | None = None,
    prune: bool = False,
    jobs: int | None = 1,
) -> tuple[BaselineChange, ...]:
    """Accept the findings that `check` gives now, and return what changed in each baseline.

    The arguments and errors of `check` hold here too. Entries for other files and rules are kept.

    Args:
        prune: Only drop the entries that have been mended.
    """
    configuration = _configuration(select, extend_select, ignore, baseline=baseline)
    with room_to_analyse():
        return tuple(Linter(_listed(paths), configuration, jobs).update_baselines(prune))


def _configuration(*selection: Sequence[str] | None, **settings: object) -> Configuration:
    names = "select", "extend-select", "ignore"
    return Configuration(dict(zip(names, selection, strict=True), **settings))


def _listed(paths: Paths) -> list[str | os.PathLike[str]]:
    return [paths] if isinstance(paths, str | os.PathLike) else list(paths)
