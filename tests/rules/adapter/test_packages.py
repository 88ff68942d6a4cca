"""Every fix takes the adapter from the package that the program's TensorFlow has."""

import pytest

import porter
from tests.support.adapter import HEADS, run_each, with_each_head
from tests.support.linting import assert_fixes, findings, fixed, without_failures, write
from tests.support.runtimes import on_runtimes
from tests.support.training import CASES

SESSION = """
w = tf.Variable(5.0)
with tf.control_dependencies([%s]):
    train_op = tf.train.GradientDescentOptimizer(0.1).minimize(w * w)
config = tf.ConfigProto()
npu = config.graph_options.rewrite_options.custom_optimizers.add()
npu.name = "NpuOptimizer"
npu.parameter_map["iterations_per_loop"].i = 5
with tf.Session(config=config) as sess:
    sess.run(w.initializer)
    for step in range(3):
        sess.run(train_op)
    print("RESULT", sess.run(w))
"""
ESTIMATOR = """
def model_fn(features, mode):
    loss = tf.square(tf.get_variable("w", initializer=5.0) * features)
    %s
    train_op = tf.train.GradientDescentOptimizer(0.1).minimize(loss, tf.train.get_global_step())
    return tf.estimator.EstimatorSpec(mode, loss=loss, train_op=train_op)

estimator = %s
estimator.train(lambda: tf.data.Dataset.from_tensors(1.0).repeat(), steps=5)
print("RESULT", estimator.get_variable_value("w"))
"""
PLAIN = "tf.estimator.Estimator(model_fn, 'out'%s)"
# A script for each fix that names a part of the adapter, and that name.
BODIES = {
    "set_iteration_per_loop": SESSION % "",
    "outfeed_dequeue_op": SESSION % "tf.print('step')",
    "SetIterationsVarHook": ESTIMATOR % ("", PLAIN % ""),
    "npu_config_proto": ESTIMATOR % ("", PLAIN % ", npu_run_config_init()"),
    "NPUEstimator": ESTIMATOR % ("", PLAIN % ", NPURunConfig(5)"),
    "NPURunConfig": ESTIMATOR % ("", "NPUEstimator(model_fn, 'out')"),
    "NPUEstimatorSpec": ESTIMATOR
    % ("loss = tf.Print(loss, [loss])", "NPUEstimator(model_fn, 'out', NPURunConfig(5))"),
}
FIX = {"select": ["OFF", "NPU", "LOG"], "unsafe_fixes": True, "iterations_per_loop": 5}


def weight_after(steps):
    return pytest.approx(5 * 0.8**steps)


def weight(outcome):
    return float(outcome.results[0].split()[1])


def fix_each(folder, scripts, **settings):
    paths = {}
    for name, script in scripts.items():
        files = {
            "train.py": script,
            **({".porter.yaml": settings[name]} if name in settings else {}),
        }
        paths[name] = write(folder / name, files)[0]
        assert without_failures(porter.fix(paths[name], **FIX)).findings == (), name
    return paths


@on_runtimes("tf115", "tf26")
def test_fixed_scripts_offload_and_train_as_before(runtime, tmp_path):
    paths = fix_each(tmp_path, with_each_head(runtime, BODIES))
    for name, seen in run_each(runtime, paths).items():
        added = name.partition("-")[0]
        assert added in paths[name].read_text(), name
        assert weight(seen) == weight_after(3 if "Session" in BODIES[added] else 5), name
        assert seen.loops == [5], name


