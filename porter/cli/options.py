"""Building the options that several commands share."""

from collections.abc import Callable
from typing import TypeVar

import click

Command = TypeVar("Command", bound=Callable[..., None])


def stacked(*options: Callable[[Command], Command]) -> Callable[[Command], Command]:
    """One decorator for several, which `--help` lists in this order."""

    def decorate(command: Command) -> Command:
        for option in reversed(options):
            command = option(command)
        return command

    return decorate


def format_option(
    description: str, formats: tuple[str, ...] = ("text", "json")
) -> Callable[[Command], Command]:
    return click.option(
        "--output-format",
        type=click.Choice(formats),
        default="text",
        show_default=True,
        help=description,
    )


def none_if_absent(context: click.Context, parameter: click.Parameter, value: object) -> object:
    """A callback, so that the settings or a recording decide what the command line leaves out."""
    return value or None
