"""Mistakes and false alarms of the kinds that ported scripts have."""

import pytest

from porter.rules.offload._examples import ESTIMATOR, NPU_ESTIMATOR, SESSION, TENSORFLOW_2
from tests.support.linting import codes, findings, fixed
from tests.support.training import CASES

PLAIN = ESTIMATOR.without("parameter_map", "IterationOp", "npu.", "npu =").but(
    "hooks=[SetIterationsVarHook(10)], "
)
UNPORTED = PLAIN.without("npu_bridge")
SPREAD = {
    "train.py": """
        import tensorflow as tf
        from trainer import Trainer

        tf.flags.DEFINE_integer("loop", 10, "")
        Trainer(tf.flags.FLAGS).train()
        """,
    "trainer.py": """
        import tensorflow as tf
        from npu_bridge.estimator.npu import npu_hook
        from npu_bridge.npu_init import npu_run_config_init
        import model, settings

        class Trainer:
            def __init__(self, args):
                self.args = args
                config = tf.estimator.RunConfig(session_config=settings.session(args.loop))
                config = npu_run_config_init(run_config=config)
                self.estimator = tf.estimator.Estimator(model.Net().model_fn, config=config)
                self.hooks = []
                self.hooks.append(npu_hook.SetIterationsVarHook(self.args.loop))

            def train(self):
                self.estimator.train(input_fn, hooks=self.hooks, max_steps=100)
        """,
    "settings.py": """
        import tensorflow as tf

        def session(n):
            config = tf.ConfigProto()
            op = config.graph_options.rewrite_options.custom_optimizers.add()
            op.name = "NpuOptimizer"
            op.parameter_map["enable_data_pre_proc"].b = 1
            op.parameter_map["iterations_per_loop"].i = n
            return config
        """,
    "model.py": """
        import tensorflow as tf
        from tensorflow.python.ops import control_flow_ops

        class Net:
            def model_fn(self, features, labels, mode):
                update = tf.train.AdamOptimizer().minimize(loss)
                train_op = control_flow_ops.group(*[update], name="IterationOp")
                return tf.estimator.EstimatorSpec(mode, loss=loss, train_op=train_op)
        """,
}


def off(folder, files, **options):
    return codes(folder, files, select=["OFF"], **options)


@pytest.mark.parametrize(
    "files",
    [
        SPREAD,
        NPU_ESTIMATOR.but("=10)", "=1)"),
        NPU_ESTIMATOR.but("=10)", "=settings.load().steps_per_loop)"),
        NPU_ESTIMATOR + '"""\nNPURunConfig(iterations_per_loop=7, mix_compile_mode=True)\n"""\n',
        ESTIMATOR.without("IterationOp", "pre_proc")
        .but(".i = 10", ".i = 1")
        .but("Hook(10)", "Hook(1)"),
        ESTIMATOR.but(
            '    train_op = tf.group(train_op, name="IterationOp")',
            '    with tf.name_scope("a"), tf.name_scope(None):\n'
            '        train_op = tf.group(train_op, name="IterationOp")',
        ),
        ESTIMATOR.without("tf.group").but("labels))", 'labels), name="IterationOp")'),
        ESTIMATOR.but("hooks=[SetIterationsVarHook(10)], ").but(
            "train_op=train_op", "train_op=train_op, training_hooks=[SetIterationsVarHook(10)]"
        ),
        SESSION.without("parameter_map", "util."),
        SESSION.but(
            'npu.parameter_map["enable_data_pre_proc"].b',
            'for key in ("use_off_line", "enable_data_pre_proc"):\n    npu.parameter_map[key].b',
        ),
        SESSION.but(
            "sess = ",
            'tf.flags.DEFINE_bool("whole_graph", True, "")\n'
            'npu.parameter_map["mix_compile_mode"].b = not tf.flags.FLAGS.whole_graph\nsess = ',
        ),
        SESSION + "sess.run(accuracy, feed_dict={images: x})\n",
        SESSION.but(
            "train_op = util.set_iteration_per_loop(sess, train_op, 10)",
            "loop = util.IterationPerLoop()\n"
            "train_op = loop.create_iteration_per_loop_var(train_op)\n"
            "loop.load_iteration_per_loop_var(sess, 10)",
        ),
        "import os\nos.environ['NPU_LOOP_SIZE'] = '10'\n" + TENSORFLOW_2.without("set_npu_loop"),
    ],
)
def test_no_false_alarm(tmp_path, files):
    assert off(tmp_path, files) == []