@on_runtimes("tf115", "tf26", "tf215")
def test_a_script_that_is_not_ported_runs_with_any_adapter_or_none(runtime, tmp_path):
    head = "import tensorflow.compat.v1 as tf\ntf.disable_v2_behavior()\n"
    bodies = {name: BODIES[name] for name in ("set_iteration_per_loop", "SetIterationsVarHook")}
    scripts = {name + kind: head + body for name, body in bodies.items() for kind in ("", "-set")}
    version = f"framework-version: '{'1.15' if runtime.name == 'tf115' else '2.6'}'"
    paths = fix_each(tmp_path, scripts, **{f"{name}-set": version for name in bodies})
    for name, path in paths.items():
        names_bridge = runtime.name == "tf115" or not name.endswith("-set")
        assert ("npu_bridge" in path.read_text()) == names_bridge
        path.write_text(
            f"{path.read_text()}import sys\n"
            "print('RESULT', any(name.endswith('npu.util') for name in sys.modules))\n"
        )
    for name, seen in run_each(runtime, paths).items():
        assert weight(seen) == weight_after(3 if name.startswith("set") else 5), name
        assert seen.results[1] == f"RESULT {runtime.name != 'tf215'}", name


@on_runtimes("tf26")
def test_the_case_and_what_an_earlier_fix_made_of_it(runtime, tmp_path):
    source = (CASES / "compat-offload-import.py").read_text()
    new = fixed(tmp_path / "new", source)
    assert "from npu_device.compat.v1.estimator.npu.util import set_iteration_per_loop" in new
    old = new.replace("from npu_device.compat.v1", "from npu_bridge")
    assert fixed(tmp_path / "mended", old) == new
    paths = {"new": tmp_path / "new" / "train.py", "old": write(tmp_path / "old", old)[0]}
    seen = run_each(runtime, paths)
    assert (seen["new"].status, seen["new"].loops) == (0, [10])
    assert "No module named 'npu_bridge'" in seen["old"].output


def test_a_module_without_an_import_of_the_adapter_follows_its_program(tmp_path):
    files = {
        "train.py": HEADS["compat"][1] + "import loop\n",
        "loop.py": "import tensorflow.compat.v1 as tf\n" + BODIES["set_iteration_per_loop"],
    }
    assert "from npu_device.compat.v1" in fixed(tmp_path, files, **FIX)["loop.py"]


TRAINING = "tf.Session().run(tf.train.AdamOptimizer().minimize(loss))\n"


def test_each_form_of_import_is_moved(tmp_path):
    patch = f"""
         import npu_device
         import tensorflow.compat.v1 as tf
        -from npu_bridge.npu_init import (
        +from npu_device.compat.v1.npu_init import (
             util,  # for the loop
         )
        -import npu_bridge.estimator.npu_ops as ops
        +from npu_device.compat.v1.estimator import npu_ops as ops
         from npu_bridge.estimator.npu.npu_loss_scale_manager import FixedLossScaleManager
         {TRAINING}"""
    assert assert_fixes(tmp_path, patch, select=["NPU012"]) == ["NPU012"]


def test_a_guard_that_hides_the_wrong_package_is_reported(tmp_path):
    guarded = (
        "try:\n    from npu_bridge.estimator.npu import npu_hook\nexcept ImportError:\n    pass\n"
    )
    files = {"train.py": f"import tensorflow.compat.v1 as tf\n{guarded}{TRAINING}"}
    assert findings(tmp_path, files, select=["NPU"]) == []
    files[".porter.yaml"] = "framework-version: '2.6'"
    assert [(f.code, f.fix) for f in findings(tmp_path, files, select=["NPU"])] == [
        ("NPU012", "unsafe")
    ]


@pytest.mark.parametrize(
    "head",
    [
        HEADS["either"][1],
        "import tensorflow as tf\nif tf.__version__ < '2':\n    import npu_bridge\n"
        "else:\n    import npu_device\n",
        "import tensorflow as tf\ntry:\n    import npu_device\nexcept ImportError:\n"
        "    import npu_bridge\n",
        "import tensorflow as tf\ndef load():\n    if tf.__version__ < '2':\n"
        "        import npu_bridge\n        return\n    import npu_device\nload()\n",
    ],
)
def test_a_choice_between_the_packages_is_right(tmp_path, head):
    assert findings(tmp_path, head + TRAINING, select=["NPU012"]) == []
