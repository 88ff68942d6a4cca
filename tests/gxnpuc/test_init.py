from pathlib import Path

import pytest
import yaml
from click.testing import CliRunner

from porter import PorterError, check, gxnpuc
from porter.cli.group import porter
from porter.gxnpuc.schema import cores
from tests.gxnpuc.sketches import binary, linear, meta_graph, node, saved_model
from tests.support.linting import write

TRAINING = (
    node("labels", "Placeholder", shape=[None])
    + node("loss", "Sub", "product", "labels")
    + node("gradients/w", "MatMul", "input_x", "loss")
    + node("update", "ApplyGradientDescent", "w", "gradients/w")
)


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def init(graph, *options, name="model.pb"):
    write(Path(), {name: graph if isinstance(graph, bytes) else binary(graph)})
    return CliRunner().invoke(porter, ["gxnpuc", "init", name, *options])


def config(name="model.yaml"):
    return yaml.safe_load(Path(name).read_bytes())


def ends():
    return config()["INPUT_OPS"], config()["OUTPUT_OPS"]


@pytest.mark.parametrize("core", [*cores(), "v100"])
def test_the_config_is_clean_for_every_core(core):
    write(Path(), {"model_samples.txt": "0," * 8 + "\n"})
    result = init(linear(), "--core", core)
    assert result.exit_code == 0
    assert result.stdout.endswith("  porter gxnpuc build model.yaml\n")
    assert config()["CORENAME"] == core.replace("v100", "LEO")
    assert ends() == ({"input_x": [1, 8]}, ["result"])
    assert check("model.yaml", strict=True).ok


@pytest.mark.parametrize(
    ("graph", "options", "inputs", "outputs"),
    [
        (linear(shape=(4, 8)), "", {"input_x": [4, 8]}, ["result"]),
        (linear(shape=None), "--input-op input_x:0=2,8", {"input_x": [2, 8]}, ["result"]),
        (linear(), "--input-op product=[1,4]", {"product": [1, 4]}, ["result"]),
        (linear(), "--output-op product:0 --output-op product", {"input_x": [1, 8]}, ["product"]),
        (linear() + node("unused", "Placeholder"), "", {"input_x": [1, 8]}, ["result"]),
        (linear("VariableV2") + TRAINING, "", {"input_x": [1, 8]}, ["result"]),
        (
            linear("VarHandleOp")
            + node("v", "Placeholder")
            + node("a", "AssignVariableOp", "w", "v"),
            "",
            {"input_x": [1, 8]},
            ["result"],
        ),
        (
            linear()
            + node("state", "Placeholder", shape=[1])
            + node("n", "Add", "state", "product"),
            "",
            {"input_x": [1, 8], "state": [1]},
            ["result", "n"],
        ),
    ],
    ids=["batch", "open", "inner in", "inner out", "unused", "training", "keras", "two"],
)
def test_inputs_and_outputs(graph, options, inputs, outputs):
    assert init(graph, *options.split()).exit_code == 0
    assert ends() == (inputs, outputs)


@pytest.mark.parametrize(
    ("graph", "options", "words"),
    [
        (linear(shape=(None, None, 40)), "", "--input-op input_x=1,N,40"),
        (linear(shape=None), "", "leaves the shape of 'input_x' open"),
        (linear(), "--input-op input_x=1,0", "must be positive"),
        (linear(), "--input-op input_x=1x8", "is not like"),
        (linear(), "--output-op Result", "did you mean 'result'"),
        (linear(), "--output-op result:1", "first output"),
        (linear(), "--output-op w", "No placeholder feeds 'w'"),
        (linear(), "--output-op product --input-op result=1", "No output depends"),
        (linear(), "--core ORION", "choose from GRUS"),
        (linear(), "-o model.pb/model.yaml", "Cannot make a folder"),
        (linear(y="Identity_1") + TRAINING, "", "--output-op, such as 'product', 'loss'"),
        (node("w", "Const"), "", "computes nothing"),
        (b"\x89HDF", "", "Keras .h5"),
    ],
    ids=lambda value: ascii(value)[-20:],
)
def test_nothing_is_guessed(graph, options, words):
    result = init(graph, *options.split())
    assert result.exit_code == 2
    assert words in result.stderr
    assert not Path("model.yaml").exists()


