"""SARIF 2.1.0, for code scanning services and editors."""

from __future__ import annotations

import json
import os
from collections.abc import Sequence
from importlib.metadata import version
from urllib.parse import quote

from porter.cli.ci.annotations import Annotation, annotated
from porter.cli.rule_docs import description, gist
from porter.lint.findings import Finding
from porter.lint.registry import FAMILIES, all_rules, family
from porter.lint.rule import Rule

_SCHEMA = (
    "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json"
)


def render(findings: Sequence[Finding]) -> str:
    codes = sorted({finding.code for finding in findings})
    rules = [_descriptor(rule) for rule in all_rules() if rule.code in codes]
    run = {
        "tool": {"driver": {"name": "porter", "version": version("npu-porter"), "rules": rules}},
        "columnKind": "unicodeCodePoints",
        "results": [_result(annotation, codes) for annotation in annotated(findings)],
    }
    return json.dumps({"$schema": _SCHEMA, "version": "2.1.0", "runs": [run]}, indent=2)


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
