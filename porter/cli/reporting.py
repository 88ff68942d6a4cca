"""How `porter compare` and `porter verify` hand over a comparison."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

import click

from porter.cli.terminal import complain, printable, say
from porter.errors import PorterError

if TYPE_CHECKING:
    from porter.compare.results import Comparison

report_option = click.option(
    "--report",
    "reports",
    multiple=True,
    type=click.Path(readable=False),
    metavar="FILE",
    help="Also write a .html page, a .csv table, JUnit .xml or .json. May be repeated.",
)


def clear_reports(reports: Sequence[str], *dumps: str | None) -> dict[str, int | None]:
    """Refuse a bad path before any time is spent, and leave no older verdict at a good one.

    Gives the permissions for each report.
    """
    modes, failures = {}, []
    for path in reports:
        from porter.compare.reports.files import clear_report

        try:
            modes[path] = clear_report(path, filter(None, dumps))
        except PorterError as error:
            failures.append(str(error))
    if failures:
        raise PorterError("\n".join(failures))
    return modes


def show(
    comparison: Comparison,
    output_format: str,
    reports: Mapping[str, int | None],
    footer: str | None = None,
) -> None:
    """A closed pipe costs no report, and a report that fails costs no other output."""
    failures = []
    for path, mode in reports.items():
        from porter.compare.reports.files import save_report

        try:
            save_report(comparison, path, mode)
        except PorterError as error:
            failures.append(str(error))
    complain("warning", comparison.warnings)
    _print(comparison, output_format)
    if footer:
        click.echo(f"\n{printable(footer)}", err=output_format == "json")
    if failures:
        raise PorterError("\n".join(failures))


def _print(comparison: Comparison, output_format: str) -> None:
    if output_format == "json":
        from porter.compare.reports import as_json

        click.echo(as_json.render(comparison), nl=False)
    else:
        from porter.compare.reports import summary

        headline, *details = summary.render(comparison)
        colour = "green" if comparison.passed else "red"
        say("\n".join([click.style(headline, fg=colour, bold=True), *details]))
