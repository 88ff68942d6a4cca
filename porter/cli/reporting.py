"""How `porter compare`, `porter verify` and `porter replay` hand over a result."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager

import click

from porter.cli.terminal import complain, printable, say
from porter.compare.reports import as_json, summary
from porter.compare.reports.files import Reportable, clear_report, save_report
from porter.compare.results import Comparison
from porter.errors import PorterError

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
        try:
            modes[path] = clear_report(path, filter(None, dumps))
        except PorterError as error:
            failures.append(str(error))
    if failures:
        raise PorterError("\n".join(failures))
    return modes


@contextmanager
def saving_reports(result: Reportable, reports: Mapping[str, int | None]) -> Iterator[None]:
    """Save the reports before the block prints, and raise their failures after it.

    So a closed pipe costs no report, and a report that fails costs no other output.
    """
    failures = []
    for path, mode in reports.items():
        try:
            save_report(result, path, mode)
        except PorterError as error:
            failures.append(str(error))
    yield
    if failures:
        raise PorterError("\n".join(failures))


def show(
    comparison: Comparison,
    output_format: str,
    reports: Mapping[str, int | None],
    footer: str | None = None,
) -> None:
    with saving_reports(comparison, reports):
        complain("warning", comparison.warnings)
        if output_format == "json":
            click.echo(as_json.render(comparison), nl=False)
        else:
            headline, *details = summary.render(comparison)
            colour = "green" if comparison.passed else "red"
            say("\n".join([click.style(headline, fg=colour, bold=True), *details]))
        if footer:
            click.echo(f"\n{printable(footer)}", err=output_format == "json")
