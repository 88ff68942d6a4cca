"""`porter check`, and the options and output that `porter fix` shares with it."""

import re
import sys
from collections.abc import Callable
from typing import Any

import click

import porter
from porter.cli.completion import complete_rules
from porter.cli.options import Command, format_option, none_if_absent, stacked
from porter.cli.output import FORMATS, Output


def _rules_option(name: str, description: str) -> Callable[[Command], Command]:
    return click.option(
        name,
        multiple=True,
        metavar="RULES",
        callback=none_if_absent,
        shell_complete=complete_rules,
        help=description,
    )


def scope_options(command: Command) -> Command:
    """What is to be checked."""
    return stacked(
        click.argument("paths", nargs=-1, type=click.Path(readable=False), metavar="[PATH]..."),
        _rules_option("--select", "Run only these: codes, names or prefixes, with commas between."),
        _rules_option("--extend-select", "Run these too."),
        _rules_option("--ignore", "Do not run these."),
        click.option(
            "--baseline",
            type=click.Path(readable=False),
            metavar="FILE",
            help="The file of accepted findings.  [default: the nearest .porter-baseline.json]",
        ),
        click.option(
            "--jobs",
            type=int,
            metavar="N",
            help="The most processes to use on a large tree.  [default: one for each core]",
        ),
    )(command)


def checking_options(command: Command) -> Command:
    return stacked(
        scope_options,
        click.option("--no-baseline", is_flag=True, help="Take in the accepted findings too."),
        click.option("--strict", is_flag=True, callback=none_if_absent, help="Fail on warnings."),
        format_option("How to print the findings.", FORMATS),
        click.option("--statistics", is_flag=True, help="Count the findings of each rule instead."),
        click.option(
            "--stdin-filename",
            type=click.Path(readable=False),
            metavar="FILE",
            help="Read standard input in place of this file.",
        ),
    )(command)


def arguments(
    paths: tuple[str, ...], stdin_filename: str | None, no_baseline: bool, **options: Any
) -> dict[str, Any]:
    """The library's arguments for the command's."""
    if no_baseline:
        options["baseline"] = False
    if stdin_filename is None and "-" not in paths:
        return {"paths": paths or ".", **options}
    if paths not in ((), ("-",)):
        raise click.UsageError("Standard input cannot be checked together with other paths")
    if sys.stdin is None:
        raise click.UsageError("Standard input is closed")
    source = sys.stdin.buffer.read()
    if stdin_filename is None:
        # A notebook's JSON is also a Python expression, which would pass with no findings.
        is_notebook = re.match(rb'(\xef\xbb\xbf)?\s*\{\s*"', source) and b'"cells"' in source
        stdin_filename = "<stdin>.ipynb" if is_notebook else "<stdin>"
    return {"paths": stdin_filename, "source": source, **options}


@click.command()
@checking_options
@click.pass_context
def check(context: click.Context, /, output_format: str, statistics: bool, **options: Any) -> None:
    """Report what would spoil a training run on an NPU.

    Each PATH is a file, a folder, or - for standard input; the default is the current folder.
    Naming a module also checks the training scripts that import it.

    Exits with 0 if there are no errors, 1 if there are, and 2 if the check could not be done.
    """
    output = Output(output_format, statistics)
    result = porter.check(**arguments(**options))
    output.show(result, "Found")
    context.exit(0 if result.ok else 1)
