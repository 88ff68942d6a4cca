"""Reading a TensorFlow graph from any of its file formats, without TensorFlow."""

import os
import re
import stat
import struct
from pathlib import Path
from typing import Any

from porter.encoding import as_text, guess_encoding
from porter.gxnpuc.graph import Attribute, Graph, GraphError, GraphNode, Kind, Shape, node_name
from porter.gxnpuc.graph_protos import DATA_TYPES, TENSORFLOW

MAX_BINARY_BYTES = 512 << 20
MAX_TEXT_BYTES = 32 << 20
"""protobuf parses text in Python, which is far slower."""
MAX_NODES = 500_000

_HEAD_BYTES = 4096
_MAX_RANK = 8
_OTHER_FORMATS = {
    rb"version https://git-lfs": "a Git LFS pointer; run `git lfs pull`",
    rb"\x89HDF": "an HDF5 file, such as a Keras .h5 model",
    rb"PK\x03\x04": "a zip archive, such as a .keras or PyTorch model",
    rb"\x1f\x8b": "compressed with gzip",
    rb"\x80[\x02-\x05]": "a pickle, such as a PyTorch model",
    rb"(?s:....)TFL3": "a TensorFlow Lite model",
    rb"model_checkpoint_path:": "a list of checkpoints; the graph is in the .meta file",
}
_FIRST_FIELD = re.compile(r"(?:\s|#[^\n]*\n)*(\w+)\s*[:{<]")
_TEXT_MESSAGES = {
    **dict.fromkeys(("node", "versions", "library"), "GraphDef"),
    **dict.fromkeys(("meta_info_def", "graph_def"), "MetaGraphDef"),
    **dict.fromkeys(("saved_model_schema_version", "meta_graphs"), "SavedModel"),
}


def read_graph(source: str | os.PathLike[str]) -> Graph:
    """Read a GraphDef, a `.meta` file, or a SavedModel's folder or file. Content tells which.

    Raises:
        GraphError: The file is missing, too large, damaged or of another format.
    """
    path = Path(source)
    try:
        content, messages = _load(_graph_file(path))
        failures = []
        for message in messages:
            try:
                return _graph(message, content)
            except ValueError as failure:
                failures.append(failure)
        raise failures[0]
    except OSError as error:
        raise GraphError(path, (error.strerror or str(error)).lower()) from None
    except ValueError as error:
        raise GraphError(path, str(error)) from None


def text_encoding(path: Path) -> str | None:
    """The encoding of a graph in text form, or None for a binary one."""
    with path.open("rb") as file:
        head = file.read(_HEAD_BYTES)
    return (guess_encoding(head) or "utf-8-sig") if _text_message(head) else None


def _text_message(head: bytes) -> str | None:
    first = _FIRST_FIELD.match(as_text(head))
    return _TEXT_MESSAGES.get(first[1]) if first else None


def _graph_file(path: Path) -> Path:
    if not path.is_dir():
        return path
    for name in ("saved_model.pb", "saved_model.pbtxt"):
        if (path / name).exists():
            return path / name
    raise ValueError("it is a folder with no saved_model.pb")


def _load(path: Path) -> tuple[bytes | str, list[str]]:
    """The file's content, and the messages that it may hold, the likeliest first."""
    status = path.stat()
    if not stat.S_ISREG(status.st_mode):
        raise ValueError("it is not a regular file")
    with path.open("rb") as file:
        head = file.read(_HEAD_BYTES)
    if not head:
        raise ValueError("it is empty")
    for start, description in _OTHER_FORMATS.items():
        if re.match(start, head):
            raise ValueError(f"it is {description}")
    message = _text_message(head)
    limit, form = (MAX_TEXT_BYTES, "text") if message else (MAX_BINARY_BYTES, "binary")
    if status.st_size > limit:
        raise ValueError(f"it is larger than {limit >> 20} MiB, the limit for a {form} graph")
    content = path.read_bytes()
    if message:
        return as_text(content), [message]
    # A SavedModel starts with its version. The other two both start with a message in field 1.
    return content, ["SavedModel"] if head[0] == 0x08 else ["GraphDef", "MetaGraphDef"]


