"""`porter offload-log`."""

import json

import click

from porter.ascend.hostlogs.offload import OffloadVerdict, judge
from porter.cli.options import format_option
from porter.cli.terminal import complain, counted, printable, say

_STATUS_AND_COLOUR = {"on": (0, "green"), "off": (1, "red"), "unknown": (2, "yellow")}


@click.command("offload-log")
@click.argument("path", required=False, type=click.Path(readable=False, allow_dash=True))
@click.option("--latest", is_flag=True, help="Judge only the last run in the logs.")
@format_option("A short verdict, or the same for a program to read.")
@click.pass_context
def offload_log(context: click.Context, path: str | None, latest: bool, output_format: str) -> None:
    """Read Ascend host logs: did iteration offload take effect?

    PATH is a log file, a folder of them, or - for standard input. By default it is run/plog and
    debug/plog under $ASCEND_PROCESS_LOG_PATH, $ASCEND_WORK_PATH/log or ~/ascend/log.

    Exits with 0 if offload is on, 1 if it is off, and 2 if the logs cannot tell.
    """
    verdict = judge(path, latest)
    status, colour = _STATUS_AND_COLOUR[verdict.offload]
    if output_format == "json":
        click.echo(_as_json(verdict))
    else:
        say(click.style(verdict.message, fg=colour, bold=True))
        for line in _details(verdict):
            say(f"  {printable(line)}")
    complain("warning", verdict.warnings)
    context.exit(status)


def _info_lines(verdict: OffloadVerdict) -> int:
    return sum(process.info_lines for process in verdict.scan.processes)


def _details(verdict: OffloadVerdict) -> list[str]:
    lines = []
    if verdict.evidence:
        evidence = verdict.evidence._asdict()
        parts = {"path": "{}", "line": ":{}", "pid": ", process {}", "time": ", {}"}
        place = "".join(form.format(evidence[key]) for key, form in parts.items() if evidence[key])
        lines = [place, verdict.evidence.text]
    processes = counted(len({process.pid for process in verdict.scan.processes}), "process", "es")
    files, info = counted(len(verdict.scan.paths), "file"), _info_lines(verdict)
    return [*lines, f"Read {files}: {processes}, {counted(info, 'line')} at INFO or DEBUG"]


def _as_json(verdict: OffloadVerdict) -> str:
    report = {
        "version": 1,
        "offload": verdict.offload,
        "message": verdict.message,
        "evidence": verdict.evidence and verdict.evidence._asdict(),
        "files": len(verdict.scan.paths),
        "info_lines": _info_lines(verdict),
        "warnings": verdict.warnings,
    }
    return json.dumps(report, indent=2)