@pytest.mark.parametrize("source", ["run", "run/model.ckpt-9", "run/model.ckpt-9.index"])
def test_a_checkpoint_gives_its_graph(source):
    state = 'model_checkpoint_path: "model.ckpt-9"'
    write(Path("run"), {"checkpoint": state, "model.ckpt-9.index": ""})
    with pytest.raises(PorterError, match=r"has no \.meta file"):
        gxnpuc.init(source)
    write(Path("run"), {"model.ckpt-9.meta": meta_graph(linear("VariableV2") + TRAINING)})
    draft = gxnpuc.init(source)
    assert draft.command == f"porter gxnpuc build model.yaml --freeze {source}"
    assert ends() == ({"input_x": [1, 8]}, ["result"])


def test_an_op_that_the_core_lacks_is_shown_at_once_even_where_git_ignores_the_config():
    write(Path(), {".gitignore": "build", ".git/HEAD": ""})
    result = init(linear() + node("scores", "Softmax", "result"), "-o", "build/chip/model.yaml")
    assert (result.exit_code, "error GX027" in result.stdout) == (0, True)
    assert "Once that is mended" in result.stdout
    assert config("build/chip/model.yaml")["OUTPUT_OPS"] == ["scores"]


def test_nothing_is_overwritten():
    Path("model.yaml").write_text("mine")
    Path("link.yaml").symlink_to("elsewhere")
    for name in ("model.yaml", "model.pb", "link.yaml"):
        result = init(linear(), "-o", name)
        assert (result.exit_code, "exists already" in result.stderr) == (2, True)
    assert Path("model.yaml").read_text() == "mine"
    assert Path("model.pb").read_bytes() == binary(linear())
    assert not Path("elsewhere").exists()


@pytest.mark.parametrize(
    "word", ["on", "1", "1.5", "null", "a, b", "a: #b", "{{ 1 }}", "a\nb: 模型"]
)
def test_names_stay_text(word):
    graph = linear(x="X", y="Y").replace('"X"', f'"{word}"'.replace("\n", "\\n"))
    assert init(graph, "-o", "model.yaml", name=f"{word}.pb").exit_code == 0
    assert config()["MODEL_FILE"] == f"{word}.pb"
    assert config()["INPUT_OPS"] == {word: [1, 8]}


def test_the_model_is_named_from_the_folder_of_the_config():
    Path("deep/er").mkdir(parents=True)
    Path("link").symlink_to("deep/er")
    init(linear(), "-o", "link/model.yaml", name="out/model.pb")
    assert config("link/model.yaml")["MODEL_FILE"] == "../../out/model.pb"


@pytest.mark.parametrize(
    ("name", "content", "options"),
    [
        ("model.pbtxt", linear(), "--freeze model.pbtxt"),
        ("model.pb", linear("VariableV2"), "--freeze CHECKPOINT --graph model.pb"),
        ("model.ckpt-9.meta", meta_graph(linear("VariableV2")), "--freeze model.ckpt-9.meta"),
        ("model/saved_model.pb", saved_model(meta_graph(linear("VariableV2"))), "--freeze model"),
    ],
    ids=["text", "unfrozen", "meta", "saved model"],
)
def test_a_graph_that_gxnpuc_cannot_read_is_to_be_frozen(name, content, options):
    result = init(content.encode(), name=name)
    assert result.stdout.endswith(f"build model.yaml {options}\n")
    assert config()["MODEL_FILE"] == "model_frozen.pb"
    assert ends() == ({"input_x": [1, 8]}, ["result"])
