import os

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from porter.gxnpuc import graph_reader
from porter.gxnpuc.graph import Graph, GraphError, GraphNode, node_name
from porter.gxnpuc.graph_reader import read_graph
from tests.gxnpuc.sketches import binary, linear, meta_graph, node, saved_model

SERVED = meta_graph(linear(), inputs={"x": "input_x:0"}, outputs={"y": "product:0"})
FORMS = {
    "binary": ("binary", binary(linear())),
    "text": ("text", linear().encode()),
    "bom": ("text", linear().encode("utf-8-sig")),
    "utf-16": ("text", linear().encode("utf-16")),
    "gbk, crlf and tabs": (
        "text",
        f"# 模型\n{linear()}".replace("\n", "\r\n").replace("  ", "\t").encode("gbk"),
    ),
    "meta": ("meta_graph", binary(SERVED, "MetaGraphDef")),
    "text meta": ("meta_graph", SERVED.encode()),
    "saved model": ("saved_model", binary(saved_model(SERVED), "SavedModel")),
    "text saved model": ("saved_model", saved_model(SERVED).encode()),
}
CONTENTS = st.sampled_from([content for _, content in FORMS.values()])


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    path = tmp_path_factory.mktemp("graph") / "model.pb"

    def read(content):
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read_graph(path)

    return read


def names(nodes):
    return [node.name for node in nodes]


@pytest.mark.parametrize(("kind", "content"), FORMS.values(), ids=FORMS)
def test_content_tells_the_format(read, kind, content):
    graph = read(content)
    assert graph.kind == kind
    assert list(graph.nodes.values()) == [
        GraphNode("input_x", "Placeholder", shape=(None, 8)),
        GraphNode("w", "Const"),
        GraphNode("product", "MatMul", ("input_x", "w")),
        GraphNode("result", "Identity", ("product",)),
    ]


@pytest.mark.parametrize("name", ["saved_model.pb", "saved_model.pbtxt"])
def test_a_saved_model_gives_the_graph_that_it_serves(tmp_path, name):
    training = meta_graph(linear("VariableV2"), tag="train")
    (tmp_path / name).write_text(saved_model(training, SERVED))
    graph = read_graph(tmp_path)
    assert graph.is_frozen
    assert graph.signature_inputs == {"x": "input_x"}
    assert names(graph.outputs) == ["product"]


@pytest.mark.parametrize(
    ("key", "value", "shape"),
    [
        ("shape", "shape { }", ()),
        ("shape", "shape { unknown_rank: true }", None),
        ("shape", "shape { dim { } dim { size: -1 } }", (0, None)),
        ("value", "tensor { dtype: DT_FLOAT tensor_shape { dim { size: 3 } } float_val: 1 }", (3,)),
        ("_output_shapes", "list { shape { dim { size: 2 } } shape { } }", (2,)),
    ],
)
def test_shapes(read, key, value, shape):
    text = node("a", "Op", extra=f'attr {{ key: "{key}" value {{ {value} }} }}')
    assert read(text).nodes["a"].shape == read(binary(text)).nodes["a"].shape == shape


def test_attributes(read):
    values = {"padding": 's: "SAME"', "ksize": "list { i: 1 i: 2 }", "axis": "i: 0", "e": "f: 0.1"}
    extra = "".join(f'attr {{ key: "{k}" value {{ {v} }} }}' for k, v in values.items())
    attributes = read(binary(node("a", "Op", extra=extra))).nodes["a"].attributes
    assert attributes == {"padding": "SAME", "ksize": (1, 2), "axis": 0}


@pytest.mark.parametrize(
    ("content", "reason"),
    [
        (b"", "it is empty"),
        (b"version https://git-lfs", "git lfs pull"),
        (b"\x89HDF\r\n", "Keras .h5"),
        (b"PK\x03\x04", "zip archive"),
        (b"\x1c\0\0\0TFL3", "TensorFlow Lite"),
        (b'model_checkpoint_path: "a"', ".meta file"),
        (b"\x08\x07\x12\x07pytorch", "another format"),
        (b"\x08\x01", "holds no graph"),
        (b"CORENAME: GRUS\n", "another format"),
        (binary(linear())[:-3], "cut short"),
        (b"\x0a\xff\xff\xff\xff\x07", "cut short"),
        ("versions { producer: 1 }", "no nodes"),
        ('node {\n  name: "a"\n  op: }', "line 3"),
        ("node { " + "deeper { " * 5000, "nested too deeply"),
        (linear() + node("w", "Const"), "two nodes are named 'w'"),
        (node("a", "Relu", "gone:1"), "'gone', which is not in the file"),
    ],
    ids=lambda value: ascii(value)[:24],
)
def test_what_is_no_graph_is_named(read, content, reason):
    with pytest.raises(GraphError, match=r"model\.pb") as error:
        read(content)
    assert reason in error.value.reason


