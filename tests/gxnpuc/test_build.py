"""What `build` does before and after the compiler. `test_build_real.py` runs the compiler."""

import json
import sys
from pathlib import Path

import pytest
from click.testing import CliRunner

from porter import PorterError
from porter.cli.group import porter
from porter.gxnpuc.freezing import find_trained
from porter.gxnpuc.memory import parse_size, read_report
from porter.gxnpuc.toolchain import ExternalTool, find_compiler, find_python
from tests.gxnpuc.sketches import binary, linear, meta_graph
from tests.support.linting import write

CONFIG = """CORENAME: GRUS
MODEL_FILE: model.pb
OUTPUT_FILE: model.h
INPUT_OPS: {input_x: [1, 8]}
OUTPUT_OPS: [result]
"""
TRAINED = {"run/m.ckpt-5.index": "", "run/m.ckpt-5.meta": meta_graph(linear("VariableV2"))}
NEVER_RUN = ("--compiler", sys.executable, "--python", sys.executable)


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", str(tmp_path / "bin"))
    monkeypatch.delenv("PORTER_GXNPUC", raising=False)
    write(tmp_path, {"model.yaml": CONFIG, "model.pb": binary(linear()), **TRAINED})


def build(*options, config="model.yaml"):
    return CliRunner().invoke(porter, ["gxnpuc", "build", config, *options])


def refusal(*options, **config):
    result = build(*options, **config)
    assert (result.exit_code, result.stdout, result.stderr.count("\n")) == (2, "", 1), result.output
    return result.stderr


def program(path, first_line):
    [file] = write(Path().absolute(), {path: f"{first_line}\n"})
    file.chmod(0o755)
    return str(file)


def test_an_error_in_the_config_stops_the_build_even_where_git_ignores_it():
    write(Path(), {"model.yaml": CONFIG + "compress: true\n", ".gitignore": "*", ".git/HEAD": ""})
    result = build("--freeze", "run/m.ckpt-5")
    assert result.exit_code == 1
    assert "model.yaml:6:1: error GX" in result.stdout
    assert result.stdout.endswith("Nothing was compiled.\n")
    report = json.loads(build("--output-format", "json").stdout)
    assert (report["verdict"], report["memory"], report["output"]) == ("fail", None, None)
    [finding] = report["findings"]
    assert "not on PATH" in refusal("--ignore", finding["code"])
    write(Path(), {".porter.yaml": f"ignore: [{finding['code']}]"})
    assert "not on PATH" in refusal()


def test_the_graph_that_freezing_will_replace_is_not_checked():
    Path("model.pb").write_bytes(binary(linear(y="old_name")))
    assert build().exit_code == 1
    assert "not on PATH" in refusal("--freeze", "run/m.ckpt-5")


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ((), "gxnpuc is not on PATH: name it with --compiler"),
        (("--compiler", "gone"), "compiler 'gone' was not found"),
        (("--compiler", "model.pb"), "is not a program"),
        (("--python", "gone"), "interpreter 'gone' was not found"),
        (("--graph", "model.pb"), "--graph needs --freeze"),
        ((*NEVER_RUN, "--quantize"), "APUS, FORNAX or AQUILA"),
        ((*NEVER_RUN, "--freeze", "gone"), "no checkpoint or model at gone"),
        ((*NEVER_RUN, "--freeze", "model.pb"), "would overwrite model.pb"),
    ],
)
def test_what_is_missing_is_one_line(options, words):
    assert words in refusal(*options)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("name: something else", "no CORENAME"),
        ("a: [", "not valid YAML"),
        (CONFIG.replace("model.pb", "later.pb"), "no model at later.pb; --freeze"),
        (CONFIG + "PB_FILE: later.pb", "no model at later.pb"),
        (CONFIG.replace("model.h", "./model.yaml"), "would overwrite"),
        (CONFIG.replace("model.h", "1"), "OUTPUT_FILE must name a file"),
        (CONFIG.replace("model.h", "model.pb/model.h"), "Cannot make a folder"),
        (CONFIG.replace("[result]", "result"), "must be a list"),
        (CONFIG.replace("GRUS", "APUS") + "IN_FEATS_FILE: a\nQUANT_FILE: b", "no sample inputs"),
    ],
)
def test_a_config_that_cannot_be_built_is_one_line_without_the_rules(text, words):
    Path("model.yaml").write_text(text)
    assert words in refusal(*NEVER_RUN, "--ignore", "GX")


