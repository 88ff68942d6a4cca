"""`porter compare`, and the options and output that `porter verify` shares with it."""

import os
import sys
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import click

import porter
from porter.cli.options import Command, format_option, stacked
from porter.cli.progress import showing_progress
from porter.cli.reporting import clear_reports, report_option, show

SETTINGS_FILES = (".porter.yaml", ".porter.yml", "pyproject.toml")


def comparison_options(*, default_tolerance: str) -> Callable[[Command], Command]:
    return stacked(
        click.option(
            "--tolerance",
            metavar="NUMBER|PRESET",
            help="The relative error to allow, or exact, float32, float16, bfloat16 or vendor.  "
            f"[default: {default_tolerance}]",
        ),
        click.option(
            "--min-coverage",
            type=float,
            default=1.0,
            show_default=True,
            metavar="SHARE",
            help="The share of tensors that must be found on both sides.",
        ),
        click.option(
            "--map",
            "name_map",
            type=click.Path(readable=False),
            metavar="FILE",
            help="A YAML file of `reference name: candidate name`, for renamed or fused ops.",
        ),
        click.option("--kl", is_flag=True, help="Measure the Kullback-Leibler divergence too."),
        click.option(
            "--jobs",
            type=int,
            metavar="N",
            help="How many workers compare.  [default: up to one for each core]",
        ),
        click.option("--scheduler", metavar="ADDRESS", help="Compare on this Dask cluster."),
        report_option,
        format_option("A short verdict, or every tensor's result."),
    )


def tolerances_in_settings() -> Mapping[str, float | str]:
    """The tolerances by tensor name, from the settings nearest to the working folder."""
    here = Path.cwd()
    for folder in (here, *here.parents):
        if not any(os.path.lexists(folder / name) for name in SETTINGS_FILES):
            continue
        from porter.lint.settings import settings_in  # Slow to import, so not without a file.

        if (settings := settings_in(folder)) is not None:
            return dict(settings.tolerances)
    return {}


@click.command()
@click.argument("reference", nargs=-1, required=True, type=click.Path(readable=False))
@click.argument("candidate", type=click.Path(readable=False))
@comparison_options(default_tolerance="by the float types")
def compare(
    reference: tuple[str, ...],
    candidate: str,
    output_format: str,
    reports: tuple[str, ...],
    **options: Any,
) -> None:
    """Compare two dumps and name the first tensor that differs.

    REFERENCE is the run that you trust, and CANDIDATE the run under test. Give two folders (porter
    recordings, or plain folders of .npy files) or two .npy files. Further references show how far
    the loss curves of healthy runs spread.

    Exits with 0 if they match, 1 if they differ, and 2 if they cannot be compared.
    """
    if "numpy" not in sys.modules:  # Its idle threads would spin, and rule out forking.
        os.environ["OPENBLAS_NUM_THREADS"] = "1"
    cleared = clear_reports(reports, *reference, candidate)
    with showing_progress():
        tolerances = tolerances_in_settings()
        comparison = porter.compare(reference, candidate, tolerances=tolerances, **options)
    show(comparison, output_format, cleared)
    sys.exit(0 if comparison.passed else 1)
