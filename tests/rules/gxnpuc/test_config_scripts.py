"""The names that a training script gives, against those that a config asks for."""

from textwrap import dedent

import pytest

import porter
from tests.gxnpuc.sketches import binary, linear
from tests.rules.gxnpuc.configs import config
from tests.support.linting import findings, fixed, write

INPUT = 'x = tf.placeholder(tf.float32, [None, 8], name="input_x")'
OUTPUT = 'y = tf.identity(y, name="result")'
EXPORT = 'tf.train.write_graph(tf.get_default_graph(), ".", "model.pb")'


def script(end=OUTPUT, start=INPUT, export=EXPORT):
    product = "y = tf.matmul(x, tf.Variable(tf.ones([8, 4])))"
    return "\n".join(["import tensorflow as tf", start, product, dedent(end), export, ""])


def warnings(folder, files):
    found = findings(folder, files, select=["GX"])
    assert {finding.severity for finding in found} <= {"warning"}
    return [(finding.code, finding.line) for finding in found]


@pytest.mark.parametrize(
    ("end", "given", "not_given"),
    [
        ('y = tf.identity(y, "result")', "result", "Result"),
        ('NAME = "res" + "ult"\ny = tf.nn.softmax(y, name=NAME)', "result", "NAME"),
        (f'with tf.name_scope("head"):\n    {OUTPUT}', "head/result", "result"),
        (
            f'with tf.variable_scope("a"), tf.name_scope("b"):\n    {OUTPUT}',
            "a/b/result",
            "b/result",
        ),
        (f'y = tf.nn.relu(y, name="Result")\n{OUTPUT}', "result_1", "results"),
        ('y = tf.layers.dense(y, 4, name="fc")', "fc/BiasAdd", "fc"),
        ('y = tf.keras.layers.Dense(4, name="fc")(y)', "fc/BiasAdd", "dense/BiasAdd"),
        ('for n in range(3):\n    y = tf.identity(y, name="out%d" % n)', "out2", "result"),
        ('def end(y, name):\n    return tf.identity(y, name=name)\ny = end(y, "out")', "out", "y"),
    ],
)
def test_names_that_a_script_gives(tmp_path, end, given, not_given):
    outputs = f"\n- {given}\n- {not_given}"
    files = {"train.py": script(end), "npu.yaml": config(OUTPUT_OPS=outputs)}
    assert warnings(tmp_path, files) == [("GX030", 8)]


def test_name_given_in_an_imported_module(tmp_path):
    files = {
        "network.py": f"import tensorflow as tf\ndef head(y):\n    {OUTPUT}\n    return y\n",
        "train.py": script("from network import head\ny = head(y)"),
        "npu/npu.yaml": config(OUTPUT_OPS="\n- result\n- state"),
    }
    assert warnings(tmp_path, files) == [("GX030", 8)]


@pytest.mark.parametrize(
    "text",
    [
        script("import sys\ny = tf.identity(y, name=sys.argv[1])"),
        script(export=""),
    ],
    ids=["unknown-name", "no-export"],
)
def test_nothing_is_said_of_what_cannot_be_known(tmp_path, text):
    assert warnings(tmp_path, {"train.py": text, "npu.yaml": config(OUTPUT_OPS="[other]")}) == []


def test_graph_that_the_script_has_left_behind(tmp_path):
    files = {"npu.yaml": config(), "model.pb": binary(linear())}
    assert warnings(tmp_path, files | {"train.py": script()}) == []
    renamed = script(OUTPUT.replace("result", "scores"))
    assert warnings(tmp_path, {"train.py": renamed}) == [("GX030", 6)]


def test_graph_settles_a_name_that_tensorflow_made_up(tmp_path):
    files = {"train.py": script(), "npu.yaml": config(OUTPUT_OPS="[Identity_1]")}
    assert warnings(tmp_path, files) == [("GX030", 6)]
    assert warnings(tmp_path, {"model.pb": binary(linear(y="Identity_1"))}) == []


@pytest.mark.parametrize(
    "export",
    [
        EXPORT,
        'tf.io.write_graph(tf.Session().graph_def, ".", "model.pb", as_text=False)',
        'tf.graph_util.convert_variables_to_constants(tf.Session(), graph, ["MatMul"])',
        'tf.saved_model.simple_save(tf.Session(), "saved", {"x": x}, {"y": y})',
    ],
)
def test_unnamed_ends_of_an_exported_graph(tmp_path, export):
    labels = "labels = tf.placeholder(tf.int64, [None])"
    loss = 'tf.identity(tf.losses.sparse_softmax_cross_entropy(labels, y), name="loss")'
    text = script(f"{labels}\n{loss}", "x = tf.placeholder(tf.float32, [None, 8])", export)
    assert warnings(tmp_path, text) == [("GX031", 2), ("GX032", 3)]
    assert porter.check(tmp_path, select=["GX"]).ok
    assert warnings(tmp_path, text.replace(export, "")) == []
    assert warnings(tmp_path, text + "import npu_bridge\n") == []


def test_an_output_that_is_frozen_by_its_given_name_is_named(tmp_path):
    end = 'z = tf.tile(LOST["y"], [1, 1], name="faces")'
    freeze = "tf.graph_util.convert_variables_to_constants(tf.Session(), graph, [%r])"
    assert warnings(tmp_path, script(end, export=freeze % "faces")) == []
    assert warnings(tmp_path, script(end, export=freeze % "MatMul")) == [("GX032", 3)]


def test_a_test_exports_no_model(tmp_path):
    text = script("def testExport(): pass")
    assert warnings(tmp_path, {"export_test.py": text}) == []
    assert warnings(tmp_path, {"export.py": text}) == [("GX032", 3)]


@pytest.mark.parametrize("call", ["tf.identity", "tf.compat.v1.identity"])
def test_identity_without_input(tmp_path, call):
    text = script(f'y = {call}(name="result")')
    write(tmp_path, {"npu.yaml": config()})
    assert warnings(tmp_path, text) == [("GX033", 4)]
    assert fixed(tmp_path, text, select=["GX"]) == text
    mended = fixed(tmp_path, text, select=["GX"], unsafe_fixes=True)
    assert mended == script(f'y = {call}(name="result", input=y)')


@pytest.mark.parametrize(
    ("model", "expected"),
    [
        ("y = x * 2\nprint(tf.Session().run(y, {x: [[0] * 8]}))", [("GX032", 3)]),
        ("from nets import mobilenet\ny = mobilenet({'image': x / 255})", []),
    ],
    ids=["in-sight", "out-of-sight"],
)
def test_model_without_a_known_layer(tmp_path, model, expected):
    lines = [
        "import tensorflow as tf",
        "rate = tf.placeholder(tf.float32, [])",
        INPUT,
        model,
        EXPORT,
    ]
    assert warnings(tmp_path, "\n".join(lines)) == expected
