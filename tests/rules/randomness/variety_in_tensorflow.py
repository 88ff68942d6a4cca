"""TensorFlow scripts in which a plain seed would make epochs, views or models draw alike."""

from textwrap import dedent

from tests.support.variety import NEVER, Scenario

HEAD = """\
import functools, os, random, sys, time
import numpy as np
import tensorflow as tf
# SEEDS
images = np.linspace(0, 1, 24 * 48, dtype="float32").reshape(24, 4, 4, 3)
data = tf.data.Dataset.from_tensor_slices(images)
def show(*values):
    print("DRAW", __import__("zlib").crc32(np.asarray(values).tobytes()), flush=True)
"""
EAGER = """\
w = tf.Variable(1.0)
def train(x):
    with tf.GradientTape() as tape:
        loss = tf.reduce_mean(w * tf.cast(x, tf.float32))
    w.assign_sub(0.1 * tape.gradient(loss, w))
"""
EPOCHS = """
for epoch in range(3):
    for x in data.batch(24):
        train(x)
        show(x)
"""
KERAS = """
def note(x):
    show(x)
    return x
def noted(x):
    return tf.reshape(tf.numpy_function(note, [x], tf.float32), [-1, 48]), tf.ones([24, 1])
model = tf.keras.Sequential([tf.keras.Input((48,)), tf.keras.layers.Dense(1)])
model.compile("sgd", "mse")
data = data.batch(24).map(noted)
"""
SESSION = """
x = iterator.get_next()
step = tf.train.GradientDescentOptimizer(0.1).minimize(tf.reduce_mean(x * tf.Variable(1.0)))
with tf.Session() as sess:
    sess.run(tf.global_variables_initializer())
    for epoch in range(3):
        sess.run(start)
        show(sess.run([x, step])[0])
"""
INITIALIZABLE = """
iterator = data.batch(24).make_initializable_iterator()
start = iterator.initializer
"""
ESTIMATOR = """
def note(x):
    show(x)
    return True
def model_fn(features, mode):
    w = tf.get_variable("w", [])
    shown = [tf.py_func(note, [SHOWN], tf.bool)] if mode == "train" else []
    with tf.control_dependencies(shown):
        loss = tf.reduce_mean(w * features)
        step = tf.assign_add(tf.train.get_global_step(), 1)
    return tf.estimator.EstimatorSpec(mode, loss=loss, train_op=step)
def rows(size):
    return tf.data.Dataset.from_tensor_slices(images).shuffle(24).batch(size)
"""
CONFIG = "(model_fn)", "(model_fn, config=tf.estimator.RunConfig(tf_random_seed=1234))"
TF2 = "tf215 tf2new"


def script(*parts):
    return HEAD + "".join(dedent(part) for part in parts)


