"""The output formats that CI systems read."""

import hashlib
import json
import os
from collections import Counter
from collections.abc import Iterator, Sequence
from importlib.metadata import version
from pathlib import Path
from typing import NamedTuple
from urllib.parse import quote

from porter.cli.rule_docs import description, gist
from porter.cli.terminal import printable
from porter.lint.findings import Finding
from porter.lint.registry import FAMILIES, all_rules, family
from porter.lint.rule import Rule
from porter.source.discovery import real, repository_root

_IN_MESSAGE = {ord(char): f"%{ord(char):02X}" for char in "%\r\n"}
_IN_PROPERTY = {ord(char): f"%{ord(char):02X}" for char in "%\r\n:,"}
_GITLAB_SEVERITIES = {"error": "major", "warning": "minor"}
_SARIF_SCHEMA = (
    "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json"
)


class Annotation(NamedTuple):
    """A finding that is placed in the repository's files, and known across runs."""

    finding: Finding
    path: Path
    """From the root of the repository, or absolute if it lies outside."""
    message: str
    """On one line. It names the cell of a notebook, whose lines are not those of its file."""
    fingerprint: str
    """Unique in a run, and the same after the line has moved."""


def _annotated(findings: Sequence[Finding]) -> Iterator[Annotation]:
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


def github(findings: Sequence[Finding]) -> str:
    """GitHub Actions' workflow commands, which it shows on the lines of a pull request."""
    return "\n".join(map(_command, _annotated(findings)))


def _command(annotation: Annotation) -> str:
    finding, path = annotation.finding, annotation.path.as_posix()
    properties: dict[str, object] = {"title": f"{finding.code} {finding.name}", "file": path}
    place = path  # The job's log shows only the message.
    if not finding.cell:
        place += f":{finding.line}:{finding.column}"
        properties |= {"line": finding.line, "endLine": finding.end_line}
        if finding.line == finding.end_line:  # GitHub takes columns only within one line.
            properties |= {"col": finding.column, "endColumn": finding.end_column}
    listed = ",".join(
        f"{key}={printable(str(value).translate(_IN_PROPERTY))}"
        for key, value in properties.items()
    )
    message = f"{printable(place)}: {finding.code} {annotation.message}"
    return f"::{finding.severity} {listed}::{message.translate(_IN_MESSAGE)}"


def gitlab(findings: Sequence[Finding]) -> str:
    """GitLab's Code Quality report."""
    return json.dumps([_issue(annotation) for annotation in _annotated(findings)], indent=2)


def _issue(annotation: Annotation) -> dict[str, object]:
    finding = annotation.finding
    begin, end = (1, 1) if finding.cell else (finding.line, finding.end_line)
    # A name that is not valid Unicode must not cost the whole report.
    path = annotation.path.as_posix().encode(errors="backslashreplace").decode()
    return {
        "description": f"{finding.code} {annotation.message}",
        "check_name": finding.code,
        "fingerprint": annotation.fingerprint,
        "severity": _GITLAB_SEVERITIES[finding.severity],
        "location": {"path": path, "lines": {"begin": begin, "end": end}},
    }


def sarif(findings: Sequence[Finding]) -> str:
    """SARIF 2.1.0, for code scanning services and editors."""
    codes = sorted({finding.code for finding in findings})
    rules = [_descriptor(rule) for rule in all_rules() if rule.code in codes]
    run = {
        "tool": {"driver": {"name": "porter", "version": version("npu-porter"), "rules": rules}},
        "columnKind": "unicodeCodePoints",
        "results": [_result(annotation, codes) for annotation in _annotated(findings)],
    }
    return json.dumps({"$schema": _SARIF_SCHEMA, "version": "2.1.0", "runs": [run]}, indent=2)


def _descriptor(rule: type[Rule]) -> dict[str, object]:
    fix = " ".join(rule.fix_safety.split())
    return {
        "id": rule.code,
        "name": rule.name,
        "shortDescription": _message(gist(rule)),
        "fullDescription": _message(rule.why),
        "help": _message(f"{description(rule)}\n\n{rule.why}\n\n{fix}"),
        "defaultConfiguration": {"level": rule.severity},
        "properties": {"tags": [FAMILIES[family(rule.code)]]},
    }


def _result(annotation: Annotation, codes: Sequence[str]) -> dict[str, object]:
    finding, path = annotation.finding, annotation.path
    uri = path.as_uri() if path.is_absolute() else quote(os.fsencode(path.as_posix()))
    region = {
        "startLine": finding.line,
        "startColumn": finding.column,
        "endLine": finding.end_line,
        "endColumn": finding.end_column,
    }
    place = {
        "artifactLocation": {"uri": uri},
        "region": {"startLine": 1} if finding.cell else region,
    }
    return {
        "ruleId": finding.code,
        "ruleIndex": codes.index(finding.code),
        "level": finding.severity,
        "message": _message(annotation.message),
        "locations": [{"physicalLocation": place}],
        "partialFingerprints": {"porter/v1": annotation.fingerprint},
        "properties": {"fix": finding.fix},
    }


def _message(text: str) -> dict[str, str]:
    """Even in plain text, SARIF reads `{0}` as a placeholder and `[text](target)` as a link."""
    if "](" in text:
        text = text.translate({ord(char): f"\\{char}" for char in "\\[]"})
    return {"text": text.replace("{", "{{").replace("}", "}}")}
