"""The four complete recipes, from which the rules' examples are made."""

from __future__ import annotations


class ExampleScript(str):
    """A script that can be made wrong by one change."""

    def but(self, old: str, new: str = "") -> ExampleScript:
        assert old in self, old
        return ExampleScript(self.replace(old, new))

    def without(self, *words: str) -> ExampleScript:
        kept = (line for line in self.splitlines(True) if not any(word in line for word in words))
        return ExampleScript("".join(kept))


ESTIMATOR = ExampleScript("""\
import tensorflow as tf
from npu_bridge.npu_init import *

def model_fn(features, labels, mode):
    train_op = tf.train.AdamOptimizer().minimize(loss(features, labels))
    train_op = tf.group(train_op, name="IterationOp")
    return tf.estimator.EstimatorSpec(mode, train_op=train_op)

config = tf.ConfigProto()
npu = config.graph_options.rewrite_options.custom_optimizers.add()
npu.name = "NpuOptimizer"
npu.parameter_map["enable_data_pre_proc"].b = True
npu.parameter_map["iterations_per_loop"].i = 10
estimator = tf.estimator.Estimator(model_fn, config=tf.estimator.RunConfig(session_config=config))
estimator.train(input_fn, hooks=[SetIterationsVarHook(10)], steps=100)
""")
SESSION = ExampleScript("""\
import tensorflow as tf
from npu_bridge.npu_init import *

batch = dataset.make_initializable_iterator().get_next()
train_op = tf.train.AdamOptimizer().minimize(loss(batch))
config = tf.ConfigProto()
npu = config.graph_options.rewrite_options.custom_optimizers.add()
npu.name = "NpuOptimizer"
npu.parameter_map["enable_data_pre_proc"].b = True
npu.parameter_map["iterations_per_loop"].i = 10
sess = tf.Session(config=config)
train_op = util.set_iteration_per_loop(sess, train_op, 10)
for step in range(0, 100, 10):
    sess.run(train_op)
""")
NPU_ESTIMATOR = ExampleScript("""\
from npu_bridge.npu_init import *

config = NPURunConfig(iterations_per_loop=10)
NPUEstimator(model_fn, config=config).train(input_fn, steps=100)
""")
TENSORFLOW_2 = ExampleScript("""\
import npu_device
import tensorflow as tf

@tf.function
def loop(batches, steps):
    for _ in tf.range(steps):
        with tf.GradientTape() as tape:
            loss = model(next(batches))
        optimizer.apply_gradients(zip(tape.gradient(loss, weights), weights))

npu_device.open().as_default()
npu_device.set_npu_loop_size(10)
loop(iter(dataset), tf.constant(10))
""")
