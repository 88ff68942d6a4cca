"""The mistakes and false alarms of public Ascend models, written afresh, and their relatives."""

import pytest

from porter.errors import PorterError
from tests.support.linting import assert_fixes, codes, findings, fixed

STAR = "import os\nimport tensorflow as tf\nfrom npu_bridge.npu_init import *\n"
ADD = (
    "config = tf.ConfigProto()\nop = config.graph_options.rewrite_options.custom_optimizers.add()\n"
)
ENTRY = f'{STAR}{ADD}op.name = "NpuOptimizer"\n'
DEVICE = "import tensorflow as tf\nimport npu_device as npu\n"
FIT = "tf.keras.Sequential().fit(x, y)\n"
NPU = {"select": ["NPU"]}


def options(*lines):
    return ENTRY + "".join(f"op.parameter_map{line}\n" for line in lines)


@pytest.mark.parametrize(
    ("script", "code", "words"),
    [
        (options('["sump_mode"].s = b"all"'), "NPU001", "mean `dump_mode`"),
        (options('["sfusion_switch_file"].s = b"a"'), "NPU001", "mean `fusion_switch_file`"),
        (options('["autotune_tune_mode"].s = b"RL"'), "NPU001", "mean `auto_tune_mode`"),
        (options('["warp_speed"].b = True'), "NPU001", "`npu-options`"),
        (ENTRY + 'm = op.parameter_map\nm["use_offline"].b = 1', "NPU001", "`use_off_line`"),
        (DEVICE + 'npu.global_options().auto_tune_mode = "RL"', "NPU001", "`aoe_mode`"),
        (DEVICE + "npu.global_options().enable_dump = True", "NPU001", "to `dump_config`"),
        (options('["precision_mode"].b = True'), "NPU002", "`.s`, not `.b`"),
        (options('["op_debug_level"].s = tf.compat.as_bytes("2")'), "NPU002", "`.i`"),
        (options('["jit_compile"].b = True'), "NPU002", "`.s`"),
        (options('["use_off_line"] = True'), "NPU002", "assigned whole"),
        (options('["debug_dir"].s = os.getenv("D")'), "NPU003", "bytes"),
        (options('["debug_dir"].s = os.path.join(root, "d")'), "NPU003", "bytes"),
        (options('["debug_dir"].s = "{}/d".format(root)'), "NPU003", "bytes"),
        (options('["debug_dir"].s = root + "/d"'), "NPU003", "bytes"),
        (STAR + ADD + 'op.name = "NpuOptimizer2"', "NPU004", "`NpuOptimizer2`"),
        (STAR + "NPUEstimator(f, config=NPURunConfig(), use_tpu=False)", "NPU005", "`use_tpu`"),
        (STAR + 'NPURunConfig(auto_tune_mode="RL")', "NPU005", "`aoe_mode`"),
        (STAR + 'given = {"device_fn": f}\nNPURunConfig(**given)', "NPU005", "`device_fn`"),
        (
            STAR + "c = NPURunConfig(10).replace(model_dir='m')\ntf.estimator.Estimator(f, 'm', c)",
            "NPU006",
            "`iterations_per_loop`",
        ),
        (STAR + "NPUEstimator(model_fn=f)", "NPU007", "needs"),
        (STAR + "NPUEstimator(f, config=npu_run_config_init())", "NPU007", "is not"),
        (STAR + "npu_callbacks_append(tf.keras.callbacks.History())", "NPU008", "callbacks"),
        (STAR + 'DumpConfig(True, "/d", "5-3")', "NPU010", "5-3"),
        (STAR + 'DumpConfig(True, "/d", 5)', "NPU010", "must be text"),
        (STAR + f'DumpConfig(True, "/d", "{"1|" * 100}1")', "NPU010", "101 parts"),
        (STAR + 'DumpConfig(True, "/d", enable_dump_debug=True)', "NPU010", "both"),
        (options('["enable_dump"].b = True'), "NPU010", "`dump_path`"),
        (DEVICE + 'npu.global_options().dump_config.dump_mode = "both"', "NPU010", "input, output"),
        ("import tensorflow.compat.v2 as tf\n" + STAR[34:] + "tf.nn", "NPU011", "compat.v2"),
        ("from lib import util\n" + STAR + "util.load()", "NPU011", "`util`"),
    ],
)
def test_mistakes(tmp_path, script, code, words):
    (finding,) = findings(tmp_path, script, **NPU)
    assert finding.code == code
    assert words in finding.message


