"""Hooks that users wrote."""

import pytest

from tests.support.linting import codes, findings, fixed
from tests.support.training import CASES

KERAS = "import tensorflow as tf\n%s\ntf.keras.Sequential().fit(x)\n"
ESTIMATOR = "import tensorflow as tf\n%s\ntf.estimator.Estimator(f, config=c).train(g, [hook])\n"
OPTIONS = "npu = c.graph_options.rewrite_options.custom_optimizers.add()\nnpu.parameter_map"
OWN = [
    KERAS % "import tfdbg_ascend as dbg\ndbg.disable()",
    KERAS % "import npu_device as npu\nd = npu.global_options().dump_config\n"
    "d.enable_dump = True\nd.dump_step = '0'",
    ESTIMATOR % "from npu_bridge.npu_init import *\nc = DumpConfig(True, '/d', '0|1')",
    ESTIMATOR % f"{OPTIONS}['enable_dump'].b = True\nnpu.parameter_map['dump_step'].s = b'0'",
    ESTIMATOR % "import precision_tool.tf_config as tool\nhook = tool.estimator_dump()",
    ESTIMATOR % "from tensorflow.python import debug\nhook = debug.LocalCLIDebugHook()",
    "import mindspore as ms, time\nms.ops.TensorDump()('x', x)\nms.Model(n).train(1, d)\n"
    "time.sleep(1)\n",
]


@pytest.mark.parametrize("script", OWN)
def test_an_own_hook_is_enough_unless_the_setting_asks_for_porters(tmp_path, script):
    assert codes(tmp_path, script, select=["DMP"]) == []
    files = {"train.py": script, ".porter.yaml": "dump-hooks: porter\n"}
    assert "porter_runtime.add_dump_" in fixed(tmp_path, files, select=["DMP"])["train.py"]


def test_a_dump_that_is_off_is_no_hook(tmp_path):
    script = ESTIMATOR % f"{OPTIONS}['enable_dump'].b = False"
    assert codes(tmp_path, script, select=["DMP"]) == ["DMP001"]


def test_a_submodule_of_tfdbg_switches_dumping_on_too(tmp_path):
    assert codes(tmp_path, KERAS % "import tfdbg_ascend.tfdbg_ascend", select=["DMP"]) == ["DMP006"]


def test_a_batch_that_steps_per_execution_skips(tmp_path):
    script = (CASES / "steps-per-execution-skips-dump-step.py").read_text()
    [finding] = findings(tmp_path, script, select=["DMP005"])
    assert "sees batches 0, 3, 6" in finding.message


@pytest.mark.parametrize(
    ("path", "is_relative"),
    [
        ("'dump'", True),
        ("path='dump'", True),
        ("f'dump/{step}'", True),
        ("'dump/%d' % step", True),
        ("os.path.join('dump', name)", True),
        ("os.path.join(root, 'dump')", False),
        ("f'{root}/dump'", False),
        ("'{}/dump'.format(root)", False),
        ("os.path.join(os.getcwd(), 'dump')", False),
        ("HERE", False),
    ],
)
def test_a_relative_path_is_told_by_its_start(tmp_path, path, is_relative):
    script = (
        f"import os, tfdbg_ascend as dbg\nHERE = os.path.abspath('d')\ndbg.set_dump_path({path})"
    )
    assert codes(tmp_path, script, select=["DMP"]) == ["DMP002"] * is_relative


def test_a_callback_that_dumps_json_is_no_dump_hook(tmp_path):
    callback = "class Log(tf.keras.callbacks.Callback):\n    def save(self):\n        json.dump(1)"
    assert codes(tmp_path, KERAS % callback, select=["DMP004"]) == []
