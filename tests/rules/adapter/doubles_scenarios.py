"""The double of the adapter for graphs on real TensorFlow: `doubles_scenarios.py PACKAGE`."""

import glob
import importlib
import sys
import threading

import numpy as np
import tensorflow.compat.v1 as tf

tf.disable_v2_behavior()
npu = importlib.import_module(f"{sys.argv[1]}.npu_init")


def input_fn():
    return tf.data.Dataset.from_tensors(([[1.0]], [[2.0]])).repeat()


def host_fn(step, loss):
    writer = tf.raw_ops.SummaryWriter(shared_name="host")
    opened = tf.raw_ops.CreateSummaryFileWriter(
        writer=writer, logdir="host", max_queue=0, flush_millis=0, filename_suffix=""
    )
    with tf.control_dependencies([opened]):
        return tf.raw_ops.WriteScalarSummary(writer=writer, step=step, tag="loss", value=loss)


def model_fn(features, labels, mode):
    loss = tf.losses.mean_squared_error(labels, tf.layers.dense(features, 1))
    step = tf.train.get_global_step()
    train_op = tf.train.GradientDescentOptimizer(0.1).minimize(loss, step)
    return npu.NPUEstimatorSpec(
        mode, loss=loss, train_op=train_op, host_call=(host_fn, [step, loss])
    )


class Inspect(tf.train.SessionRunHook):
    def end(self, session):
        entry = session._config.graph_options.rewrite_options.custom_optimizers[0]
        assert entry.parameter_map["iterations_per_loop"].i == 2
        assert session.graph.get_operation_by_name("IterationOp")
        assert session.run("npu_runconfig/iterations_per_loop:0") == 1
        print("estimator")


def estimator():
    config = npu.NPURunConfig(2, model_dir="model", hcom_parallel=True)
    trained = npu.NPUEstimator(model_fn, config=config).train(input_fn, [Inspect()], steps=4)
    (events,) = glob.glob("host/events*")
    assert sum(len(x.summary.value) for x in tf.train.summary_iterator(events)) == 4
    assert trained.evaluate(input_fn, steps=2)["global_step"] == 4


def session():
    counter = tf.Variable(0)
    received = npu.npu_ops.outfeed_dequeue_op("_npu_log", [tf.string], [()])
    with tf.Session() as sess:

        def drain():
            try:
                sess.run(received)
            except tf.errors.OutOfRangeError:
                print("session")

        thread = threading.Thread(target=drain)
        sess.run(counter.initializer)
        looped = npu.util.set_iteration_per_loop(sess, counter.assign_add(1).op, 5)
        sess.run([looped, npu.npu_ops.dropout([1.0], 0.5)])
        assert (looped.name, sess.run(counter)) == ("IterationOp", 1)
        assert sess._config.graph_options.rewrite_options.custom_optimizers
        thread.start()
        sess.run(npu.npu_ops.shutdown_system())
        thread.join()


def keras():
    npu.npu_clear_session()
    model = tf.keras.Sequential([tf.keras.layers.Dense(1, input_shape=[1])])
    model.compile("sgd", "mse")
    model.fit(np.ones((2, 1)), np.ones(2), callbacks=npu.npu_callbacks_append(), verbose=0)
    converted = npu.keras_to_npu.model_to_npu_estimator(model, config=npu.NPURunConfig(2))
    assert converted.train(input_fn, steps=2).get_variable_value("global_step") == 2
    print("keras")


estimator()
session()
keras()
