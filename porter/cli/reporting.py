"""How `porter compare` and `porter verify` hand over a comparison."""

from collections.abc import Mapping, Sequence

import click

from porter.cli.terminal import complain, printable, say
from porter.compare.reports import as_json, summary
from porter.compare.reports.files import clear_report, save_report
from porter.compare.results import Comparison
from porter.errors import PorterError


def clear_reports(reports: Sequence[str], *dumps: str | None) -> dict[str, int | None]:
    """Refuse a bad path before any time is spent, and leave no older verdict at a good one.

    Gives the permissions for each report.
    """
    modes, failures = {}, []
    for path in reports:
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
        try:
            save_report(comparison, path, mode)
        except PorterError as error:
            failures.append(str(error))
    complain("warning", comparison.warnings)
    if output_format == "json":
        click.echo(as_json.render(comparison), nl=False)
    else:
        headline, *details = summary.render(comparison)
        colour = "green" if comparison.passed else "red"
        say("\n".join([click.style(headline, fg=colour, bold=True), *details]))
    if footer:
        click.echo(f"\n{printable(footer)}", err=output_format == "json")
    if failures:
        raise PorterError("\n".join(failures))
