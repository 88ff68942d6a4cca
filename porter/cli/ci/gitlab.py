"""GitLab's Code Quality report."""

from __future__ import annotations

import json
from collections.abc import Sequence

from porter.cli.ci.annotations import Annotation, annotated
from porter.lint.findings import Finding

_SEVERITIES = {"error": "major", "warning": "minor"}


def render(findings: Sequence[Finding]) -> str:
    return json.dumps([_issue(annotation) for annotation in annotated(findings)], indent=2)


def _issue(annotation: Annotation) -> dict[str, object]:
    finding = annotation.finding
    begin, end = (1, 1) if finding.cell else (finding.line, finding.end_line)
    # A name that is not valid Unicode must not cost the whole report.
    path = annotation.path.as_posix().encode(errors="backslashreplace").decode()
    return {
        "description": f"{finding.code} {annotation.message}",
        "check_name": finding.code,
        "fingerprint": annotation.fingerprint,
        "severity": _SEVERITIES[finding.severity],
        "location": {"path": path, "lines": {"begin": begin, "end": end}},
    }
