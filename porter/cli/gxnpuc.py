"""`porter gxnpuc`."""

import json
from typing import Any

import click

import porter.gxnpuc
from porter.cli.completion import complete_rules
from porter.cli.options import format_option
from porter.cli.output import Output, as_json
from porter.cli.terminal import complain, printable, say
from porter.gxnpuc.memory import Memory, parse_size

_PATH = click.Path(readable=False)
"""Left unchecked, since the library says what is wrong with a path."""


def _inputs(
    context: click.Context, parameter: click.Parameter, values: tuple[str, ...]
) -> dict[str, list[int] | None]:
    inputs: dict[str, list[int] | None] = {}
    for value in values:
        name, has_sizes, sizes = value.partition("=")
        try:
            inputs[name] = [int(n) for n in sizes.strip("[]").split(",")] if has_sizes else None
        except ValueError:
            raise click.BadParameter(f"{value!r} is not like input_x=1,784") from None
    return inputs


@click.group()
def gxnpuc() -> None:
    """Configure and compile a model for a NationalChip NPU."""


@gxnpuc.command()
@click.argument("graph", type=_PATH)
@click.option(
    "-o",
    "--output",
    "config",
    type=_PATH,
    metavar="FILE",
    help="The config to make.  [default: the graph's name with .yaml, in this folder]",
)
@click.option(
    "--core", default="GRUS", metavar="NAME", help="GRUS (default), LEO, APUS, FORNAX or AQUILA."
)
@click.option(
    "--input-op",
    "inputs",
    multiple=True,
    callback=_inputs,
    metavar="NAME[=1,784]",
    help="A node to feed, with any dimensions that the graph leaves open. Repeat for more.",
)
@click.option(
    "--output-op",
    "outputs",
    multiple=True,
    metavar="NAME",
    help="A node to read, in place of the graph's own outputs. Repeat for more.",
)
def init(graph: str, config: str | None, **options: Any) -> None:
    """Write a commented config from a graph's inputs and outputs.

    GRAPH is a .pb file, frozen or not, a checkpoint, or a SavedModel. Nothing is overwritten,
    and TensorFlow is not needed.
    """
    draft = porter.gxnpuc.init(graph, config, **options)
    if draft.check.findings:
        Output("text", counts=False).show(draft.check, "Found")
    advice = "To compile the model" if draft.check.ok else "Once that is mended, compile the model"
    say(f"Wrote {printable(str(draft.path))}. {advice}:\n  {printable(draft.command)}")


@gxnpuc.command()
@click.argument("config", type=_PATH)
@click.option(
    "--freeze",
    type=_PATH,
    help="First freeze this checkpoint, SavedModel or text graph into the config's model file.",
)
@click.option("--graph", type=_PATH, help="The checkpoint's graph, in place of its .meta.")
@click.option("--quantize", is_flag=True, help="Make QUANT_FILE again, even if it is there.")
@click.option(
    "--max-memory",
    type=parse_size,
    metavar="SIZE",
    help="Fail if the total is larger: bytes, or as in 208K or 1.5M.",
)
@click.option(
    "--compiler",
    type=_PATH,
    envvar="PORTER_GXNPUC",
    show_envvar=True,
    help="The gxnpuc program.  [default: beside --python, or on PATH]",
)
@click.option(
    "--python",
    type=_PATH,
    help="The interpreter that freezes, with TensorFlow.  [default: the compiler's]",
)
@click.option(
    "--ignore", multiple=True, metavar="RULES", shell_complete=complete_rules, help="Skip these."
)
@click.option("--strict", is_flag=True, help="Stop at the rules' warnings too.")
@click.option("--verbose", is_flag=True, help="Show all that gxnpuc and TensorFlow print.")
@format_option("A table, or the same for a program to read.")
@click.pass_context
def build(
    context: click.Context, /, strict: bool, verbose: bool, output_format: str, **options: Any
) -> None:
    """Check a config, compile its model with gxnpuc, and show the memory that it needs.

    Exits with 0 if the model compiles and fits, 1 if the config has errors or the model is larger
    than --max-memory, and 2 if it could not be frozen or compiled.
    """
    listener = _relay if verbose else None
    result = porter.gxnpuc.build(**options, strict=strict or None, listener=listener)
    if output_format == "json":
        click.echo(_as_json(result))
    else:
        _show(result)
    complain("warning", result.warnings)
    context.exit(0 if result.ok else 1)


def _relay(output: str) -> None:
    for line in output.splitlines():
        say(printable(line), err=True)


def _show(result: porter.gxnpuc.Build) -> None:
    if result.check.findings:
        Output("text", counts=False).show(result.check, "Found")
    for path in filter(None, (result.frozen, result.quantized, result.output)):
        say(f"Wrote {printable(str(path))}")
    if result.memory is None:
        say("Nothing was compiled.")
        return
    say("\n".join(["", *_table(result.memory)]))
    if (limit := result.max_memory) is not None:
        spare = limit - result.memory.total_size
        verdict = (
            f"The model fits in {limit:,} bytes, with {spare:,} to spare."
            if result.ok
            else f"The model exceeds the limit of {limit:,} bytes by {-spare:,}."
        )
        say("\n" + click.style(verdict, fg="green" if result.ok else "red", bold=True))


def _table(memory: Memory) -> list[str]:
    rows = [(f"{area.name}  {printable(area.holds)}", area.size) for area in memory.areas]
    if memory.npu_size is not None:
        rows.append(("NPU   all but in and out", memory.npu_size))
    rows.append(("Total", memory.total_size))
    cells = [("Area  Holds", "Bytes"), *((label, f"{size:,}") for label, size in rows)]
    left, right = (max(map(len, column)) for column in zip(*cells, strict=True))
    heading, *lines, total = (f"{label:<{left}}  {size:>{right}}" for label, size in cells)
    return [click.style(heading, dim=True), *lines, click.style(total, bold=True)]


def _as_json(result: porter.gxnpuc.Build) -> str:
    memory = result.memory
    files = {"frozen": result.frozen, "quantized": result.quantized, "output": result.output}
    report = {
        "version": 1,
        "verdict": "pass" if result.ok else "fail",
        "memory": memory and {area.name: area.size for area in memory.areas},
        "npu_size": memory and memory.npu_size,
        "total_size": memory and memory.total_size,
        "max_memory": result.max_memory,
        **{role: path and path.as_posix() for role, path in files.items()},
        "findings": json.loads(as_json(result.check.findings)),
        "warnings": result.warnings,
    }
    return json.dumps(report, indent=2)
