"""From training to a compiled model, with real TensorFlow and the real gxnpuc."""

import json
import os
import shlex
import shutil
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner

from porter import PorterError
from porter.cli.group import porter
from porter.gxnpuc import build, init
from porter.gxnpuc.freezing import find_trained, freeze
from porter.gxnpuc.graph_reader import read_graph
from porter.gxnpuc.toolchain import ExternalTool
from tests.support.runtimes import LOCAL, Runtime

pytestmark = pytest.mark.runtimes

SCENARIOS = Path(__file__).with_name("trained_scenarios.py")
TF115 = Runtime("tf115")


def scenario(runtime, *arguments, cwd=None):
    return json.loads(runtime.run(SCENARIOS, *arguments, cwd=cwd).stdout.splitlines()[-1])


@pytest.fixture(scope="module")
def training(tmp_path_factory):
    folder = tmp_path_factory.mktemp("training")
    return folder, scenario(TF115, "linear", cwd=folder)


@pytest.fixture(autouse=True)
def facts(training, tmp_path, monkeypatch):
    """Work in a copy of what training left, with the compiler's environment last on PATH."""
    monkeypatch.chdir(shutil.copytree(training[0], tmp_path / "模型 copy"))
    monkeypatch.setenv("PATH", f"{os.environ['PATH']}{os.pathsep}{TF115.python.parent}")
    monkeypatch.delenv("PORTER_GXNPUC", raising=False)
    return training[1]


def run(command, status=0):
    result = CliRunner().invoke(porter, shlex.split(command)[1:])
    assert result.exit_code == status, result.output
    return result


def edit(path, old, new):
    text = Path(path).read_text()
    assert old in text
    Path(path).write_text(text.replace(old, new))


def test_a_trained_model_needs_the_memory_that_the_vendor_gives():
    command = run("porter gxnpuc init run/mnist.pb").stdout.splitlines()[-1]
    run("porter check --strict mnist.yaml")
    report = json.loads(run(f"{command} --output-format json").stdout)
    assert [report["memory"][f"Mem{n}"] for n in range(6)] == [0, 40, 140, 1568, 40, 0]
    total = report["total_size"]
    assert total == sum(report["memory"].values()) == report["npu_size"] + 1568 + 40
    assert (report["verdict"], report["findings"], report["warnings"]) == ("pass", [], [])
    assert (report["frozen"], report["output"]) == ("mnist_frozen.pb", "mnist.h")
    assert f"total_size = {total};" in Path("mnist.h").read_text()
    assert "No findings" in run("porter check --strict mnist.yaml").stdout

    lines = run(f"porter gxnpuc build mnist.yaml --max-memory {total}").stdout.splitlines()
    assert ["Mem3", "in", "1,568"] in [line.split() for line in lines]
    assert lines[-1].endswith("with 0 to spare.")
    result = run(f"porter gxnpuc build mnist.yaml --max-memory {total - 1} --verbose", status=1)
    assert result.stdout.endswith("bytes by 1.\n")
    assert "Compile OK." in result.stderr


def test_graphs_are_read_as_tensorflow_has_them(facts):
    for path in ("run/mnist.pb", "run/binary.pb", "run/mnist.ckpt.meta", "saved"):
        nodes = read_graph(path).nodes
        read = [[node.name, node.op, list(node.inputs)] for node in nodes.values()]
        assert len(read) > 100
        assert read == facts["nodes"][: len(read)]
        assert (nodes["input_x"].shape, nodes["w"].shape) == ((None, 784), (784, 10))
    assert read_graph("frozen.pb").nodes == read_graph("frozen.pbtxt").nodes