def test_a_missing_config():
    assert "no config file at gone.yaml" in refusal(config="gone.yaml")
    assert "model.pb is a graph; `porter gxnpuc init`" in refusal(config="model.pb")


@pytest.mark.parametrize("content", [binary(linear("VariableV2")), linear().encode(), b"notes"])
def test_freezing_replaces_only_a_frozen_graph(content):
    Path("model.pb").write_bytes(content)
    assert "would overwrite" in refusal(*NEVER_RUN, "--freeze", "run/m.ckpt-5")
    assert Path("model.pb").read_bytes() == content


def test_an_output_that_the_checkpoint_lacks_needs_no_tensorflow():
    Path("model.yaml").write_text(CONFIG.replace("result", "results"))
    assert "did you mean 'result'" in refusal(*NEVER_RUN, "--freeze", "run/m.ckpt-5")


@pytest.mark.parametrize(
    "source",
    ["run", "run/checkpoint", "run/m.ckpt-5", "run/m.ckpt-5.meta", "run/m.ckpt-5.data-0-of-1"],
)
def test_every_way_to_name_a_checkpoint(source):
    state = 'model_checkpoint_path: "/moved/m.ckpt-5"\nall_model_checkpoint_paths: "m.ckpt-4"'
    write(Path(), {"run/checkpoint": state})
    trained = find_trained(Path(source), None)
    assert (trained.checkpoint, trained.path) == (Path("run/m.ckpt-5"), Path("run/m.ckpt-5.meta"))


def test_half_a_checkpoint():
    Path("run/m.ckpt-5.meta").rename("graph.meta")
    assert "name its graph with --graph" in refusal(*NEVER_RUN, "--freeze", "run/m.ckpt-5")
    assert "holds no weights" in refusal(*NEVER_RUN, "--freeze", "graph.meta")


def test_the_compiler_and_its_interpreter_find_each_other():
    on_path = program("bin/gxnpuc", f"#!{sys.executable}")
    beside, python = program("env/gxnpuc", "#!/bin/sh"), program("env/python", "")
    assert find_compiler(None, None) == on_path
    assert find_compiler(None, python) == beside
    assert find_python(None, on_path) == sys.executable
    assert find_python(None, beside) == python
    assert find_python(None, beside, needs_tensorflow_2=True) == sys.executable
    assert find_python(python, on_path, needs_tensorflow_2=True) == python
    with pytest.raises(PorterError, match="name one with --python"):
        find_python(None, program("wrapper/gxnpuc", "#!/bin/sh"))


def test_a_compiler_whose_environment_has_moved():
    program("bin/gxnpuc", "#!/gone/python")
    assert "the interpreter on its first line is gone" in refusal()


@pytest.mark.parametrize(
    ("code", "reason"),
    [
        (
            "print('noise'); json.loads('')",
            "JSONDecodeError: Expecting value: line 1 column 1 (char 0)",
        ),
        ("try: 1 / 0\nfinally: raise KeyError('last')", "KeyError: 'last'"),
        ("raise ValueError('first\\nsecond')", "ValueError: first"),
        ("print('[ERROR] A is bad!\\n' * 2, '[ERROR] B   too'); 1 / 0", "A is bad; B too"),
        ("os.write(1, b'one\\r\\n\\xff two\\r\\n')", "\ufffd two"),
        ("exit(3)", "it printed nothing and exited with 3"),
        ("os.kill(os.getpid(), 9)", "it was killed by signal 9"),
        ("exit('x' * 999)", "x" * 400 + "..."),
    ],
    ids=range(8),
)
def test_a_failure_is_one_line(code, reason):
    python = ExternalTool([sys.executable, "-S", "-c"])
    with pytest.raises(PorterError) as error:
        python.run(f"import json, os\nfrom sys import exit\n{code}", failure="No", success="OK")
    assert str(error.value) == f"No: {reason}"


def test_output_without_a_report():
    with pytest.raises(PorterError, match="no memory report"):
        read_report("Memory allocation info:\nMem0(ops): 0\nCompile OK.")


def test_sizes():
    sizes = {"0": 0, "900": 900, "900B": 900, "2k": 2048, "2 KB": 2048, "1.5MiB": 3 << 19}
    assert {text: parse_size(text) for text in sizes} == sizes
    for text in ("", "-1", "1.5", "K", "1e3", "2T", "nan", "9" * 400):
        assert "is not a size" in build("--max-memory", text).stderr