def test_what_is_no_file_is_named(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    for name, reason in {"gone": "no such file", "pipe": "regular", ".": "no saved_model"}.items():
        with pytest.raises(GraphError, match=reason):
            read_graph(tmp_path / name)


@pytest.mark.parametrize(("form", "mebibytes"), [("binary", 512), ("text", 32)])
def test_a_huge_file_is_refused(tmp_path, form, mebibytes):
    path = tmp_path / "huge.pb"
    path.write_bytes(FORMS[form][1])
    os.truncate(path, (mebibytes << 20) + 1)
    with pytest.raises(GraphError, match=f"larger than {mebibytes} MiB"):
        read_graph(path)


def test_too_many_nodes_are_refused(read, monkeypatch):
    monkeypatch.setattr(graph_reader, "MAX_NODES", 3)
    with pytest.raises(GraphError, match="more than 3 nodes"):
        read(linear())


def read_or_refuse(read, content):
    """No other exception may escape, and a graph that is returned can be walked."""
    try:
        graph = read(content)
    except GraphError as error:
        assert error.reason.isprintable()
        return {}
    for found in graph.needed((), graph.nodes):
        assert set(found.inputs + found.controls) <= graph.nodes.keys()
    return graph.nodes


@pytest.mark.parametrize("form", ["binary", "text", "meta", "saved model"])
def test_a_file_cut_anywhere_gives_whole_nodes_or_an_error(read, form):
    content = FORMS[form][1]
    whole = read(content).nodes
    for length in range(len(content)):
        assert read_or_refuse(read, content[:length]).items() <= whole.items()


@settings(max_examples=400)
@given(CONTENTS, st.lists(st.tuples(st.integers(0, 999), st.integers(0, 3), st.binary(max_size=3))))
def test_a_damaged_file_gives_a_graph_or_an_error(read, content, edits):
    for place, removed, added in edits:
        place %= len(content) + 1
        content = content[:place] + added + content[place + removed :]
    read_or_refuse(read, content)


@st.composite
def wirings(draw):
    labels = draw(st.lists(st.text('ab_/{}" #', min_size=1), min_size=1, max_size=6, unique=True))
    return {label: draw(st.lists(st.sampled_from(labels), max_size=3)) for label in labels}


@settings(max_examples=60)
@given(wirings())
def test_any_wiring_reads_back_and_is_walked_alike_both_ways(read, wiring):
    text = "".join(node(name, "AddN", *inputs) for name, inputs in wiring.items())
    graph = read(text)
    assert graph.nodes == read(binary(text)).nodes
    assert {name: list(found.inputs) for name, found in graph.nodes.items()} == wiring
    forwards = {(a, b) for a in wiring for b in names(graph.after([a]))}
    assert forwards == {(a, b) for b in wiring for a in names(graph.needed([], [b]))}


def test_walks(read):
    graph = read(
        linear("VarHandleOp")
        + node("check", "Assert", "input_x")
        + node("guarded", "Relu", "result", "^check")
        + node("scale", "PlaceholderWithDefault", "w")
    )
    assert not graph.is_frozen
    assert names(graph.placeholders) == ["input_x"]
    assert names(graph.outputs) == ["guarded"]
    assert names(graph.needed(["product"], ["result", "gone"])) == ["product", "result"]
    assert names(graph.between(["input_x"], ["guarded"])) == [
        "product",
        "result",
        "check",
        "guarded",
    ]


def test_a_long_chain_needs_no_recursion():
    nodes = {str(n): GraphNode(str(n), "Relu", (str(n - 1),)) for n in range(5000)}
    assert len(Graph("binary", nodes).between(["0"], ["4999"])) == 4999


def test_node_names():
    assert [node_name(name) for name in ("a", "^a", "a:12", "a:b")] == ["a", "a", "a", "a:b"]