@pytest.mark.parametrize(
    "script",
    [
        options('["min_group_size"].b = 1', '["use_off_line"].b = 1'),
        options("[key].s = value", '["dump_path"].s = path', '["debug_dir"].s = "d".encode()'),
        options('["debug_dir"].s = os.path.join(root, b"d")'),
        ENTRY + "'''\nop.parameter_map[\"sump_mode\"].s = 'all'\n'''",
        STAR + ADD + 'op.name = "TensorRTOptimizer"\nop.parameter_map["max_batch_size"].i = 8',
        'def tune(op, inputs):\n    op.parameter_map["max_batch_size"].i = 8',
        STAR + "NPUEstimator(f, config=NPURunConfig(train_distribute=s, eval_distribute=s))",
        STAR + "def make(**given):\n    return NPUEstimator(f, **given)",
        STAR + "def make(config=None):\n    return NPUEstimator(f, config=config)",
        STAR + "c = NPURunConfig() if npu else tf.estimator.RunConfig()\n"
        "(NPUEstimator if npu else tf.estimator.Estimator)(f, config=c).train(g)",
        STAR + "tf.estimator.Estimator(f, config=npu_run_config_init()).train(g)",
        STAR + "npu_hooks_append(), npu_hooks_append(()), npu_hooks_append(None)",
        STAR + "class DumpConfig(tf.keras.callbacks.Callback): pass\nDumpConfig(batch=4)",
        options('["dump_path"].s = b"/d"')
        + 'if a:\n    op.parameter_map["enable_dump"].b = True\n'
        + 'if b:\n    op.parameter_map["enable_dump_debug"].b = True\n',
        DEVICE + "if a:\n    npu.open()\nelse:\n    npu.global_options().deterministic = 1\n" + FIT,
        DEVICE + "def npu_config():\n    npu.global_options().deterministic = 1\n    npu.open()\n"
        "npu_config()\nnpu_config()\n" + FIT,
        DEVICE
        + "def start():\n    npu.open()\ndef tune():\n    npu.global_options().jit_compile = x",
        STAR + "tf.Session()",
        "import tensorflow.compat.v1 as tf\n"
        + STAR[34:]
        + "import tensorflow.compat.v1 as tf\ntf.nn",
        "import tensorflow.compat.v1 as tf\nfrom npu_device.compat.v1.npu_init import *\ntf.nn",
    ],
)
def test_false_alarms(tmp_path, script):
    assert findings(tmp_path, script, **NPU) == []


def test_parts_in_several_files(tmp_path):
    files = {
        "setup_npu.py": DEVICE + "def tune():\n    npu.global_options().deterministic = 1\n",
        "config.py": STAR + "def make():\n    return NPURunConfig(precision_mode='force_fp16')\n",
        "train.py": DEVICE + "import config, setup_npu\nnpu.open()\nsetup_npu.tune()\n"
        "tf.estimator.Estimator(f, config=config.make()).train(g)\n",
    }
    found = findings(tmp_path, files, **NPU)
    assert [(f.path.name, f.code) for f in found] == [
        ("config.py", "NPU012"),
        ("setup_npu.py", "NPU009"),
        ("train.py", "NPU006"),
    ]


def test_an_early_open_goes_when_another_follows_the_options(tmp_path):
    patch = """
         import npu_device
         import tensorflow as tf
        -npu_device.open().as_default()
         def npu_config():
             npu_device.global_options().precision_mode = "allow_mix_precision"
             npu_device.open().as_default()
         npu_config()
         tf.keras.Sequential().fit(x, y)
    """
    assert assert_fixes(tmp_path, patch, unsafe_fixes=True, **NPU) == []


def test_keywords_are_edited_in_place(tmp_path):
    patch = """
         from npu_bridge.npu_init import *
         def make():
             config = NPURunConfig(
        -        iteration_per_loop=10,  # on the device
        -        protocol="grpc",
        +        iterations_per_loop=10,  # on the device
                 model_dir="m",
             )
        -    return NPUEstimator(f, config=config, use_tpu=False)
        +    return NPUEstimator(f, config=config)
    """
    assert assert_fixes(tmp_path, patch, unsafe_fixes=True, **NPU) == []


def test_an_unread_option_is_not_switched_on_by_a_safe_fix(tmp_path):
    script = options('["iteration_per_loop"].i = 10', '["op_debug_level"].s = b"2"')
    assert fixed(tmp_path, script, **NPU) == script


def test_users_can_add_options(tmp_path):
    script = options('["warp_speed"].i = 9', '["jit_compile"].b = True')
    script += "NPURunConfig(warp_speed=9)\n"
    files = {"train.py": script, ".porter.yaml": "npu-options: [warp_speed, jit_compile.b]"}
    assert codes(tmp_path, files, **NPU) == []
    files[".porter.yaml"] = "npu-options: [warp_speed.s, jit_compile.b]"
    assert codes(tmp_path, files, **NPU) == ["NPU002"]
    with pytest.raises(PorterError, match="'npu-options' must be a list of option names"):
        codes(tmp_path, {".porter.yaml": "npu-options: [warp speed]"}, **NPU)


def test_a_line_that_runs_twice_is_reported_and_fixed_once(tmp_path):
    tune = 'def tune(folder):\n    op.parameter_map["debug_dir"].s = %s\ntune("a")\ntune("b")\n'
    script = ENTRY + tune % "folder" + FIT
    assert codes(tmp_path, script, **NPU) == ["NPU003"]
    assert fixed(tmp_path, script, **NPU) == ENTRY + tune % "tf.compat.as_bytes(folder)" + FIT
