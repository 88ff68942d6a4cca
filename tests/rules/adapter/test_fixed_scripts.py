"""Fixed scripts run on real TensorFlow, and the options arrive where the adapter reads them."""

from tests.support.linting import codes, fixed
from tests.support.runtimes import on_runtimes

FAULTY = """
    import os
    import tensorflow.compat.v1 as tf
    from npu_bridge.npu_init import *

    def model_fn(features, labels, mode):
        loss = tf.square(tf.get_variable("w", []) - features)
        step = tf.train.get_global_step()
        train_op = tf.train.GradientDescentOptimizer(0.1).minimize(loss, step)
        return tf.estimator.EstimatorSpec(mode, loss=loss, train_op=train_op)

    def input_fn():
        return tf.data.Dataset.from_tensors((1.0, 1.0)).repeat()

    def options(session):
        entries = session._config.graph_options.rewrite_options.custom_optimizers
        return next(entry.parameter_map for entry in entries if entry.name == "NpuOptimizer")

    class Show(tf.train.SessionRunHook):
        def end(self, session):
            print(options(session)["iterations_per_loop"].i, options(session)["dump_step"].s)

    config = tf.ConfigProto()
    op = config.graph_options.rewrite_options.custom_optimizers.add()
    op.name = "NPUOptimizer"
    op.parameter_map["precison_mode"].s = "force_fp16"
    op.parameter_map["op_debug_level"].s = tf.compat.as_bytes("2")
    op.parameter_map["debug_dir"].s = os.path.join("out", "debug")
    seen = options(tf.Session(config=config))
    print(seen["precision_mode"].s, seen["op_debug_level"].i, seen["debug_dir"].s)

    dump = DumpConfig(enable_dump=True, dump_path=".", dump_step="0, 5")
    config = NPURunConfig(iteration_per_loop=2, dump_config=dump, protocol="grpc")
    estimator = tf.estimator.Estimator(model_fn, config=config)
    estimator.train(input_fn, hooks=npu_hooks_append((Show(),)), steps=2)
    print(type(NPUEstimator(model_fn, use_tpu=False).config).__name__, "compat.v1" in tf.__name__)
"""


@on_runtimes("tf115")
def test_npu_bridge(runtime, tmp_path):
    found = set(codes(tmp_path, FAULTY, select=["NPU"]))
    assert found == {f"NPU{number:03}" for number in range(1, 12)} - {"NPU009"}
    fixed(tmp_path, FAULTY, select=["NPU"], unsafe_fixes=True)
    assert runtime.run(
        "train.py", cwd=tmp_path, env=runtime.with_doubles()
    ).stdout.splitlines() == [
        "b'force_fp16' 2 b'out/debug'",
        "2 b'0|5'",
        "NPURunConfig True",
    ]


@on_runtimes("tf26")
def test_npu_device(runtime, tmp_path):
    script = """
        import npu_device

        npu_device.open().as_default()
        npu_device.global_options().precison_mode = "force_fp16"
        if npu_device:
            npu_device.global_options().deterministic = 1
        print(npu_device.state.options["precision_mode"], npu_device.state.options["deterministic"])
    """
    fixed(tmp_path, script, select=["NPU"], unsafe_fixes=True)
    output = runtime.run("train.py", cwd=tmp_path, env=runtime.with_doubles()).stdout
    assert output == "force_fp16 1\n"
