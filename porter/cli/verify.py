"""`porter verify`."""

import sys
from typing import Any

import click

import porter
from porter.cli.compare import comparison_options, tolerances_in_settings
from porter.cli.options import none_if_absent
from porter.cli.reporting import clear_reports, show
from porter.cli.running import recording_options, running


@click.command(context_settings={"allow_interspersed_args": False})
@click.argument("command", nargs=-1, required=True, metavar="-- COMMAND...")
@click.option(
    "--against",
    type=click.Path(readable=False),
    multiple=True,
    callback=none_if_absent,
    metavar="DIR",
    help="Run once, and compare with this recording. Repeat it with further healthy runs, to allow "
    "the spread of their loss curves.",
)
@recording_options(inherited=True)
@comparison_options(default_tolerance="exact, or by the float types with --against")
def verify(
    command: tuple[str, ...], output_format: str, reports: tuple[str, ...], **options: Any
) -> None:
    """Run a training command twice and compare the tensors.

    The script needs no edit. Each run stops after the last of the steps. Your files stay as they
    are, so both runs start from the same state. Everything after `--` belongs to the command:

    \b
        porter verify --steps 0-5 -- python train.py
        porter verify --against gpu/ --portable -- python train.py

    Exits with 0 if the runs match, 1 if they differ, and 2 if there can be no verdict.
    """
    cleared = clear_reports(reports, *(options["against"] or ()))
    with running():
        result = porter.verify(command, tolerances=tolerances_in_settings(), **options)
    footer = f"Dumps and logs are kept in {result.kept}" if result.kept else None
    show(result, output_format, cleared, footer)
    sys.exit(0 if result.passed else 1)