@pytest.mark.parametrize(
    ("script", "expected"),
    [
        (
            (CASES / "iterations-per-loop-without-hook.py").read_text(),
            ["OFF003", "OFF004", "OFF005", "OFF010"],
        ),
        (SESSION.without("util.", "pre_proc"), ["OFF003", "OFF007"]),
        (SESSION.but("train_op = util", "util"), ["OFF008"]),
        (
            SESSION.but(
                "for step", "other = util.set_iteration_per_loop(sess, more, 10)\nfor step"
            ),
            ["OFF008", "OFF008"],
        ),
        (
            SESSION.but(
                "sess = ",
                'npu.parameter_map["dynamic_input"].b = True\n'
                'npu.parameter_map["dynamic_graph_execute_mode"].s = '
                'tf.compat.as_bytes("lazy_recompile")\nsess = ',
            ),
            ["OFF011"],
        ),
        (SESSION.but("config=config"), ["OFF002"]),
        (NPU_ESTIMATOR.but("=10)", "=8)").but("steps=100", "steps=80"), ["OFF010"]),
        (
            TENSORFLOW_2.but(
                "npu_device.set_npu_loop_size(10)", "import os\nos.environ['NPU_LOOP_SIZE'] = '10'"
            ),
            ["OFF007", "OFF007"],
        ),
    ],
)
def test_each_missing_part_is_reported(tmp_path, script, expected):
    assert sorted(off(tmp_path, script)) == expected


def test_no_offload_is_a_warning_until_the_program_is_ported(tmp_path):
    tpu = UNPORTED.but(
        "RunConfig(", "tpu.RunConfig(tf.estimator.tpu.TPUConfig(iterations_per_loop=9), "
    )
    severities = [
        [(f.code, f.severity, f.fix) for f in findings(tmp_path, script, select=["OFF"])]
        for script in (tpu, PLAIN)
    ]
    assert severities == [[("OFF001", "warning", "unsafe")], [("OFF001", "error", "unsafe")]]


def test_starting_a_recipe_needs_a_size_or_unsafe_fixes(tmp_path):
    assert fixed(tmp_path, PLAIN, select=["OFF"]) == PLAIN
    assert fixed(tmp_path, UNPORTED, select=["OFF"], iterations_per_loop=20) == UNPORTED
    assert "Hook(20)" in fixed(tmp_path, PLAIN, select=["OFF"], iterations_per_loop=20)
    assert "Hook(10)" in fixed(tmp_path, PLAIN, select=["OFF"], unsafe_fixes=True)


def test_parts_are_completed_across_files_with_the_authors_expression(tmp_path):
    files = {
        **SPREAD,
        "trainer.py": SPREAD["trainer.py"].replace(
            "self.hooks.append(npu_hook.Set", "str(npu_hook.X"
        ),
        "model.py": SPREAD["model.py"].replace(', name="IterationOp"', ""),
    }
    after = fixed(tmp_path, files, select=["OFF"])
    assert (
        "hooks=self.hooks + [npu_hook.SetIterationsVarHook(self.args.loop)]" in after["trainer.py"]
    )
    assert 'train_op=tf.group(train_op, name="IterationOp")' in after["model.py"]
    assert off(tmp_path, {}) == []


@pytest.mark.parametrize("assignment", [".b, shuffle = False, True", ".b = shuffle = False"])
def test_a_value_that_other_targets_share_is_not_overruled(tmp_path, assignment):
    [finding] = findings(tmp_path, SESSION.but(".b = True", assignment), select=["OFF"])
    assert (finding.code, finding.fix) == ("OFF003", None)


@pytest.mark.parametrize("mode", ["b%s", "%s.encode()", "tf.compat.as_bytes(%s)"])
def test_lazy_recompile_rules_offload_out_however_it_is_encoded(tmp_path, mode):
    options = (
        'npu.parameter_map["dynamic_input"].b = True\n'
        f'npu.parameter_map["dynamic_graph_execute_mode"].s = {mode % repr("lazy_recompile")}\n'
    )
    assert off(tmp_path, SESSION.but("sess = ", f"{options}sess = ")) == ["OFF011"]


def test_another_device_needs_no_offload(tmp_path):
    assert off(tmp_path, {"train.py": PLAIN, ".porter.yaml": "device: gpu\n"}) == []


def test_either_of_two_estimators_may_name_either_of_two_train_ops(tmp_path):
    script = """
        import tensorflow as tf
        import npu_bridge

        def model_fn(features, params):
            train_op = tf.train.AdamOptimizer().minimize(loss(features))
            if params["tpu"]:
                return tf.estimator.EstimatorSpec(mode, train_op=tf.group(train_op))
            return tf.estimator.EstimatorSpec(mode, train_op=tf.group([train_op]))

        if on_tpu():
            estimator = tf.estimator.Estimator(model_fn, params=tpu_params())
        else:
            estimator = tf.estimator.Estimator(model_fn, params=other_params())
        estimator.train(input_fn)
        """
    mended = fixed(tmp_path, script, select=["OFF"], unsafe_fixes=True)
    assert mended.count('name="IterationOp"') == 2
    assert codes(tmp_path, mended, select=["OFF"]) == []
