"""From a checkpoint or a SavedModel to a frozen graph, in the user's interpreter."""

import filecmp
import json
import os
import re
import shutil
import tempfile
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from porter.encoding import as_text
from porter.errors import PorterError
from porter.gxnpuc.endpoints import known_node
from porter.gxnpuc.graph import Graph, GraphError
from porter.gxnpuc.graph_protos import TENSORFLOW
from porter.gxnpuc.graph_reader import read_graph, text_encoding
from porter.gxnpuc.toolchain import ExternalTool
from porter.source.errors import describe

_CHECKPOINT_PART = re.compile(r"\.(meta|index|data-\d+-of-\d+)$")
_SCRIPT = Path(__file__).with_name("freeze_script.py")


class Trained(NamedTuple):
    """A model as training left it."""

    path: Path
    """The graph's file, or a SavedModel's folder."""
    graph: Graph
    checkpoint: Path | None


def find_trained(source: Path, graph_file: Path | None) -> Trained:
    """`source` is a checkpoint, one of its files or its folder, a SavedModel, or a lone graph."""
    if checkpoint := find_checkpoint(source):
        path = graph_file or Path(f"{checkpoint}.meta")
        if not graph_file and not path.exists():
            raise PorterError(f"{checkpoint} has no .meta file; name its graph with --graph")
        graph = read_graph(path)
        if graph.kind == "saved_model":
            raise PorterError(f"{path} is a SavedModel, with weights of its own; --freeze it")
        return Trained(path, graph, checkpoint)
    if graph_file or not source.exists():
        raise PorterError(f"There is no checkpoint{'' if graph_file else ' or model'} at {source}")
    graph = read_graph(source)
    if graph.kind == "saved_model":
        return Trained(source if source.is_dir() else source.parent, graph, None)
    if not graph.is_frozen:
        raise PorterError(
            f"{source} holds no weights; give it as --graph, and its checkpoint as --freeze"
        )
    return Trained(source, graph, None)


def freeze(
    trained: Trained,
    inputs: Mapping[str, Sequence[int]],
    outputs: Sequence[str],
    target: Path,
    python: ExternalTool,
) -> None:
    """Write `target` whole or not at all. One that would not change keeps its time."""
    graph = trained.graph
    _require_replaceable(target, trained)
    job = {
        "graph": os.path.abspath(trained.path),
        "kind": graph.kind,
        "encoding": None if graph.kind == "saved_model" else text_encoding(trained.path),
        "function": graph.serves_function,
        "checkpoint": trained.checkpoint and os.path.abspath(trained.checkpoint),
        "inputs": inputs,
        # A function's inner nodes have no names until it is inlined.
        "outputs": outputs if graph.serves_function else [known_node(graph, o) for o in outputs],
    }
    target = Path(os.path.realpath(target))
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".porter-", dir=target.parent) as scratch:
            # Run from porter's folder, the script would import its neighbours as top-level names.
            script, result = shutil.copy(_SCRIPT, scratch), Path(scratch, "frozen.pb")
            failure = f"{python.command[0]} could not freeze {trained.checkpoint or trained.path}"
            request = json.dumps({**job, "result": str(result)})
            python.run(str(script), request, failure=failure, success="Frozen.")
            if not (target.exists() and filecmp.cmp(result, target, shallow=False)):
                result.replace(target)
    except OSError as error:
        raise PorterError(f"Cannot write {target}: {describe(error)}") from None


def find_checkpoint(source: Path) -> Path | None:
    """The prefix that a checkpoint's files share."""
    prefixes = [source, Path(_CHECKPOINT_PART.sub("", str(source)))]
    state = source if source.name == "checkpoint" and source.is_file() else source / "checkpoint"
    if state.is_file() and not (source / "saved_model.pb").exists():
        with suppress(OSError, ValueError):
            parsed = TENSORFLOW.parse("CheckpointState", as_text(state.read_bytes()))
            latest = Path(parsed.model_checkpoint_path)
            # The path is often absolute, and the folder has since been copied or moved.
            prefixes += [state.parent / latest.name, state.parent / latest]
    return next((prefix for prefix in prefixes if os.path.isfile(f"{prefix}.index")), None)


def _require_replaceable(target: Path, trained: Trained) -> None:
    if not target.exists():
        return
    with suppress(GraphError):
        graph = read_graph(target)
        if graph.kind == "binary" and graph.is_frozen and not target.samefile(trained.path):
            return
    raise PorterError(
        f"Freezing would overwrite {target}, which is not an earlier frozen graph; "
        "name another model file in the config"
    )