def test_freezing_keeps_what_the_model_computes(facts):
    sources = {
        "meta.pb": ("run", None, TF115),
        "by_name.pb": ("run/mnist.ckpt", "inference.pb", TF115),
        "by_name_resource.pb": ("run/mnist.ckpt", "resource.pb", TF115),
        "saved.pb": ("saved", None, TF115),
        "text.pb": ("frozen.pbtxt", None, TF115),
        "new/tensorflow.pb": ("run/mnist.ckpt", "run/binary.pb", Runtime(LOCAL)),
    }
    for target, (source, graph, runtime) in sources.items():
        trained = find_trained(Path(source), graph and Path(graph))
        freeze(
            trained,
            {"input_x": [1, 784]},
            ["result"],
            Path(target),
            ExternalTool([str(runtime.python)]),
        )
        assert read_graph(target).is_frozen
        assert "Shape" not in {node.op for node in read_graph(target).nodes.values()}
    results = scenario(TF115, "evaluate", *sources)
    for target in sources:
        np.testing.assert_allclose(results[target]["result"], facts["result"], atol=1e-5)


def test_a_saved_model_of_tensorflow_2():
    expected = scenario(Runtime(LOCAL), "function")
    config = init("function").path
    result = build(config, freeze="function")
    assert {area.holds: area.size for area in result.memory.areas}["in"] == 2 * (64 + 4)
    frozen = scenario(TF115, "evaluate", "function_frozen.pb")["function_frozen.pb"]
    assert frozen.keys() == expected.keys()
    for name in expected:
        np.testing.assert_allclose(frozen[name], expected[name], rtol=1e-5)


@pytest.mark.parametrize(("core", "areas"), [("LEO", "012345"), ("AQUILA", "0123456")])
def test_other_cores(core, areas):
    Path("frozen_samples.txt").write_text("0.5,0.25," * 392 + "\n")
    result = build(init("frozen.pb", core=core).path)
    assert [area.name for area in result.memory.areas] == [f"Mem{n}" for n in areas]
    assert result.memory.total_size == sum(area.size for area in result.memory.areas)
    assert (result.memory.npu_size is None) == (result.quantized is None) == (core == "LEO")


def test_ranges_are_measured_once_and_then_on_request():
    Path("frozen_samples.txt").write_text("0.5,0.25," * 392 + "\n")
    Path("chip").mkdir()
    shutil.copy("frozen_samples.txt", "chip")
    config = init("frozen.pb", "chip/fornax.yaml", core="FORNAX").path
    edit(config, "frozen.h", "out/frozen.h")
    first = build(config)
    assert first.quantized == Path("chip/frozen_quant.yaml")
    assert Path("out/frozen.h").exists()
    assert any("cache size" in warning for warning in first.warnings)
    os.utime(first.quantized, (0, 0))
    second = build(config)
    assert second.quantized is None
    assert "--quantize makes it again" in second.warnings[0]
    assert build(config, quantize=True).warnings == first.warnings


@pytest.mark.parametrize(
    ("old", "new", "reason"),
    [
        ("784", "783", "MatMul MatMul in_channel error, 783 784"),
        ("[result]", "[gone]", 'config OUTPUT_OPS error, no output op called "gone"'),
        ("[1, ", "[null, ", "TypeError: "),
    ],
)
def test_the_compilers_traceback_is_one_line(old, new, reason):
    edit(init("frozen.pb").path, old, new)
    Path("frozen.h").write_text("earlier")
    [line] = run("porter gxnpuc build frozen.yaml --ignore GX", status=2).output.splitlines()
    assert line.startswith(f"Error: gxnpuc could not compile frozen.yaml: {reason}")
    assert Path("frozen.h").read_text() == "earlier"


def test_a_failed_freeze_leaves_the_earlier_graph():
    config = init("frozen.pb").path
    before, files = Path("frozen.pb").read_bytes(), set(Path().iterdir())
    Path("run/mnist.ckpt.data-00000-of-00001").write_bytes(b"cut")
    with pytest.raises(PorterError, match=r"could not freeze run/mnist.ckpt: \w+Error: .*$"):
        build(config, freeze="run")
    assert (Path("frozen.pb").read_bytes(), set(Path().iterdir())) == (before, files)