SCENARIOS = {
    "a traced method of several agents": Scenario(
        script(
            EAGER,
            """
            class Agent:
                def __init__(self):
                    self.scale = tf.Variable(1.0)
                @tf.function
                def act(self):
                    return self.scale * tf.random.normal([4])
            for agent in [Agent() for _ in range(3)]:
                action = agent.act()
                train(action), show(action)
            """,
        ),
        TF2,
    ),
    "dropout in a model that is compiled again": Scenario(
        script(
            """
            model = tf.keras.Sequential([tf.keras.layers.Dropout(0.5)])
            for stage in range(3):
                model.compile("sgd", "mse")
                show(model.fit(images, 0 * images, shuffle=False, verbose=0).history["loss"])
            """
        ),
        "tf215",
    ),
    "noise in a model that is compiled again": Scenario(
        script(
            """
            class Sampling(tf.keras.layers.Layer):
                def call(self, z):
                    return z + tf.random.normal(tf.shape(z))
            model = tf.keras.Sequential([tf.keras.layers.Dense(3), Sampling()])
            model.compile(tf.keras.optimizers.SGD(0.0), "mse")
            show(model.fit(images, images, shuffle=False, verbose=0).history["loss"])
            model.compile(tf.keras.optimizers.SGD(0.0), "mse")
            show(model.fit(images, images, shuffle=False, verbose=0).history["loss"])
            """
        ),
        TF2,
    ),
    "a layer of an augmenting model": Scenario(
        script(
            EAGER,
            """
            class Brighten(tf.keras.layers.Layer):
                def call(self, x):
                    return x * tf.random.uniform([], 0.5, 1.5)
            augment = tf.keras.Sequential([Brighten()])
            data = data.map(lambda x: augment(x))
            """,
            EPOCHS,
        ),
        TF2,
        has_cure=False,
    ),
    "a function that a Python number retraces": Scenario(
        script(
            EAGER,
            """
            @tf.function
            def explore(epsilon):
                return tf.random.normal([4]) + 0 * epsilon
            epsilon = 1.0
            for episode in range(3):
                action = explore(epsilon)
                train(action), show(action)
                epsilon *= 0.9
            """,
        ),
        TF2,
    ),
    "dropout in a step that is given the epoch": Scenario(
        script(
            EAGER,
            """
            model = tf.keras.Sequential([tf.keras.layers.Dropout(0.5)])
            @tf.function
            def step(x, epoch):
                x = model(x, training=True)
                train(x)
                return x
            for epoch in range(3):
                show(step(images, epoch))
            """,
        ),
        "tf215",
        has_cure=False,
    ),
    "every op with a stateless form": Scenario(
        script(
            EAGER,
            """
            ops = [
                lambda x: tf.image.random_flip_left_right(x),
                tf.image.random_flip_up_down,
                functools.partial(tf.image.random_brightness, max_delta=0.2),
                lambda x: tf.image.random_contrast(x, 0.5, 1.5),
                lambda x: tf.image.random_saturation(x, lower=0.5, upper=1.5),
                lambda x: tf.image.random_hue(x, 0.3),
                lambda x: tf.image.random_crop(x, [2, 2, 3]),
                lambda x: tf.image.random_jpeg_quality(x, 5, 95),
                lambda x: tf.random.uniform([4], 0, 99, tf.int32),
                lambda x: tf.random.truncated_normal([4]),
                lambda x: tf.random.categorical(tf.zeros([1, 9]), 4),
            ]
            for op in ops:
                mapped = data.map(op).batch(24)
                for epoch in range(2):
                    for x in mapped:
                        train(x)
                        show(x)
            """,
        ),
        "tf26 tf215 tf2new",
    ),
    "a method and a nested helper": Scenario(
        script(
            EAGER,
            """
            def noise(x):
                return tf.random.normal(tf.shape(x), 0.0, 0.1)
            class Loader:
                def augment(self, x):
                    return tf.nn.dropout(tf.random.shuffle(x + noise(x)), 0.2)
            data = data.map(Loader().augment).prefetch(2)
            noise(images)
            """,
            EPOCHS,
        ),
        TF2,
    ),
    "a parallel map": Scenario(
        script(EAGER, "data = data.map(lambda x: tf.random.normal([2]), 4)", EPOCHS),
        "tf215",
        unsafe=True,
        earlier=NEVER,  # The race varies the epochs of a script that only has seeds.
    ),
    "a shuffle inside interleave": Scenario(
        script(
            EAGER,
            """
            data = tf.data.Dataset.range(2).interleave(
                lambda _: tf.data.Dataset.range(24).shuffle(24), 1
            )
            """,
            EPOCHS,
        ),
        "tf215",
    ),
    "fit for several epochs": Scenario(
        script(
            "data = data.map(lambda x: tf.image.random_brightness(x, 0.3))",
            KERAS,
            "model.fit(data, epochs=3, verbose=0)",
        ),
        "tf2new",
    ),
    "fit in a loop": Scenario(
        script(
            "data = data.map(lambda x: x + tf.random.normal([]))",
            KERAS,
            "for epoch in range(2):\n    model.fit(data, verbose=0)",
        ),
        "tf215",
    ),
    "fit reshuffles on TensorFlow 1": Scenario(
        script("data = data.shuffle(24)", KERAS, "model.fit(data, epochs=3, verbose=0)"), "tf115"
    ),
    "a dataset made for each epoch": Scenario(
        script(
            EAGER,
            """
            for epoch in range(3):
                for x in data.map(lambda x: x + tf.random.normal([])).batch(24):
                    train(x)
                    show(x)
            """,
        ),
        "tf215",
    ),
    "a pass that is cut short": Scenario(
        script(
            EAGER,
            """
            data = data.map(lambda x: x + tf.random.normal([])).batch(4)
            for epoch in range(3):
                x = next(iter(data))
                train(x)
                show(x)
            """,
        ),
        "tf215",
        has_cure=False,
    ),
    "a noise layer in a map": Scenario(
        script(
            EAGER,
            "noise = tf.keras.layers.GaussianNoise(0.1)\n",
            "data = data.map(lambda x: noise(x, training=True))",
            EPOCHS,
        ),
        "tf215",
        has_cure=False,
    ),
    "two views from two maps": Scenario(
        script(
            EAGER,
            """
            def view(x):
                return tf.image.random_brightness(x, 0.3)
            for a, b in tf.data.Dataset.zip((data.map(view), data.map(view))).batch(24):
                train(a)
                show(a), show(b)
            """,
        ),
        "tf215",
    ),
    "two views from one tf.function": Scenario(
        script(
            EAGER,
            """
            @tf.function
            def view(x):
                return tf.image.random_brightness(x, 0.3)
            for a, b in data.map(lambda x: (view(x), view(x))).batch(24):
                train(a)
                show(a), show(b)
            """,
        ),
        "tf215",
    ),
    "two views from branches": Scenario(
        script(
            EAGER,
            """
            def view(x):
                if tf.reduce_sum(x) >= 0:
                    x = tf.image.random_brightness(x, 0.3)
                return x
            for a, b in data.map(lambda x: (view(x), view(x))).batch(24):
                train(a)
                show(a), show(b)
            """,
        ),
        "tf215",
    ),
    "the two steps of a GAN": Scenario(
        script(
            EAGER,
            """
            @tf.function
            def for_the_critic():
                return tf.random.normal([4])
            @tf.function
            def for_the_generator():
                return tf.random.normal([4])
            for step in range(2):
                for z in (for_the_critic(), for_the_generator()):
                    train(z)
                    show(z)
            """,
        ),
        "tf215",
    ),
    "a crop that ignores the graph's seed": Scenario(
        script(
            EAGER,
            """
            def crop(x):
                boxes = tf.constant([[[0.0, 0.0, 1.0, 1.0]]])
                return tf.image.sample_distorted_bounding_box([64, 64, 3], boxes)[0]
            data = data.map(crop)
            """,
            EPOCHS,
        ),
        "tf215",
        earlier=("boxes)[0]", "boxes, seed=1250)[0]"),
    ),
    "the dropout of an ensemble": Scenario(
        script(
            """
            for member in range(2):
                dense = tf.keras.layers.Dense(9, kernel_initializer="ones")
                model = tf.keras.Sequential([dense, tf.keras.layers.Dropout(0.5)])
                model.compile("sgd", "mse")
                show(model.train_on_batch(images, images[..., :1]))
            """
        ),
        "tf215",
    ),
    "a reinitializable iterator": Scenario(
        script(
            """
            data = data.shuffle(24).batch(24)
            iterator = tf.data.Iterator.from_structure(data.output_types, data.output_shapes)
            start = iterator.make_initializer(data)
            """,
            SESSION,
        ),
        "tf115",
    ),
    "shuffle_and_repeat": Scenario(
        script(
            "data = data.apply(tf.data.experimental.shuffle_and_repeat(24, 1))",
            INITIALIZABLE,
            SESSION,
        ),
        "tf115",
    ),
    "a map on TensorFlow 1": Scenario(
        script("data = data.map(tf.image.random_flip_left_right)", INITIALIZABLE, SESSION),
        "tf115",
        has_cure=False,
    ),
    "an Estimator with a lambda": Scenario(
        script(
            ESTIMATOR.replace("SHOWN", "features"),
            """
            estimator = tf.estimator.Estimator(model_fn)
            estimator.train(lambda: rows(24))
            estimator.train(functools.partial(rows, 24))
            """,
        ),
        "tf115",
        earlier=CONFIG,
    ),
    "train_and_evaluate for each member": Scenario(
        script(
            ESTIMATOR.replace("SHOWN", "w"),
            """
            config = tf.estimator.RunConfig()
            for member in range(2):
                estimator = tf.estimator.Estimator(model_fn, config=config)
                training = tf.estimator.TrainSpec(lambda: rows(24), max_steps=1)
                checking = tf.estimator.EvalSpec(lambda: rows(24).take(0))
                tf.estimator.train_and_evaluate(estimator, training, checking)
            """,
        ),
        "tf115",
        earlier=("RunConfig()", "RunConfig(tf_random_seed=1234)"),
    ),
    "numpy_input_fn": Scenario(
        script(
            ESTIMATOR.replace("SHOWN", "features"),
            """
            passes = 2
            input_fn = tf.estimator.inputs.numpy_input_fn(images, None, 24, passes, shuffle=True)
            estimator = tf.estimator.Estimator(model_fn)
            for epoch in range(2):
                estimator.train(input_fn)
            """,
        ),
        "tf115",
        unsafe=True,
        earlier=NEVER,
    ),
}
