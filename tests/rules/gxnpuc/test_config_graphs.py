"""A config against its graph, which is read without TensorFlow."""

import subprocess
import sys

import pytest

import porter
from tests.gxnpuc.sketches import binary, linear, meta_graph, node, saved_model
from tests.rules.gxnpuc.configs import CORES, config, fed
from tests.support.linting import findings, fixed, write


def constant(name, *sizes):
    dimensions = " ".join(f"dim {{ size: {size} }}" for size in sizes)
    tensor = f"dtype: DT_FLOAT tensor_shape {{ {dimensions} }} float_val: 1"
    return node(name, "Const", extra=f'attr {{ key: "value" value {{ tensor {{ {tensor} }} }} }}')


def ending_in(op, *others):
    return linear(y="logits") + node("result", op, "logits", *others)


def reported(folder, text, graph):
    data = graph if isinstance(graph, bytes) else binary(graph)
    found = findings(folder, {"npu.yaml": text, "model.pb": data, "samples.txt": ""})
    return [f"{finding.line} {finding.code} {finding.message}" for finding in found]


SCOPED = linear(y="head/result")
SHAPELESS = (
    node("input_x", "Placeholder") + constant("w", 8, 4) + node("result", "MatMul", "input_x", "w")
)
WITH_STATE = ending_in("Add", "state") + node("state", "Placeholder", shape=(None, 4))
FOLDED = ending_in("Add", "cast") + node("range", "Range", "w") + node("cast", "Cast", "range")


@pytest.mark.parametrize(
    ("text", "graph", "start", "suggestion"),
    [
        (config(OUTPUT_OPS="[reslut]"), linear(), "6 GX023", "did you mean 'result'?"),
        (config(), SCOPED, "6 GX023", "did you mean 'head/result'?"),
        (config(), linear(x="mel"), "5 GX023", "try `mel`"),
        (fed("[1, 7]"), linear(), "5 GX024", "write [1, 8]"),
        (fed("[1, 2, 4]"), linear(), "5 GX024", "write [1, 8]"),
        (fed("[4, 8]"), linear(shape=(1, 8)), "5 GX024", "write [1, 8]"),
        (fed("[1, 7]"), SHAPELESS, "5 GX024", "takes rows of 8 values and gets 7"),
        (config(), WITH_STATE, "4 GX025", "add `state: [1, 4]`"),
        (config(), linear("VariableV2"), "2 GX022", "no values for `w`"),
        (config(), linear("VarHandleOp"), "2 GX022", "freeze it"),
        (config(), ending_in("Softmax"), "6 GX027", "end the model at `logits`"),
        (fed("[256, 8]"), SHAPELESS, "6 GX028", "keep to 255"),
        (config(), linear().encode(), "2 GX021", "as_text=False"),
        (config(), binary(saved_model(meta_graph(linear())), "SavedModel"), "2 GX021", "Saved"),
        (config(), binary(linear())[:-5], "2 GX021", "cannot be read as a graph"),
        (config(), b"version https://git-lfs\n", "2 GX021", "git lfs pull"),
    ],
    ids=lambda value: value if isinstance(value, str) and "\n" not in value else "",
)
def test_line_and_suggestion(tmp_path, text, graph, start, suggestion):
    [finding] = reported(tmp_path, text, graph)
    assert finding.startswith(start)
    assert suggestion in finding


@pytest.mark.parametrize(
    ("text", "graph"),
    [
        (config(INPUT_OPS="{product: [1, 4]}"), linear()),
        (config(OUTPUT_OPS="[logits]"), ending_in("Softmax")),
        (config(OUTPUT_OPS="[logits]"), WITH_STATE),
        (config(), FOLDED),
        (config(), linear() + node("step", "VariableV2")),
        (config(FRAMEWORK="PT", INPUT_OPS="{0: [1, 8]}", OUTPUT_OPS=None), b"PK\3\4"),
    ],
    ids=["inner-input", "inner-output", "idle-placeholder", "folded", "idle-variable", "pytorch"],
)
def test_legal_use_of_a_graph(tmp_path, text, graph):
    assert reported(tmp_path, text, graph) == []


@pytest.mark.parametrize("core", CORES)
@pytest.mark.parametrize(
    ("op", "cores"),
    [
        ("Tanh", CORES),
        ("Relu6", ("GRUS", "LEO", "AQUILA")),
        ("Selu", ("GRUS", "LEO", "FORNAX", "AQUILA")),
        ("FusedBatchNormV3", ("GRUS", "AQUILA")),
        ("Tile", ("LEO",)),
        ("ArgMax", ()),
    ],
)
def test_each_core_has_its_own_ops(tmp_path, core, op, cores):
    found = reported(tmp_path, config(core), ending_in(op))
    assert [f"{core} has no {op}" in finding for finding in found] == [True] * (core not in cores)


def test_letter_case_of_a_node_is_mended_everywhere(tmp_path):
    write(tmp_path, {"model.pb": binary(linear())})
    text = config(FP16_OUT_OPS="[result]")
    miscased = text.replace("result", "Result:0").replace("input_x", "INPUT_X")
    assert fixed(tmp_path, {"npu.yaml": miscased}) == {"npu.yaml": text}


def test_graph_is_sought_from_the_folder_of_the_config(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    files = {"model.pb": binary(linear()), "npu/model.pb": binary(SCOPED), "npu/a.yaml": config()}
    assert [finding.code for finding in findings(tmp_path, files)] == ["GX023"]


def test_absent_graph_is_a_note(tmp_path):
    write(tmp_path, {"npu.yaml": config(), "models.pb": b""})
    result = porter.check(tmp_path, strict=True)
    [note] = result.notes
    assert (result.ok, note.code, note.line) == (True, "GX020", 2)
    assert "did you mean 'models.pb'?" in note.message


def test_tensorflow_is_not_imported(tmp_path):
    write(tmp_path, {"npu.yaml": config(), "model.pb": binary(SCOPED)})
    code = (
        "import porter, sys; [finding] = porter.check(sys.argv[1]).findings;"
        "print(finding.code, 'tensorflow' in sys.modules)"
    )
    printed = subprocess.check_output([sys.executable, "-c", code, tmp_path], text=True)
    assert printed == "GX023 False\n"
