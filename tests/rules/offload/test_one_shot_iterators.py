"""A one-shot iterator is reported where the adapter would abort, and no fix brings that about."""

import pytest

import porter
from tests.support.adapter import ABORTED, HEADS, run_each
from tests.support.linting import findings, fixed, write
from tests.support.runtimes import on_runtimes
from tests.support.training import CASES

OFF = {"select": ["OFF"]}
COMMON = """
def rows():
    return tf.data.Dataset.from_tensors([[1.0, 2.0]]).repeat()

def make_config(count=None):
    config = tf.ConfigProto()
    npu = config.graph_options.rewrite_options.custom_optimizers.add()
    npu.name = "NpuOptimizer"
    npu.parameter_map["enable_data_pre_proc"].b = True
    npu.parameter_map["iterations_per_loop"].i = count
    return config
"""
SESSION = """
batches = tf.data.make_initializable_iterator(rows())
w = tf.Variable(1.0)
train_op = tf.train.GradientDescentOptimizer(0.1).minimize(tf.reduce_sum(w * batches.get_next()))
valid = tf.data.make_one_shot_iterator(rows())
config = make_config(N)
sess = tf.Session(config=config)
sess.run([w.initializer, batches.initializer])
train_op = util.set_iteration_per_loop(sess, train_op, N)
for step in range(2):
    sess.run(train_op)
"""
ESTIMATOR = """
def model_fn(features, mode):
    loss = tf.reduce_sum(tf.get_variable("w", []) * features)
    train_op = tf.train.GradientDescentOptimizer(0.1).minimize(loss, tf.train.get_global_step())
    return tf.estimator.EstimatorSpec(mode, features, loss, train_op)

def once():
    return rows().make_one_shot_iterator().get_next()

def make(count):
    return NPUEstimator(model_fn, config=NPURunConfig(count, model_dir="out"))

estimator = make(N)
"""
TRAINED = ESTIMATOR + "estimator.train(rows, steps=10)\n"
ABORTING = {
    "validation": SESSION + "sess.run(w * valid.get_next())",
    "rows for the host": SESSION + "x = sess.run({'x': valid.get_next()})",
    "string handle": SESSION + "handle = sess.run(valid.string_handle())",
    "eval": SESSION + "with sess.as_default():\n    valid.get_next().eval()",
    "eval with a session": SESSION + "valid.get_next().eval(session=sess)",
    "in a method": SESSION
    + "class Tester:\n    def __init__(self, s):\n        self.s, self.x = s, valid.get_next()\n"
    "    def test(self):\n        self.s.run(self.x)\nTester(sess).test()",
    "the same config": SESSION + "tf.Session(config=config).run(valid.get_next())",
    "a like config": SESSION + "tf.Session(config=make_config(N)).run(valid.get_next())",
    "evaluate": TRAINED + "estimator.evaluate(once, steps=1)",
    "predict": TRAINED + "next(estimator.predict(lambda: once()))",
    "a like Estimator": TRAINED + "make(N).evaluate(once, steps=1)",
    "train_and_evaluate": ESTIMATOR + "tf.estimator.train_and_evaluate(\n"
    "    estimator, tf.estimator.TrainSpec(rows, 10), tf.estimator.EvalSpec(once, 1))",
    "another mode": ESTIMATOR + "import sys\nif sys.argv[1:]:\n"
    "    estimator.train(rows, steps=10)\nelse:\n    estimator.evaluate(once, steps=1)",
}
HARMLESS = {
    "unused": SESSION,
    "a plain session": SESSION + "tf.Session().run(valid.get_next())",
    "a config with one step": SESSION + "tf.Session(config=make_config(1)).run(valid.get_next())",
    "an Estimator with one step": TRAINED + "make(1).evaluate(once, steps=1)",
    "a session beside an Estimator": TRAINED + "tf.Session().run(once())",
}


def script(body, head="bridge"):
    return f"{HEADS[head][1]}N = 5\n{COMMON}{body}\n"


@pytest.mark.parametrize("name", [*ABORTING, *HARMLESS])
def test_the_conflict_is_reported_where_the_session_runs_it(tmp_path, name):
    found = findings(tmp_path, script({**ABORTING, **HARMLESS}[name]), **OFF)
    assert [(f.code, f.severity) for f in found] == [("OFF011", "error")] * (name in ABORTING)


