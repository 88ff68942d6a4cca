"""Showing users' text without letting it drive the terminal."""

import os
import unicodedata
from collections.abc import Iterable
from pathlib import Path

import click

COLOURS = {"error": "red", "warning": "yellow"}


def printable(text: str) -> str:
    """`text` on one line, with control and invisible characters written as escapes."""
    if text.isprintable():
        return text
    return "".join(
        char if char.isprintable() or unicodedata.category(char) == "Zs" else ascii(char)[1:-1]
        for char in text
    )


def width(text: str) -> int:
    """The number of cells that printable text takes."""
    letters = (char for char in text if not unicodedata.combining(char))
    return sum(2 if unicodedata.east_asian_width(char) in "WF" else 1 for char in letters)


def relative(path: Path) -> str:
    """A real path, from the current folder if it lies below it."""
    try:
        return path.relative_to(os.path.realpath(".")).as_posix()
    except (ValueError, OSError):
        return path.as_posix()


def counted(count: int, noun: str, plural: str = "s") -> str:
    return f"{count} {noun}{'' if count == 1 else plural}"


def say(text: str, err: bool = False) -> None:
    """Print styled text. The styles reach only a terminal."""
    is_plain = os.environ.get("NO_COLOR") or os.environ.get("TERM") == "dumb"
    click.echo(text, err=err, color=False if is_plain else None)


def complain(severity: str, messages: Iterable[str]) -> None:
    label = click.style(f"{severity}:", COLOURS[severity], bold=True)
    for message in messages:
        say(f"{label} {printable(message)}", err=True)
