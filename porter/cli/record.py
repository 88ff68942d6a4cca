"""`porter record`."""

import sys
from typing import Any

import click

import porter
from porter.cli.running import FolderThenCommand, recording_options, running
from porter.cli.terminal import complain, counted, printable
from porter.compare.reports.wording import (
    live_ops,
    name_steps,
    overflow_line,
    replay_command,
    step_advice,
    step_commands,
)


@click.command(cls=FolderThenCommand)
@click.argument("directory", type=click.Path(readable=False), metavar="DIR")
@click.argument("command", nargs=-1, required=True, metavar="-- COMMAND...")
@recording_options(inherited=False)
@click.option(
    "--no-replay",
    "replayable",
    flag_value=False,
    default=True,
    help="Leave out what only `porter replay` needs, for a smaller recording.",
)
def record(directory: str, command: tuple[str, ...], **options: Any) -> None:
    """Run a training command once and keep its tensors in DIR.

    DIR must be new or empty. The script needs no edit, and stops after the last of the steps.
    Your files stay as they are: what it writes goes to DIR/output. Everything after `--` belongs to
    the command:

    \b
        porter record gpu/ --steps 0-2,50 -- python train.py

    Exits with 0 if the recording is whole, and 2 if not. It is 1 if the command fails after an
    overflow or a NaN, which is then named.
    """
    from rich.filesize import decimal

    with running():
        result = porter.record(directory, command, **options)
    complain("warning", result.warnings)
    scope = [name_steps(result.steps), decimal(result.size)]
    if len(result.ranks) > 1:
        scope.insert(1, counted(len(result.ranks), "rank"))
    if result.portable:
        scope.insert(-1, "portable")
    tensors = counted(result.tensor_count, "tensor")
    click.echo(printable(f"Recorded {tensors} in {result.path} ({'; '.join(scope)})"))
    for line in live_ops(result.live_random_ops):
        click.echo(printable(line))
    for note in result.notes:
        click.echo(printable(f"Note: {note}"))
    if overflow := result.first_overflow:
        lines = [overflow_line(overflow, len(result.ranks) > 1)]
        if overflow.dumped:
            lines.append(f"The tensors of step {overflow.step} are in {overflow.dumped}")
        if overflow.step not in result.steps:
            lines += step_advice(*step_commands(overflow.step, command, command, result.portable))
        elif result.replayable:
            replay = replay_command(result.path, command, ["--steps", str(overflow.step)])
            lines += step_advice(None, replay)
        click.echo("\n".join(map(printable, lines)))
        sys.exit(1 if result.failure else 0)
    if result.replayable:
        line = replay_command(result.path, command)
        click.echo(printable(f"To check each op, run on a machine that you trust: {line}"))
