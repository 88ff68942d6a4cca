"""`porter dumps`."""

import json
import sys
from collections.abc import Sequence
from itertools import groupby
from pathlib import Path
from typing import Any

import click

from porter.cli.options import format_option
from porter.cli.terminal import complain, counted, printable, say, width
from porter.dumps.model import Dump, Tensor

Row = dict[str, Any]


def _path(text: str) -> Path:
    if not text:  # An unset shell variable, which `Path` reads as this folder.
        raise click.BadParameter("it is empty")
    return Path(text)


@click.group()
def dumps() -> None:
    """Inspect, decode and repair tensor dumps."""


@dumps.command("list")
@click.argument("path", type=_path)
@format_option("A table, or the same for a program to read.")
def list_tensors(path: Path, output_format: str) -> None:
    """List the tensors in a folder or file, as `porter compare` sees them.

    Exits with 1 if any of them cannot be read.
    """
    from porter.dumps.layouts import open_dump

    dump = open_dump(path)
    rows = [_row(tensor) for tensor in sorted(dump.tensors, key=_place_order)]
    if output_format == "json":
        about = {"version": 1, "scheme": dump.scheme, "ordered": dump.ordered}
        click.echo(json.dumps({**about, "tensors": rows, "warnings": dump.warnings}, indent=2))
    else:
        say("\n".join(_listing(dump, rows)))
    complain("warning", dump.warnings)
    sys.exit(int(any(row["error"] for row in rows)))


@dumps.command()
@click.argument("path", type=_path, metavar="DIR")
@format_option("The lines and the loss scale, or the same for a program to read.")
def ranges(path: Path, output_format: str) -> None:
    """Name the lines of a float32 run that would overflow or vanish in float16.

    Also gives the loss scale that fits its gradients. DIR is a recording, best made with --full, or
    any other dump. Exits with 1 if a value would overflow or vanish.
    """
    from porter.cli.ranges import render
    from porter.compare.reports.as_json import document
    from porter.dumps.ranges.report import measure

    found = measure(path)
    complain("warning", found.warnings)
    if output_format == "json":
        head = {key: value for key, value in vars(found).items() if key != "findings"}
        click.echo(document({"version": 1, **head}, findings=found.findings), nl=False)
    else:
        say("\n".join(render(found)))
    sys.exit(int(bool(found.findings)))


@dumps.command()
@click.argument("source", type=_path)
@click.argument("destination", type=_path)
def convert(source: Path, destination: Path) -> None:
    """Write the tensors of raw Ascend dumps as .npy files, in their original shapes.

    SOURCE is a raw file or a folder, whose subfolders are made again under DESTINATION. Nothing is
    overwritten. Exits with 1 if any tensor was not converted.
    """
    from porter.dumps.convert import convert as convert_all

    results = list(convert_all(source, destination))
    errors = [result.error for result in results if result.error]
    complain("warning", [result.warning for result in results if result.warning])
    complain("error", errors)
    done = f"{len(results) - len(errors)} of {counted(len(results), 'tensor')}"
    say(f"Converted {done} into {printable(str(destination))}")
    sys.exit(int(bool(errors)))


@dumps.command()
@click.argument("path", type=_path)
@click.option("--apply", is_flag=True, help="Rename the files. Without it, only show the plan.")
@click.option(
    "--tensor-list",
    type=_path,
    metavar="FILE",
    help="Name numbered files from tfdbg's `lt` output, its `pt` commands, or a name a line.",
)
@click.option("--first", type=click.IntRange(0), help="The number of the list's first tensor.")
def rename(path: Path, apply: bool, tensor_list: Path | None, first: int | None) -> None:
    """Give .npy files the vendor's names: {op_name}.{output_index}.{timestamp}.npy.

    Nothing is overwritten. Exits with 1 if any file cannot be renamed.
    """
    from porter.dumps import rename as renaming

    if first is not None and tensor_list is None:
        raise click.UsageError("--first needs --tensor-list")
    moves = renaming.plan(path, tensor_list, first)
    renamed = 0
    for planned in moves:
        move = renaming.apply(planned) if apply else planned
        line = f"{move.source} -> {move.target.name}"
        if move.obstacle:
            complain("error", [f"{line}: {move.obstacle}"])
        else:
            say(printable(line))
            renamed += 1
    files = counted(renamed, "file")
    if not moves:
        say("Nothing to rename")
    else:
        say(f"Renamed {files}" if apply else f"Would rename {files}: add --apply to do so")
    sys.exit(int(renamed < len(moves)))


def _place_order(tensor: Tensor) -> tuple[int, int]:
    rank, step = tensor.key.place
    return rank, -1 if step is None else step


def _row(tensor: Tensor) -> Row:
    from porter.dumps.loading import open_array
    from porter.dumps.npy import UnreadableError

    try:
        array = open_array(tensor)
        contents: Row = {"dtype": array.dtype, "shape": array.shape, "error": None}
    except UnreadableError as error:
        contents = {"dtype": None, "shape": None, "error": str(error)}
    key = tensor.key
    return {
        "name": tensor.name,
        "direction": key.direction,
        "output": key.output,
        "occurrence": key.occurrence,
        "rank": key.place.rank,
        "step": key.place.step,
        "op": tensor.op,
        "role": tensor.role,
        "format": tensor.stored.format if tensor.stored else tensor.layout,
        "path": str(tensor.path),
        **contents,
    }


def _listing(dump: Dump, rows: Sequence[Row]) -> list[str]:
    lines = []
    for (rank, step), group in groupby(rows, lambda row: (row["rank"], row["step"])):
        heading = f"Rank {rank}" + ("" if step is None else f", step {step}")
        lines += [click.style(heading, bold=True), *_table(list(group)), ""]
    order = "execution" if dump.ordered else "alphabetical"
    unreadable = sum(bool(row["error"]) for row in rows)
    summary = f"{counted(len(rows), 'tensor')} in {order} order, named as {dump.scheme}"
    return [*lines, summary + (f"; {unreadable} cannot be read" if unreadable else "")]


def _table(rows: Sequence[Row]) -> list[str]:
    """Names come last, since some are longer than a line."""
    cells = [
        (
            row["dtype"] or "unreadable",
            "" if row["error"] else "x".join(map(str, row["shape"])) or "scalar",
            "" if row["format"] in (None, "DefaultFormat") else printable(row["format"]),
            f"{row['direction']} {row['output']}",
        )
        for row in rows
    ]
    widths = [max(map(width, column)) for column in zip(*cells, strict=True)]
    lines = []
    for row, texts in zip(rows, cells, strict=True):
        columns = [text.ljust(size) for text, size in zip(texts, widths, strict=True) if size]
        repeat = f" (repeat {row['occurrence']})" if row["occurrence"] else ""
        lines.append("  ".join(["", *columns, printable(row["name"]) + repeat]))
        if row["error"]:
            lines.append(click.style(f"    {printable(row['error'])}", fg="red"))
    return lines
