"""The output formats of `check` and `fix`."""

import json
from collections.abc import Callable, Iterator, Sequence

from click import UsageError, style

from porter.cli import statistics
from porter.cli.terminal import COLOURS, counted, printable, relative, say, width
from porter.lint.findings import Finding
from porter.lint.registry import all_rules
from porter.lint.results import CheckResult

_CI_FORMATS = ("sarif", "github", "gitlab")
FORMATS = ("text", "json", *_CI_FORMATS)

NO_FILES = "No files to check: the paths hold no scripts, or all are excluded."

_BEFORE_MARKER = 80
_EXCERPT = 160


class Output:
    """How the findings are to be shown. It is made first, so that bad flags stop the job."""

    def __init__(self, output_format: str, counts: bool) -> None:
        if counts and output_format in _CI_FORMATS:
            raise UsageError(f"--statistics prints text or json, not {output_format}")
        self.is_text = output_format == "text"
        self._render = _renderer(output_format, counts)

    def show(self, result: CheckResult, verb: str, err: bool = False) -> None:
        if report := self._render(result.findings):
            say(report, err)
        for note in result.notes:
            say(_as_note(note), err or not self.is_text)
        if self.is_text:
            say("\n".join(_summary(result, verb)) if result.files else NO_FILES, err)


def as_text(findings: Sequence[Finding]) -> str:
    reasons = {rule.code: rule.why for rule in all_rules()}
    explained = set()
    blocks = []
    for finding in findings:
        cell = f":cell {finding.cell}" if finding.cell else ""
        place = printable(f"{relative(finding.path)}{cell}:{finding.line}:{finding.column}:")
        label = style(f"{finding.severity} {finding.code}", COLOURS[finding.severity], bold=True)
        lines = [f"{style(place, bold=True)} {label} {printable(finding.message)} [{finding.name}]"]
        lines += _excerpt(finding)
        if (finding.path, finding.code) not in explained:
            explained.add((finding.path, finding.code))
            lines.append(f"  {style('why:', bold=True)} {reasons[finding.code]}")
        lines.append(f"  {style('fix:', bold=True)} {_remedy(finding)}")
        blocks.append("\n".join(lines) + "\n")
    return "\n".join(blocks)


def _as_note(note: Finding) -> str:
    place = printable(f"{relative(note.path)}:{note.line}:{note.column}:")
    return f"{style(place, bold=True)} note {note.code} {printable(note.message)} [{note.name}]"


def as_json(findings: Sequence[Finding]) -> str:
    objects = [
        {
            "code": finding.code,
            "name": finding.name,
            "severity": finding.severity,
            "path": relative(finding.path),
            **({"cell": finding.cell} if finding.cell else {}),
            "line": finding.line,
            "column": finding.column,
            "message": finding.message,
            "fix": finding.fix,
        }
        for finding in findings
    ]
    return json.dumps(objects, indent=2)


def _renderer(output_format: str, counts: bool) -> Callable[[Sequence[Finding]], str]:
    if counts:
        return statistics.as_text if output_format == "text" else statistics.as_json
    if output_format in _CI_FORMATS:
        from porter.cli import ci  # Slow to import.

        return {"sarif": ci.sarif, "github": ci.github, "gitlab": ci.gitlab}[output_format]
    return as_text if output_format == "text" else as_json


def _summary(result: CheckResult, verb: str) -> Iterator[str]:
    """The last lines of text output. `verb` says how the findings stand, such as "Found"."""
    files = counted(len(result.files), "file")
    if severities := [finding.severity for finding in result.findings]:
        counts = [counted(severities.count(kind), kind) for kind in COLOURS if kind in severities]
        yield style(f"{verb} {' and '.join(counts)} in {files} checked.", bold=True)
    else:
        yield style(f"No findings in {files}.", "green")
    fixes = [finding.fix for finding in result.findings]
    if safe := fixes.count("safe"):
        yield f"{safe} can be fixed with `porter fix`."
    if unsafe := fixes.count("unsafe"):
        yield f"{unsafe} can be fixed with `porter fix --unsafe-fixes`, and a review."
    if result.baselined:
        yield f"The baseline hides {result.baselined}; `--no-baseline` shows all."


def _remedy(finding: Finding) -> str:
    if finding.fix is None:
        return f"by hand; see `porter explain {finding.code}`"
    command = "porter fix" if finding.fix == "safe" else "porter fix --unsafe-fixes"
    return f"{printable(finding.fix_title or '')} (`{command}`)"


def _excerpt(finding: Finding) -> Iterator[str]:
    """The source line, cut down if it is long, and a marker under the fault."""
    text = finding.source_line
    if not text.strip():
        return
    start = min(finding.column - 1, len(text))
    end = finding.end_column - 1 if finding.end_line == finding.line else len(text.rstrip())
    left = max(0, start - _BEFORE_MARKER)
    right = left + _EXCERPT
    before, marked, after = (
        printable(part.replace("\t", "    "))
        for part in (text[left:start], text[start : min(end, right)], text[end:right])
    )
    before = f"...{before}" if left else before
    after = f"{after}..." if right < len(text) else after
    number = str(finding.line)
    marker = style("^" * max(1, width(marked)), COLOURS[finding.severity], bold=True)
    yield f"  {style(f'{number} |', dim=True)} {before}{marked}{after}"
    yield f"  {style(' ' * len(number) + ' |', dim=True)} {' ' * width(before)}{marker}"
