"""What holds for each file: its nearest settings, under the caller's overrides."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

from porter.lint.registry import choose
from porter.lint.rule import Options, Rule
from porter.lint.settings import ProjectSettings, settings_in, validate
from porter.source.patterns import Patterns


class Profile(NamedTuple):
    settings: ProjectSettings
    rules: Mapping[str, Rule]
    """The rules that run, by code and in order."""


class Configuration:
    def __init__(self, overrides: Mapping[str, object]) -> None:
        """`overrides` are settings by name; None stands for one that was not given."""
        given = {key: value for key, value in overrides.items() if value is not None}
        self._overrides = validate(given, Path())
        self._given = {key.replace("-", "_") for key in given}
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
            if (settings := settings_in(folder)) or folder == folder.parent:
                self._profiles[folder] = self._profile(settings or ProjectSettings())
            else:
                self._profiles[folder] = self._in(folder.parent)
        return self._profiles[folder]

    def _profile(self, settings: ProjectSettings) -> Profile:
        options = settings.options._replace(**self._given_in(self._overrides.options))
        settings = settings._replace(options=options, **self._given_in(self._overrides))
        rules = sorted(choose(settings.selection, self._overrides.selection), key=lambda r: r.code)
        return Profile(settings, {rule.code: rule(options) for rule in rules})

    def _given_in(self, record: Options | ProjectSettings) -> dict[str, Any]:
        return {name: value for name, value in record._asdict().items() if name in self._given}
