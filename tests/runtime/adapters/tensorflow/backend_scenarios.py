"""Trains in each TensorFlow 2 style with the double of tfdbg_ascend, for test_tensorflow.py.

Usage: backend_scenarios.py OUT. Each style leaves OUT/NAME/rank_0. The op that the double dumps
holds a batch's number, and is negative outside training.
"""

import os
import sys

import npu_device
import numpy as np
import porter_runtime
import tensorflow as tf

keras = tf.keras
NUMBERS = np.arange(6, dtype="float32").reshape(6, 1)
DATASET = tf.data.Dataset.from_tensor_slices


def seen(x):
    def report(value):
        sys.modules["tfdbg_ascend"].op_ran("number", value)
        return value

    return tf.ensure_shape(tf.numpy_function(report, [x], tf.float32), x.shape)


def make_model():
    first = keras.layers.Lambda(seen, output_shape=(1,))
    return keras.Sequential([keras.Input((1,)), first, keras.layers.Dense(1)])


def make_step():
    model, optimizer = make_model(), keras.optimizers.SGD(0.01)
    porter_runtime.add_dump_hook(optimizer)

    def step(x):
        with tf.GradientTape() as tape:
            loss = tf.reduce_sum(model(x))
        optimizer.apply_gradients(zip(tape.gradient(loss, model.weights), model.weights))

    return step, tf.function(lambda x: model(x))


def fit():
    model = make_model()
    model.compile("sgd", "mse")
    porter_runtime.add_dump_callback(model)
    checks = (-NUMBERS[1:2], NUMBERS[:1])
    model.fit(NUMBERS[:2], NUMBERS[:2], 1, verbose=0, shuffle=False, validation_data=checks)
    for x in NUMBERS[2:, None]:
        model.train_on_batch(x, x)


def eager_tape():
    step, evaluate = make_step()
    for x in DATASET(NUMBERS).batch(1):
        step(x)
        evaluate(-x)


def function_tape():
    step, evaluate = make_step()
    step = tf.function(step)
    for x in DATASET(NUMBERS).batch(1):
        step(x)
        evaluate(-x)


def session():
    with tf.Graph().as_default(), tf.compat.v1.Session() as sess:
        x = tf.compat.v1.placeholder(tf.float32, [1])
        loss = tf.reduce_sum(seen(x) * tf.Variable(1.0))
        train = tf.compat.v1.train.GradientDescentOptimizer(0.01).minimize(loss)
        sess.run(tf.compat.v1.global_variables_initializer())
        porter_runtime.add_dump_hook(sess)
        for number in NUMBERS:
            sess.run(train, {x: number})
            sess.run(loss, {x: -number})


def adapter():
    """What is asked of the adapter, and that the script's own config is left as it was."""
    npu_device.open()
    assert npu_device.state.options["deterministic"] == 1
    config = tf.compat.v1.ConfigProto()
    config.graph_options.rewrite_options.custom_optimizers.add().name = "NpuOptimizer"
    with tf.Graph().as_default(), tf.compat.v1.Session(config=config) as sess:
        (used,) = sess._config.graph_options.rewrite_options.custom_optimizers
    assert used.parameter_map["deterministic"].i == 1
    assert not config.graph_options.rewrite_options.custom_optimizers[0].parameter_map
    config.graph_options.rewrite_options.custom_optimizers[0].parameter_map["deterministic"].i = 0
    with tf.Graph().as_default(), tf.compat.v1.Session(config=config) as sess:
        assert sess._config == config
    porter_runtime.recording.current().end_step()


def main(out):
    tf.config.threading.set_intra_op_parallelism_threads(3)
    for style in (fit, eager_tape, function_tape, session, adapter):
        os.environ["PORTER_DUMP_DIR"] = os.path.join(out, style.__name__)
        porter_runtime.start()
        seen(tf.random.uniform([1]))  # unseeded, which op determinism would refuse
        style()
        # A process normally has one recording.
        porter_runtime.recording.current()._close()
        porter_runtime.recording.current().pid = None


if __name__ == "__main__":
    main(*sys.argv[1:])
