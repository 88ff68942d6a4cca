"""`porter fix`."""

import sys
from collections.abc import Sequence
from typing import Any

import click

import porter
from porter.cli.check import arguments, checking_options
from porter.cli.output import Output
from porter.cli.patch import for_terminal, patch, starting_folder
from porter.cli.terminal import printable, relative, say
from porter.lint.results import FileChange


@click.command()
@checking_options
@click.option("--diff", is_flag=True, help="Print the changes as a patch, and write nothing.")
@click.option("--unsafe-fixes", is_flag=True, help="Also apply the fixes that need a review.")
@click.option("--seed", type=int, metavar="N", help="The seed to insert.  [default: 1234]")
@click.option(
    "--iterations-per-loop", type=int, metavar="N", help="The number of steps to offload at a time."
)
@click.pass_context
def fix(
    context: click.Context, /, output_format: str, statistics: bool, diff: bool, **options: Any
) -> None:
    """Apply the safe fixes in place, and report what is left.

    Each PATH is a file or a folder; the default is the current folder. A fix may land in a module
    that a script imports, or in a script that imports a module. Every changed file is named.
    With - as PATH, standard input is fixed and printed, and the report goes to standard error.

    Exits with 0 if no errors are left in the files, 1 if some are, and 2 if the job could not be
    done.
    """
    output = Output(output_format, statistics)
    given = arguments(**options)
    result = porter.fix(write=not diff, **given)
    # Standard output holds one thing for other programs: the code, the findings, else the patch.
    prints_code = "source" in given and not diff
    text_aside = prints_code or diff or not output.is_text
    if prints_code:
        click.echo(result.changes[0].after if result.changes else given["source"], nl=False)
    if diff:
        _print_patch(result.changes, err=not output.is_text)
    for change in result.changes:
        say(_describe(change, "Would fix" if diff else "Fixed"), err=text_aside)
    if output.is_text and result.changes:
        say("", err=text_aside)
    if not (diff and result.changes) or result.findings or not output.is_text:
        verb = "Would leave" if diff else "Left"
        output.show(result, verb, err=prints_code or (diff and output.is_text))
    context.exit(0 if result.ok else 1)


def _print_patch(changes: Sequence[FileChange], err: bool) -> None:
    folder = starting_folder(changes)
    for change in changes:
        data = patch(change, folder)
        if (sys.stderr if err else sys.stdout).isatty():
            say(for_terminal(data), err)
        else:
            click.echo(data, nl=False, err=err)
    if relative(folder) != ".":
        say(f"Apply the patch in {printable(relative(folder))}.", err=True)


def _describe(change: FileChange, verb: str) -> str:
    lines = [click.style(f"{verb} {printable(relative(change.path))}", bold=True)]
    lines.extend(f"  {printable(title)}" for title in dict.fromkeys(change.fixes))
    return "\n".join(lines)
