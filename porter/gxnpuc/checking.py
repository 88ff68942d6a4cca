"""Running the rules on the one config that a command was given."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

from porter.lint.configuration import Configuration
from porter.lint.linter import Linter
from porter.lint.results import CheckResult
from porter.source.discovery import FileFinder


class _NothingExcluded(FileFinder):
    """A config that is to be built is checked even where git ignores it, as in `build/`."""

    def is_excluded(self, path: Path, is_folder: bool = False) -> bool:
        return False


def check_config(
    config: Path, ignore: Sequence[str] | None = None, strict: bool | None = None
) -> CheckResult:
    configuration = Configuration({"ignore": ignore, "strict": strict})
    finder = _NothingExcluded(configuration.excludes)
    return Linter([config], configuration, 1, finder=finder).check()
