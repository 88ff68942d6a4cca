"""Other tests rest on what is asserted here about the doubles."""

from pathlib import Path

from tests.support.adapter import ABORTED, HEADS, run_each
from tests.support.linting import write
from tests.support.runtimes import on_runtimes


@on_runtimes("tf115", "tf26")
def test_the_adapter_for_graphs_trains_on_real_tensorflow(runtime, tmp_path):
    script = Path(__file__).with_name("doubles_scenarios.py")
    output = runtime.run(script, runtime.adapter, cwd=tmp_path, env=runtime.with_doubles()).stdout
    assert output.split() == ["estimator", "session", "keras"]


ONE_SHOT = """
config = npu_config_proto()
config.graph_options.rewrite_options.custom_optimizers[0].parameter_map["iterations_per_loop"].i = 2
row = tf.data.make_one_shot_iterator(tf.data.Dataset.range(3)).get_next()
sess = tf.Session(config=config)
print(sess.run(row + 1, {row: 4}), "when fed")
sess.run(row)
"""


@on_runtimes("tf115", "tf26")
def test_they_refuse_what_the_adapter_refuses(runtime, tmp_path):
    is_1 = runtime.name == "tf115"
    head = HEADS["bridge" if is_1 else "compat"][1]
    other = "npu_device" if is_1 else "npu_bridge"
    refused = {
        f"No module named '{other}'": f"import {other}",
        "has no attribute 'graph_options'": head + "tf.Session('', None, None)",
        "different values for model_dir": head
        + "NPUEstimator(lambda features: None, 'a', NPURunConfig(model_dir='b'))",
        "5 when fed": head + ONE_SHOT,
    }
    if not is_1:
        refused["has no attribute 'v1'"] = head + "npu_device.compat.v1.npu_init"
        refused["another one is open"] = head + "npu_device.open(0)\nnpu_device.open(1)"
        refused["must be one of"] = head + "npu_device.global_options().deterministic = 2"
    paths = {
        words: write(tmp_path / str(number), script)[0]
        for number, (words, script) in enumerate(refused.items())
    }
    for words, seen in run_each(runtime, paths).items():
        assert words in seen.output
        assert seen.status == (ABORTED if "fed" in words else 1)


@on_runtimes("tf26")
def test_the_first_open_reads_the_options_and_drops_the_seed(runtime):
    script = """if True:
        import npu_device, tensorflow as tf
        tf.random.set_seed(1)
        npu_device.global_options().dump_config.dump_step = "0"
        npu_device.open().as_default()
        npu_device.global_options().dump_config.dump_step = "1"
        npu_device.open()
        print(npu_device.state.options["dump_step"], tf.compat.v1.get_seed(None))
    """
    assert runtime.run("-c", script, env=runtime.with_doubles()).stdout == "0 (None, None)\n"
