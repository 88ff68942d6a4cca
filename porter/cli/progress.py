"""Shows the library's log records on standard error while it works."""

from __future__ import annotations

import logging
import math
import os
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import TYPE_CHECKING

import click

from porter.cli.terminal import printable

if TYPE_CHECKING:
    from rich.live import Live

PATIENCE = 0.25
"""The seconds before a bar appears. A shorter job neither flickers nor waits for rich to load."""
FRAME = 0.1


@contextmanager
def showing_progress() -> Iterator[None]:
    """Print INFO records. On a terminal, the last DEBUG record is a live line."""
    is_terminal = bool(sys.stderr) and sys.stderr.isatty() and os.environ.get("TERM") != "dumb"
    logger, handler = logging.getLogger("porter"), _Progress()
    with ExitStack() as restore:
        restore.callback(handler.clear)
        restore.callback(logger.setLevel, logger.level)
        restore.callback(logger.removeHandler, handler)
        logger.setLevel(logging.DEBUG if is_terminal else logging.INFO)
        logger.addHandler(handler)
        yield


class _Progress(logging.Handler):
    """A record with `progress`, the bytes done and the total, is drawn as a bar."""

    def __init__(self) -> None:
        super().__init__()
        self._live: Live | None = None
        self._next_frame = time.monotonic() + PATIENCE

    def emit(self, record: logging.LogRecord) -> None:
        message = printable(record.getMessage())
        progress = getattr(record, "progress", None)
        if record.levelno > logging.DEBUG:
            self.clear()
            click.echo(message, err=True)
        elif progress is None:
            self._draw(message)
        elif time.monotonic() >= self._next_frame:
            self._draw(message, progress)
            self._next_frame = time.monotonic() + FRAME

    def clear(self) -> None:
        if self._live:
            self._live.stop()
            self._live = None

    def _draw(self, message: str, progress: tuple[int, int] | None = None) -> None:
        from rich import filesize
        from rich.console import Console
        from rich.live import Live
        from rich.progress_bar import ProgressBar
        from rich.table import Table
        from rich.text import Text

        line = partial(Text, style="dim", no_wrap=True, overflow="ellipsis")
        row = Table.grid(padding=(0, 1))
        if progress:
            done, total = progress
            share = done / total if total else 1
            figure = f"{math.floor(100 * share)}% of {filesize.decimal(total)}"
            row.add_row(line(message), ProgressBar(1, share, width=30), line(figure))
        if self._live is None:
            console = Console(stderr=True, force_terminal=True)
            # No refresh thread: the comparison may fork.
            self._live = Live(
                console=console, transient=True, auto_refresh=False, redirect_stdout=False
            )
            self._live.start()
        self._live.update(row if progress else line(message), refresh=True)
