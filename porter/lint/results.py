"""What `check` and `fix` return."""

from dataclasses import dataclass, field
from pathlib import Path

from porter.lint.findings import Finding


@dataclass(frozen=True, kw_only=True)
class CheckResult:
    findings: tuple[Finding, ...]
    """In order of path and position."""
    files: tuple[Path, ...] = field(repr=False)
    """Every file that was checked, including those reached through imports."""
    ok: bool
    """False if the files, as they now are on disk, have an error, or a warning under `strict`."""
    notes: tuple[Finding, ...] = ()
    """What could not be checked, such as a graph that is not built yet. They never change `ok`."""
    baselined: int = 0
    """How many findings were left out because a baseline holds them."""

    def __bool__(self) -> bool:
        return self.ok


@dataclass(frozen=True, kw_only=True)
class FileChange:
    path: Path
    fixes: tuple[str, ...]
    """The title of each fix that edited the file."""
    before: bytes = field(repr=False)
    after: bytes = field(repr=False)


@dataclass(frozen=True, kw_only=True)
class FixResult(CheckResult):
    """`findings` are what is left after `changes`."""

    changes: tuple[FileChange, ...]


@dataclass(frozen=True, kw_only=True)
class BaselineChange:
    path: Path
    entries: int
    """How many findings the file now holds."""
    added: int
    removed: int
