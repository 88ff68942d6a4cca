"""`porter baseline`."""

from typing import Any

import click

import porter
from porter.cli.check import scope_options
from porter.cli.output import NO_FILES
from porter.cli.terminal import counted, printable, relative, say


@click.command()
@scope_options
@click.option("--prune", is_flag=True, help="Only drop what has been mended. Accept nothing new.")
def baseline(paths: tuple[str, ...], **options: Any) -> None:
    """Accept today's findings, so that only new ones fail.

    Writes them to a file that `check` and `fix` then read. Commit it. Entries for other paths and
    other rules are kept.
    """
    changes = porter.update_baseline(paths or ".", **options)
    for change in changes:
        holds = f"{printable(relative(change.path))} holds {counted(change.entries, 'finding')}"
        say(f"{holds}: {change.added} added, {change.removed} removed.")
    if not changes:
        say(NO_FILES)
