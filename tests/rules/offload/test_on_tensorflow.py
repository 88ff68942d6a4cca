"""Fixed scripts run on real TensorFlow 1.15, and the objects that they build are inspected."""

import json

import porter
from tests.support.linting import write
from tests.support.runtimes import on_runtimes
from tests.support.training import copy_case, result

PROBE = """
import json, runpy, sys
import numpy as np
import tensorflow as tf
from npu_bridge.estimator.npu import npu_hook

seen = {}
real_run, real_hook = tf.Session.run, npu_hook.SetIterationsVarHook.__init__

def hook(self, iterations_per_loop=None):
    seen["hook"] = iterations_per_loop
    real_hook(self, iterations_per_loop)

def run(sess, fetches, *args, **kwargs):
    wanted = fetches.get("caller") if isinstance(fetches, dict) else fetches
    ops = [op for op in tf.nest.flatten(wanted) if getattr(op, "name", "") == "IterationOp"]
    if not ops or "updates" in seen:
        return real_run(sess, fetches, *args, **kwargs)
    [entry] = sess._config.graph_options.rewrite_options.custom_optimizers
    seen["entry"] = entry.name
    rewrites = sess._config.graph_options.rewrite_options
    assert rewrites.remapping == rewrites.OFF or not script.rpartition("/")[2].startswith("e")
    seen["size"] = entry.parameter_map["iterations_per_loop"].i
    seen["data"] = entry.parameter_map["enable_data_pre_proc"].b
    seen["threads"] = sess._config.inter_op_parallelism_threads
    weight = sess.graph.get_collection("trainable_variables")[0]
    before = real_run(sess, weight)
    real_run(sess, ops[0])
    seen["updates"] = bool(np.any(before != real_run(sess, weight)))
    return real_run(sess, fetches, *args, **kwargs)

tf.Session.run, npu_hook.SetIterationsVarHook.__init__ = run, hook
for script in sys.argv[1:]:
    seen.clear()
    tf.reset_default_graph()
    runpy.run_path(script, run_name="__main__")
    print("SEEN", json.dumps(seen))
"""
ESTIMATOR = """
import tensorflow as tf
from npu_bridge.npu_init import *

def model_fn(features, labels, mode):
    loss = tf.losses.mean_squared_error(labels, tf.layers.dense(features, 1))
    train_op = None
    with tf.variable_scope("train"):
        if mode == tf.estimator.ModeKeys.TRAIN:
            train_op = tf.train.AdamOptimizer().minimize(loss, tf.train.get_global_step())
        return tf.estimator.EstimatorSpec(mode, loss=loss, train_op=train_op)

def input_fn():
    return tf.data.Dataset.from_tensors(([[1.0, 2.0]], [[3.0]])).repeat()

threads = tf.ConfigProto(inter_op_parallelism_threads=3)
estimator = %s
%s
estimator.evaluate(input_fn, steps=1)
"""
SESSION = """
import tensorflow as tf
from npu_bridge.npu_init import *

LOOP = 5
w = tf.Variable(1.0)
train_op = tf.train.AdamOptimizer().minimize(w * w)
config = tf.ConfigProto(inter_op_parallelism_threads=3)
npu = config.graph_options.rewrite_options.custom_optimizers.add()
npu.name = "NpuOptimizer"
npu.parameter_map["iterations_per_loop"].i = LOOP
with tf.Session(config=config) as sess:
    sess.run(tf.global_variables_initializer())
    for step in range(20 // LOOP):
        _, value = sess.run([train_op, w])
"""
TRAIN = "estimator.train(input_fn, steps=10)"
WITH_THREADS = "tf.estimator.RunConfig(session_config=threads)"
ESTIMATORS = [
    ("tf.estimator.Estimator(model_fn)", TRAIN, 0),
    (f"tf.estimator.Estimator(model_fn, config={WITH_THREADS})", TRAIN, 3),
    ("tf.estimator.Estimator(model_fn, config=npu_run_config_init())", TRAIN, 0),
    (
        f"tf.estimator.Estimator(model_fn, config=npu_run_config_init(run_config={WITH_THREADS}))",
        "estimator.train(input_fn, npu_hooks_append(), 10)",
        3,
    ),
    (
        "tf.estimator.Estimator(model_fn, None, tf.estimator.RunConfig(\n"
        "    session_config=npu_config_proto(config_proto=threads)))",
        "tf.estimator.train_and_evaluate(estimator, tf.estimator.TrainSpec(input_fn, 10, ()),\n"
        "    tf.estimator.EvalSpec(input_fn, 1))",
        3,
    ),
]


def probe(runtime, folder, scripts):
    [path] = write(folder, {"probe.py": PROBE})
    output = runtime.run(path, *scripts, cwd=folder, env=runtime.with_doubles()).stdout
    return [json.loads(line[5:]) for line in output.splitlines() if line.startswith("SEEN")]


def recipe(size, threads, **more):
    return dict(entry="NpuOptimizer", size=size, data=True, threads=threads, updates=True, **more)


@on_runtimes("tf115")
def test_a_started_recipe_is_whole_in_every_shape_of_config(tmp_path, runtime):
    sources = {f"e{n}.py": ESTIMATOR % shape[:2] for n, shape in enumerate(ESTIMATORS)}
    scripts = write(tmp_path, sources)
    assert not porter.fix(scripts, select=["OFF"], iterations_per_loop=5).findings
    assert probe(runtime, tmp_path, scripts) == [
        recipe(5, shape[2], hook=5) for shape in ESTIMATORS
    ]


@on_runtimes("tf115")
def test_a_begun_session_recipe_is_completed_safely(tmp_path, runtime):
    [script] = write(tmp_path, SESSION)
    assert not porter.fix(script, select=["OFF"]).findings
    assert "set_iteration_per_loop(sess, train_op, LOOP)" in script.read_text()
    assert probe(runtime, tmp_path, [script]) == [recipe(5, 3)]


@on_runtimes("tf115")
def test_a_script_that_is_not_ported_still_runs_without_the_adapter(tmp_path, runtime):
    script = copy_case("iterations-per-loop-without-hook", tmp_path)
    before = result(runtime, script)
    left = porter.fix(script, select=["OFF"], unsafe_fixes=True).findings
    assert [finding.name for finding in left] == ["indivisible-step-count"]
    assert result(runtime, script) == before
    assert probe(runtime, tmp_path, [script]) == [recipe(10, 0, hook=10)]
