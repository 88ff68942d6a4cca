"""Patterns in the syntax of `.gitignore`."""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path


class Patterns:
    """The lines of one `.gitignore` or `exclude` setting, relative to `folder`."""

    def __init__(self, folder: Path, lines: Iterable[str]) -> None:
        self._depth = len(folder.parts)
        self._last_first = list(_compiled(lines))[::-1]

    def covers(self, file: Path) -> bool:
        """Whether the patterns match `file` or a folder above it."""
        folders = list(file.parents)[: len(file.parts) - self._depth - 1]
        return any(self.verdict(path, path != file) for path in (file, *folders))

    def verdict(self, path: Path, is_folder: bool) -> bool | None:
        """Whether the last pattern that matches `path` itself excludes it; None if none does."""
        name = "/".join(path.parts[self._depth :]) + "/" * is_folder
        return next((excludes for regex, excludes in self._last_first if regex.search(name)), None)


def _compiled(lines: Iterable[str]) -> Iterator[tuple[re.Pattern[str], bool | None]]:
    """Each pattern's expression, and whether it excludes. Like git, skips an invalid pattern.

    pathspec's expressions also match all that lies below a match, so that `!src/` would undo
    another file's `*.py`. Anchored at the end, they give git's own answers.
    """
    from pathspec.patterns.gitignore.spec import GitIgnoreSpecPattern  # Slow to import.

    for line in lines:
        with suppress(ValueError, re.error):
            explicit = re.sub(r"/\*\*(?=/?\s*$)", "/**/*", line)
            regex, excludes = GitIgnoreSpecPattern.pattern_to_regex(explicit)
            if regex and line.strip() != "!/":  # To git, this line means nothing.
                yield re.compile(f"{regex}$"), excludes
