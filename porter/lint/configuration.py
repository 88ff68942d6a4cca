"""What holds for each file: its nearest settings, under the caller's overrides."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from porter.lint.registry import choose
from porter.lint.rule import Options, Rule
from porter.lint.settings import ProjectSettings, settings_in, validate
from porter.source.patterns import Patterns

_REPLACED = {"strict", "baseline"}


class Profile(NamedTuple):
    settings: ProjectSettings
    rules: Mapping[str, Rule]
    """The rules that run, by code and in order."""


class Configuration:
    def __init__(self, overrides: Mapping[str, object]) -> None:
        """`overrides` are settings by name; None stands for one that was not given."""
        self._given = {key: value for key, value in overrides.items() if value is not None}
        self._overrides = validate(self._given, Path())
        self._profiles: dict[Path, Profile] = {}

    def of(self, path: Path) -> Profile:
        return self._in(path.parent)

    def reports(self, code: str, path: Path) -> bool:
        """Whether a rule's findings are wanted in a file."""
        profile = self.of(path)
        return code in profile.rules and not any(
            code in codes and files.covers(path)
            for files, codes in profile.settings.per_file_ignores
        )

    def excludes(self, folder: Path) -> Patterns | None:
        return self._in(folder).settings.exclude

    def _in(self, folder: Path) -> Profile:
        if folder not in self._profiles:
            settings = settings_in(folder)
            inherits = settings is None and folder != folder.parent
            profile = (
                self._in(folder.parent)
                if inherits
                else self._profile(settings or ProjectSettings())
            )
            self._profiles[folder] = profile
        return self._profiles[folder]

    def _profile(self, settings: ProjectSettings) -> Profile:
        overridden = [name for name in Options._fields if name.replace("_", "-") in self._given]
        options = settings.options._replace(
            **{name: getattr(self._overrides.options, name) for name in overridden}
        )
        given = {key: getattr(self._overrides, key) for key in self._given.keys() & _REPLACED}
        rules = sorted(choose(settings.selection, self._overrides.selection), key=lambda r: r.code)
        return Profile(
            settings._replace(options=options, **given),
            {rule.code: rule(options) for rule in rules},
        )
