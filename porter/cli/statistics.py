"""`--statistics`: how many findings each rule has."""

import json
from collections.abc import Sequence
from typing import NamedTuple

from click import style

from porter.lint.findings import Finding


class _Tally(NamedTuple):
    code: str
    name: str
    findings: int
    files: int
    safe_fixes: int
    unsafe_fixes: int


def as_text(findings: Sequence[Finding]) -> str:
    if not (tallies := _tallies(findings)):
        return ""
    rules = [f"{tally.code:8}{tally.name}" for tally in tallies]
    width = max(map(len, rules))
    lines = [style(f"{'Rule':{width}}  Findings  Files  Safe fixes  Unsafe fixes", bold=True)]
    for rule, (_, _, count, files, safe, unsafe) in zip(rules, tallies, strict=True):
        lines.append(f"{rule:{width}}  {count:8}  {files:5}  {safe:10}  {unsafe:12}")
    return "\n".join(lines) + "\n"


def as_json(findings: Sequence[Finding]) -> str:
    return json.dumps([tally._asdict() for tally in _tallies(findings)], indent=2)


def _tallies(findings: Sequence[Finding]) -> list[_Tally]:
    """The commonest first."""
    by_rule: dict[tuple[str, str], list[Finding]] = {}
    for finding in findings:
        by_rule.setdefault((finding.code, finding.name), []).append(finding)
    tallies = []
    for rule, own in by_rule.items():
        files, fixes = {finding.path for finding in own}, [finding.fix for finding in own]
        safe, unsafe = fixes.count("safe"), fixes.count("unsafe")
        tallies.append(_Tally(*rule, len(own), len(files), safe, unsafe))
    return sorted(tallies, key=lambda tally: (-tally.findings, tally.code))
