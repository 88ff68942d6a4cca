"""Writing a first config for a graph."""

import os
import re
import shlex
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import jinja2
import yaml

from porter.errors import PorterError
from porter.gxnpuc.build_plan import make_folder_for
from porter.gxnpuc.building import check_config
from porter.gxnpuc.endpoints import Inputs, endpoints
from porter.gxnpuc.freezing import find_checkpoint
from porter.gxnpuc.graph import Graph
from porter.gxnpuc.graph_reader import read_graph
from porter.gxnpuc.schema import core_named, cores, quantizes
from porter.lint.results import CheckResult
from porter.source.errors import describe


@dataclass(frozen=True, kw_only=True)
class Draft:
    path: Path
    command: str
    """The shell command that builds it."""
    check: CheckResult
    """What stands in the way of that, such as an op that the core lacks."""


def init(
    graph: str | os.PathLike[str],
    config: str | os.PathLike[str] | None = None,
    *,
    core: str = "GRUS",
    inputs: Inputs | None = None,
    outputs: Sequence[str] = (),
) -> Draft:
    """Write a commented config for a graph.

    Args:
        graph: A GraphDef, frozen or not, a checkpoint with a `.meta` file, or a SavedModel.
        config: The file to make. By default it is named after the graph, in the current folder.
        core: The chip's NPU.
        inputs: Nodes to feed besides the placeholders, or dimensions in place of the graph's.
        outputs: The nodes to read. By default, those in which the model ends.

    Raises:
        PorterError: The config exists, or the graph does not tell its inputs and outputs.
    """
    if not (known := core_named(core)):
        raise PorterError(f"There is no core {core!r}; choose from {', '.join(cores())}")
    source = Path(graph)
    checkpoint = find_checkpoint(source)
    file = Path(f"{checkpoint}.meta") if checkpoint else source
    if checkpoint and not file.exists():
        raise PorterError(f"{checkpoint} has no .meta file; give its graph, or a SavedModel")
    parsed = read_graph(file)
    if parsed.kind == "saved_model" and not source.is_dir():
        source = source.parent
    stem = _stem(checkpoint or source)
    path = Path(f"{stem}.yaml" if config is None else config)
    freezing = _freezing_options(parsed, source)
    model = f"{stem}_frozen.pb" if freezing else _from_folder(path.parent, source)
    command = shlex.join(["porter", "gxnpuc", "build", str(path), *freezing])
    text = _template().render(
        command="".join(char if char.isprintable() else "?" for char in command),
        core=known,
        quantizes=quantizes(known),
        cores=cores(),
        model=model,
        stem=stem,
        **endpoints(parsed, inputs or {}, outputs)._asdict(),
    )
    _create(path, text)
    return Draft(path=path, command=command, check=check_config(path))


def _stem(source: Path) -> str:
    name = Path(os.path.abspath(source)).name
    return re.sub(r"(\.ckpt(-\d+)?)?(\.(pb|pbtxt|meta))?$", "", name) or "model"


def _freezing_options(graph: Graph, source: Path) -> list[str]:
    if graph.is_frozen and graph.kind == "binary":
        return []
    if graph.is_frozen or graph.kind in ("saved_model", "meta_graph"):
        return ["--freeze", str(source)]
    checkpoint = str(source.parent) if (source.parent / "checkpoint").is_file() else "CHECKPOINT"
    return ["--freeze", checkpoint, "--graph", str(source)]


def _from_folder(folder: Path, file: Path) -> str:
    """Folders are resolved, since `..` leaves a linked one by its real parent."""
    target = file.parent.resolve() / file.name
    try:
        return Path(os.path.relpath(target, folder.resolve())).as_posix()
    except ValueError:  # On another drive.
        return target.as_posix()


def _template() -> jinja2.Template:
    environment = jinja2.Environment(trim_blocks=True, undefined=jinja2.StrictUndefined)
    environment.filters["scalar"] = _scalar
    return environment.from_string(Path(__file__).with_name("template.yaml.j2").read_text("utf-8"))


def _scalar(text: str) -> str:
    """YAML that reads back as `text`, which may be a name such as `on`, `1` or `a: b`."""
    style = None if re.fullmatch(r"[\w./-]+", text) else '"'
    as_list = yaml.safe_dump(
        [text], default_flow_style=True, default_style=style, allow_unicode=True, width=1 << 30
    )
    return as_list.strip()[1:-1]


def _create(path: Path, text: str) -> None:
    make_folder_for(path)
    try:
        file = path.open("xb")
    except FileExistsError:
        raise PorterError(f"{path} exists already; name another file with --output") from None
    except OSError as error:
        raise PorterError(f"Cannot write {path}: {describe(error)}") from None
    try:
        with file:
            file.write(text.encode())
    except OSError as error:
        path.unlink()
        raise PorterError(f"Cannot write {path}: {describe(error)}") from None