@on_runtimes("tf115")
def test_the_adapter_aborts_in_just_those_scripts(runtime, tmp_path):
    bodies = {**ABORTING, **HARMLESS}
    paths = {name: write(tmp_path / name, script(body))[0] for name, body in bodies.items()}
    statuses = {name: seen.status for name, seen in run_each(runtime, paths).items()}
    assert statuses == {name: ABORTED if name in ABORTING else 0 for name in bodies}


def test_an_iterator_whose_run_is_out_of_sight_is_a_warning(tmp_path):
    body = SESSION + "import testing\ntesting.test(sess, valid.get_next())"
    assert [(f.code, f.severity) for f in findings(tmp_path, script(body), **OFF)] == [
        ("OFF011", "warning")
    ]


VALIDATION = ABORTING["validation"]
EVALUATED = ABORTING["evaluate"]
OPTION = '    npu.parameter_map["iterations_per_loop"].i = count\n'
PLAIN = "tf.estimator.Estimator(model_fn, 'out')"
NPU = 'NPUEstimator(model_fn, config=NPURunConfig(count, model_dir="out"))'
# Scripts in which N does not act yet, and so which do not abort.
UNFINISHED = {
    "no option": script(VALIDATION).replace(OPTION, ""),
    "no option in a config that two sessions get": script(ABORTING["a like config"]).replace(
        OPTION, ""
    ),
    "a config that is not passed": script(EVALUATED)
    .replace(NPU, "tf.estimator.Estimator(model_fn, config=tf.estimator.RunConfig('out'))")
    .replace("estimator = make", "config = make_config(N)\nestimator = make"),
    "a misspelt option": script(VALIDATION).replace('"iterations_per', '"iteration_per'),
    "a misnamed entry": script(VALIDATION).replace('"NpuOptimizer"', '"NPUOptimizer"'),
    "a plain Estimator": script(EVALUATED).replace(NPU, PLAIN),
    "a like plain Estimator": script(ABORTING["a like Estimator"]).replace(NPU, PLAIN),
    "an NPUEstimator": script(EVALUATED).replace("(count, model_dir", "(model_dir"),
    "an ignored NPURunConfig": script(EVALUATED).replace(
        "NPUEstimator(", "tf.estimator.Estimator("
    ),
}


@pytest.mark.parametrize("name", UNFINISHED)
def test_no_fix_switches_offload_on(tmp_path, name):
    options = {"select": ["OFF", "NPU"], "unsafe_fixes": True}
    assert findings(tmp_path, UNFINISHED[name], select=options["select"])
    assert fixed(tmp_path, UNFINISHED[name], iterations_per_loop=5, **options) == UNFINISHED[name]
    # The iterator is the only obstacle.
    free = UNFINISHED[name].replace("rows().make_one_shot_iterator().get_next()", "rows()")
    free = free.replace("make_one_shot", "make_initializable")
    assert fixed(tmp_path, free, iterations_per_loop=5, **options) != free


def test_a_finding_without_its_fix_names_the_conflict(tmp_path):
    [finding] = findings(tmp_path, UNFINISHED["an NPUEstimator"], **OFF)
    line = UNFINISHED["an NPUEstimator"].partition("make_one_shot")[0].count("\n") + 1
    assert f"conflict on line {line}. A one-shot iterator aborts" in finding.message


@on_runtimes("tf115")
def test_the_case(runtime, tmp_path):
    source = (CASES / "one-shot-validation.py").read_text()
    mended = source.replace("make_one_shot", "make_initializable")
    mended = mended.replace("train.initializer", "train.initializer, valid.initializer")
    paths = {"case": write(tmp_path / "a", source)[0], "mended": write(tmp_path / "b", mended)[0]}
    left = {name: porter.fix(path, unsafe_fixes=True).findings for name, path in paths.items()}
    assert "OFF011" in [finding.code for finding in left["case"]]
    assert not left["mended"]
    seen = run_each(runtime, paths)
    assert (seen["case"].status, seen["case"].loops) == (0, [])
    assert (seen["mended"].status, seen["mended"].loops) == (0, [10])