def _graph(message: str, content: bytes | str) -> Graph:
    parsed = TENSORFLOW.parse(message, content)
    if message == "GraphDef":
        return Graph("text" if isinstance(content, str) else "binary", _nodes(parsed))
    kind: Kind = "meta_graph"
    if message == "SavedModel":
        if not parsed.meta_graphs:
            raise ValueError("it holds no graph; it is cut short or of another format")
        kind = "saved_model"
        parsed = max(parsed.meta_graphs, key=lambda meta: meta.meta_info_def.tags == ["serve"])
    return Graph(kind, _nodes(parsed.graph_def), *_signature(parsed))


def _signature(meta_graph: Any) -> tuple[dict[str, str], dict[str, str]]:
    """The inputs and outputs of the default signature, or else of the first by name."""
    signatures = {s.key: s.value for s in meta_graph.signature_def if not s.key.startswith("__")}
    if not signatures:
        return {}, {}
    signature = signatures[min(signatures, key=lambda key: (key != "serving_default", key))]
    inputs, outputs = (
        dict(sorted((argument.key, node_name(argument.value.name)) for argument in arguments))
        for arguments in (signature.inputs, signature.outputs)
    )
    return inputs, outputs


def _nodes(graph: Any) -> dict[str, GraphNode]:
    if not graph.node:
        raise ValueError("it has no nodes")
    if len(graph.node) > MAX_NODES:
        raise ValueError(f"it has more than {MAX_NODES:,} nodes")
    nodes: dict[str, GraphNode] = {}
    for node in graph.node:
        if not (node.name and re.fullmatch(r"[\w>.-]+", node.op)):
            raise ValueError("it is cut short, damaged or of another format")
        if node.name in nodes:
            raise ValueError(f"two nodes are named {node.name!r}")
        nodes[node.name] = _node(node)
    for node in nodes.values():
        for name in node.inputs + node.controls:
            if name not in nodes:
                raise ValueError(f"node {node.name!r} takes {name!r}, which is not in the file")
    return nodes


def _node(node: Any) -> GraphNode:
    values = {attribute.key: attribute.value for attribute in node.attr}
    plain = {key: _plain(value) for key, value in values.items() if not key.startswith("_")}
    return GraphNode(
        name=node.name,
        op=node.op,
        inputs=tuple(node_name(name) for name in node.input if not name.startswith("^")),
        controls=tuple(node_name(name) for name in node.input if name.startswith("^")),
        shape=_shape(values),
        attributes={key: value for key, value in plain.items() if value is not None},
        is_zero="value" in values and _is_zero(values["value"].tensor),
    )


def _plain(value: Any) -> Attribute | None:
    match value.WhichOneof("kind"):
        case "s":
            return str(value.s, "utf-8", "replace")
        case "i":
            return int(value.i)
        case "b":
            return bool(value.b)
        case "list":
            return tuple(value.list.i) or None
        case "tensor":
            return _short_vector(value.tensor)
    return None


def _short_vector(tensor: Any) -> tuple[int, ...] | None:
    """The integers of a constant such as a shape or a permutation."""
    sizes = [dim.size for dim in tensor.tensor_shape.dim]
    if tensor.dtype != DATA_TYPES["DT_INT32"] or len(sizes) != 1 or not 0 < sizes[0] <= _MAX_RANK:
        return None
    if len(tensor.tensor_content) == 4 * sizes[0]:
        return struct.unpack(f"<{sizes[0]}i", tensor.tensor_content)
    listed = list(tensor.int_val) or [0]
    return tuple(listed + listed[-1:] * sizes[0])[: sizes[0]]  # The last one stands for the rest.


def _is_zero(tensor: Any) -> bool:
    if tensor.dtype != DATA_TYPES["DT_FLOAT"] or len(content := tensor.tensor_content) % 4:
        return False
    values = memoryview(content).cast("f") if content else tensor.float_val
    return bool(values) and not any(values)


def _shape(values: dict[str, Any]) -> Shape | None:
    shapes = []
    if "shape" in values and values["shape"].HasField("shape"):
        shapes.append(values["shape"].shape)
    if "value" in values and values["value"].HasField("tensor"):
        shapes.append(values["value"].tensor.tensor_shape)
    if "_output_shapes" in values:
        shapes.extend(values["_output_shapes"].list.shape[:1])
    for shape in shapes:
        if not shape.unknown_rank:
            return tuple(dim.size if dim.size >= 0 else None for dim in shape.dim)
    return None
