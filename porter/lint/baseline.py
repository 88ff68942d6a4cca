"""Baselines: the findings that a project has accepted for now."""

import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cache
from pathlib import Path

from porter.errors import PorterError
from porter.lint.baseline_file import BaselineFile
from porter.lint.configuration import Configuration
from porter.lint.findings import Finding
from porter.lint.fingerprint import Fingerprint, recognise
from porter.lint.results import BaselineChange
from porter.source.discovery import folders_up_to_root, is_repository, real, repository_root

DEFAULT_NAME = ".porter-baseline.json"


class Baselines:
    """The baseline that holds for each file. Each is read once, and only if there is one."""

    def __init__(self, configuration: Configuration) -> None:
        self._configuration = configuration
        self._nearest_to = cache(_nearest_to)
        self._files: dict[Path, BaselineFile] = {}

    def new_among(self, findings: Sequence[Finding], may_be_new: bool = False) -> list[Finding]:
        """The findings that no baseline holds. With `may_be_new`, a baseline need not exist yet."""
        return [
            finding
            for finding in self._unlisted(findings, may_be_new)
            if not finding._causes or self._unlisted(finding._causes, may_be_new)
        ]

    def _unlisted(self, findings: Sequence[Finding], may_be_new: bool) -> list[Finding]:
        new = []
        for file, own in _by_file(findings).items():
            known: set[int] = set()
            if path := self._path_for(file):
                accepted = self._read(path, may_be_new).fingerprints.get(file, ())
                known = recognise(accepted, [*map(Fingerprint.of, own)])
            new += [finding for index, finding in enumerate(own) if index not in known]
        return new

    def update(
        self,
        findings: Sequence[Finding],
        files: Iterable[Path],
        is_fully_checked: Callable[[Path], bool],
        prune: bool,
    ) -> list[BaselineChange]:
        """Enter `findings` in their baselines, and drop the entries that are known to be mended."""
        by_file = _by_file(findings, files)
        wanted = [file for file in by_file if self._configuration.of(file).settings.baseline]
        if by_file and not wanted:
            raise PorterError("The settings have `baseline = false`, so no baseline would be read")
        new = set(self.new_among(findings)) if prune else set()
        updated: dict[BaselineFile, dict[Path, list[Fingerprint]]] = {}
        for file in wanted:
            baseline = self._read(self._path_for(file) or _first_path(file), may_be_new=not prune)
            old, found = baseline.fingerprints.get(file, []), [*map(Fingerprint.of, by_file[file])]
            standing = recognise(found, old)
            absent = [fingerprint for index, fingerprint in enumerate(old) if index not in standing]
            if absent and is_fully_checked(file):
                absent = [it for it in absent if not self._configuration.reports(it.code, file)]
            if prune:
                found = [Fingerprint.of(it) for it in by_file[file] if it not in new]
            updated.setdefault(baseline, {})[file] = absent + found

        return [_save(baseline, fingerprints) for baseline, fingerprints in updated.items()]

    def _path_for(self, file: Path) -> Path | None:
        chosen = self._configuration.of(file).settings.baseline
        return self._nearest_to(file.parent) if chosen is True else chosen or None

    def _read(self, path: Path, may_be_new: bool = False) -> BaselineFile:
        if path not in self._files:
            self._files[path] = BaselineFile(path, may_be_new)
        return self._files[path]


def _save(baseline: BaselineFile, fingerprints: Mapping[Path, list[Fingerprint]]) -> BaselineChange:
    before = baseline.fingerprints
    after = {**{file: old for file, old in before.items() if os.path.exists(file)}, **fingerprints}
    kept = sum(len(recognise(before.get(file, ()), new)) for file, new in after.items())
    baseline.fingerprints = after
    baseline.save()
    old, new = (sum(map(len, side.values())) for side in (before, after))
    return BaselineChange(path=baseline.path, entries=new, added=new - kept, removed=old - kept)


def _by_file(
    findings: Sequence[Finding], files: Iterable[Path] = ()
) -> Mapping[Path, list[Finding]]:
    grouped: dict[Path, list[Finding]] = {file: [] for file in files}
    for finding in findings:
        grouped.setdefault(finding.path, []).append(finding)
    return grouped


def _nearest_to(folder: Path) -> Path | None:
    if os.path.lexists(path := folder / DEFAULT_NAME):
        return path
    return None if folder == folder.parent or is_repository(folder) else _nearest_to(folder.parent)


def _first_path(file: Path) -> Path:
    """Where to start a baseline: at the root of the repository, else in the current folder."""
    here = real(Path())
    root = repository_root(file.parent) or (here if here in file.parents else None)
    return (root or folders_up_to_root(file)[-1]) / DEFAULT_NAME
