"""Summaries that move into a `host_call` are written to the model's folder."""

import pytest

import porter
from tests.support.adapter import HEADS, run_each
from tests.support.linting import codes, fixed, without_failures, write
from tests.support.runtimes import on_runtimes
from tests.support.training import CASES

LOG = {"select": ["LOG"]}
SCRIPT = """
import argparse, os, pathlib, sys

def model_fn(features, mode{parameters}):
    loss = tf.square(tf.get_variable("w", initializer=5.0) * features)
    tf.summary.scalar("my_loss", loss)
    train_op = tf.train.GradientDescentOptimizer(0.1).minimize(loss, tf.train.get_global_step())
    return tf.estimator.EstimatorSpec(mode, loss=loss, train_op=train_op)

def train(estimator):
    estimator.train(lambda: tf.data.Dataset.from_tensors(1.0).repeat(), steps=3)
    print("RESULT", estimator.get_variable_value("w"))

def main(folder):
    {main}

main(sys.argv[1])
"""
REPORT = """
import glob
for path in sorted(glob.glob("*/events.*.v2")):
    tags = [v.tag for event in tf.train.summary_iterator(path) for v in event.summary.value]
    print("RESULT", path.partition("/")[0], tags.count("my_loss"))
"""
ON_ESTIMATOR = "train(NPUEstimator(model_fn, model_dir=folder, config=NPURunConfig()))"
# The model function's further parameters, the body of `main`, and where the summaries belong.
SHAPES = {
    "on the Estimator": (", config", ON_ESTIMATOR, ["out"]),
    "no config parameter": (", params=None", ON_ESTIMATOR, ["out"]),
    "on the config": (
        "",
        "train(NPUEstimator(model_fn, None, NPURunConfig(1, None, folder)))",
        ["out"],
    ),
    "a path object": (
        "",
        "config = NPURunConfig()\n    train(NPUEstimator(model_fn, pathlib.Path(folder), config))",
        ["out"],
    ),
    "a flag that is None": (
        ", config",
        "parser = argparse.ArgumentParser()\n    parser.add_argument('--folder')\n"
        "    train(NPUEstimator(model_fn, parser.parse_args([]).folder, NPURunConfig()))",
        ["summaries"],
    ),
    "no folder": (
        ", config",
        "train(NPUEstimator(model_fn, config=NPURunConfig()))",
        ["summaries"],
    ),
    "two Estimators": (
        "",
        "train(NPUEstimator(model_fn, 'a', NPURunConfig()))\n"
        "    train(NPUEstimator(model_fn, 'b', NPURunConfig()))",
        ["a", "b"],
    ),
}


def script(name, head):
    parameters, main, _ = SHAPES[name]
    return HEADS[head][1] + SCRIPT.format(parameters=parameters, main=main) + REPORT


@on_runtimes("tf115", "tf26")
def test_every_way_of_giving_the_folder(runtime, tmp_path):
    own = "bridge" if runtime.name == "tf115" else "compat"
    paths = {}
    for name, head in [*((name, own) for name in SHAPES), ("on the Estimator", "either")]:
        [paths[name, head]] = write(tmp_path / name / head, script(name, head))
        result = without_failures(porter.fix(paths[name, head], unsafe_fixes=True, **LOG))
        assert result.findings == (), name
    for (name, _), seen in run_each(runtime, paths, "out").items():
        folders = SHAPES[name][2]
        weights = [float(line.split()[1]) for line in seen.results[: len(folders)]]
        assert weights == pytest.approx([5 * 0.8**3] * len(folders)), name
        assert seen.results[len(folders) :] == [f"RESULT {each} 3" for each in folders], name


@on_runtimes("tf115")
def test_the_case_and_what_an_earlier_fix_made_of_it(runtime, tmp_path):
    source = (CASES / "host-call-no-dir.py").read_text() + REPORT
    new = fixed(tmp_path / "new", source, unsafe_fixes=True, **LOG)
    old = new.partition("def main")[0].replace(' or "summaries"', "")
    old += "def main" + source.partition("def main")[2]
    assert codes(tmp_path / "old", old, **LOG) == ["LOG008"]
    fixed(tmp_path / "mended", old, **LOG)
    paths = {name: tmp_path / name / "train.py" for name in ("new", "old", "mended")}
    seen = run_each(runtime, paths, "out")
    assert seen["new"].results == seen["mended"].results == ["RESULT out 20"]
    assert "RESULT out" not in seen["old"].output


def test_a_global_named_config_is_not_shadowed(tmp_path):
    source = script("no config parameter", "bridge").replace("* features", "* config.scale")
    after = fixed(tmp_path, source, unsafe_fixes=True, **LOG)
    assert "def model_fn(features, mode, params=None):" in after
    assert 'create_file_writer("summaries")' in after


@pytest.mark.parametrize(
    ("use", "config", "expected"),
    [
        ("os.path.join(config.model_dir, 'x')", "NPURunConfig()", ["LOG008"]),
        ("config.model_dir or 'x'", "NPURunConfig()", []),
        ("config.model_dir if config.model_dir else 'x'", "NPURunConfig()", []),
        ("config.model_dir", "NPURunConfig(**settings)", []),
        ("config.model_dir", "NPURunConfig().replace(model_dir=folder)", []),
    ],
)
def test_only_a_certain_none_is_reported(tmp_path, use, config, expected):
    source = script("on the Estimator", "bridge").replace("NPURunConfig()", config)
    source = source.replace('tf.summary.scalar("my_loss", loss)', f"print({use})")
    assert codes(tmp_path, source, **LOG) == expected


@on_runtimes("tf26")
def test_a_writer_of_tensorflow_2_is_reported_because_the_adapter_fails_on_it(runtime, tmp_path):
    writer = """def write(loss):
        with tf.compat.v2.summary.create_file_writer("out").as_default():
            return [tf.compat.v2.summary.scalar("loss", loss, step=0)]"""
    source = script("on the config", "compat").replace('tf.summary.scalar("my_loss", loss)', writer)
    source = source.replace("tf.estimator.EstimatorSpec(", "NPUEstimatorSpec(")
    source = source.replace("=train_op)", "=train_op, host_call=(write, [loss]))")
    assert codes(tmp_path, source, **LOG) == ["LOG007"]
    seen = run_each(runtime, {"": tmp_path / "train.py"}, "out")
    assert "Invalid argument to flush()" in seen[""].output
