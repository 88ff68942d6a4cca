"""`porter replay`."""

import itertools
import os
import sys
from collections.abc import Iterator, Mapping
from typing import Any

import click

import porter
from porter.cli.options import format_option
from porter.cli.reporting import clear_reports, report_option, saving_reports
from porter.cli.running import (
    FolderThenCommand,
    in_place_option,
    running,
    step_list,
    timeout_option,
)
from porter.cli.terminal import complain, printable, say
from porter.compare.reports.wording import replay_command
from porter.replay.reports import as_json, summary
from porter.replay.results import Replay

EXIT_STATUSES = {"pass": 0, "fail": 1, "incomplete": 2}
COLOURS = {"pass": "green", "fail": "red", "incomplete": "yellow"}


@click.command(cls=FolderThenCommand)
@click.argument("recording", type=click.Path(readable=False), metavar="DIR")
@click.argument("command", nargs=-1, required=True, metavar="-- COMMAND...")
@click.option(
    "--steps",
    type=step_list,
    metavar="N,N-N,...",
    help="The recorded steps to replay.  [default: all]",
)
@click.option(
    "--precision",
    metavar="TYPE|OP=TYPE,...",
    help="What the device computed in: float32, float16, bfloat16 or tf32 for matmuls and "
    "convolutions, or as in MatMul=float16,Softmax=float16 or all=float16.  [default: inferred]",
)
@click.option(
    "--reproducer",
    type=click.Path(readable=False),
    metavar="DIR",
    help="For each fault, write the op's inputs, both results and a script to this new folder.",
)
@click.option(
    "--device",
    type=click.Choice(["cpu", "any"]),
    default="cpu",
    show_default=True,
    help="With cpu, GPUs and NPUs are hidden from the command.",
)
@timeout_option
@in_place_option
@report_option
@format_option("The faults, or every tensor's result.")
@click.option("-v", "--verbose", is_flag=True, help="Show each fault in full, and each tensor.")
def replay(
    recording: str,
    command: tuple[str, ...],
    output_format: str,
    reports: tuple[str, ...],
    verbose: bool,
    **options: Any,
) -> None:
    """Name every line that a recorded device computed wrongly.

    Each op of the recording in DIR is computed again from the inputs that it really had, so no
    error is inherited. Run it on a machine that you trust, with the original or the ported script.
    It needs no seeds and no edit, and your files stay as they are:

    \b
        porter record npu/ -- python train.py    # on the NPU
        porter replay npu/ -- python train.py    # on a CPU

    Exits with 0 if every op is right, 1 if there is a fault, and 2 if not all could be checked.
    """
    cleared = clear_reports(reports, recording)
    with running():
        result = porter.replay(recording, command, **options)
    with saving_reports(result, cleared):
        complain("warning", result.warnings)
        footer = [f"The command's log is kept in {result.kept}"] if result.kept else []
        if output_format == "json":
            click.echo(as_json.render(result), nl=False)
        else:
            say("\n".join(_styled(it, result) for it in summary.render(result, verbose=verbose)))
            if result.faults and options["reproducer"] is None:
                line = replay_command(result.recording, command, list(_reproducing(options)))
                footer.append(f"For a bug report with the inputs and a script, run: {line}")
        if footer:
            click.echo("\n".join(["", *map(printable, footer)]), err=output_format == "json")
    sys.exit(EXIT_STATUSES[result.verdict])


def _styled(line: summary.Line, result: Replay) -> str:
    match line.style:
        case "verdict":
            return click.style(line.text, fg=COLOURS[result.verdict], bold=True)
        case "heading":
            return click.style(line.text, bold=True)
        case "quiet":
            return click.style(line.text, dim=True)
    return line.text


def _reproducing(options: Mapping[str, Any]) -> Iterator[str]:
    """The flags that find the same faults again, and write them to a folder that is free."""
    from porter.verify.job import as_ranges

    if options["steps"]:
        yield from ("--steps", as_ranges(options["steps"]))
    if options["precision"]:
        yield from ("--precision", options["precision"])
    if options["device"] != "cpu":
        yield from ("--device", options["device"])
    if options["in_place"]:
        yield "--in-place"
    names = itertools.chain(["faults"], (f"faults-{number}" for number in itertools.count(2)))
    yield from ("--reproducer", next(name for name in names if not os.path.lexists(name)))
