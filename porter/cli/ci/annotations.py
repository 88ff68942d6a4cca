"""Findings as a CI system needs them: placed in the repository's files, and known across runs."""

from __future__ import annotations

import hashlib
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from porter.cli.terminal import printable
from porter.lint.findings import Finding
from porter.source.discovery import real, repository_root


class Annotation(NamedTuple):
    finding: Finding
    path: Path
    """From the root of the repository, or absolute if it lies outside."""
    message: str
    """On one line. It names the cell of a notebook, whose lines are not those of its file."""
    fingerprint: str
    """Unique in a run, and the same after the line has moved."""


def annotated(findings: Sequence[Finding]) -> Iterator[Annotation]:
    here = real(Path())
    root = repository_root(here) or here
    seen: Counter[tuple[str, ...]] = Counter()
    for finding in findings:
        path = finding.path.relative_to(root) if finding.path.is_relative_to(root) else finding.path
        place = f"Cell {finding.cell}, line {finding.line}: " if finding.cell else ""
        identity = path.as_posix(), finding.code, "".join(finding.source_line.split())
        seen[identity] += 1
        digest = hashlib.sha256(ascii((*identity, seen[identity])).encode()).hexdigest()
        yield Annotation(finding, path, place + printable(finding.message), digest[:32])
