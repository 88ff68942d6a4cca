"""GitHub Actions' workflow commands, which it shows on the lines of a pull request."""

from __future__ import annotations

from collections.abc import Sequence

from porter.cli.ci.annotations import Annotation, annotated
from porter.cli.terminal import printable
from porter.lint.findings import Finding

_IN_MESSAGE = {ord(char): f"%{ord(char):02X}" for char in "%\r\n"}
_IN_PROPERTY = {ord(char): f"%{ord(char):02X}" for char in "%\r\n:,"}


def render(findings: Sequence[Finding]) -> str:
    return "\n".join(map(_command, annotated(findings)))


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
