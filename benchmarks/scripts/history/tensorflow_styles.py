"""Trains a small net for 400 steps. The arguments: the style, and `mlp`, `cnn` or `gan`."""

import sys
import tempfile

import numpy as np
import plan
import tensorflow as tf

v1, layers = tf.compat.v1, tf.keras.layers
STYLE, NET = sys.argv[1:]
DTYPE = tf.float16 if plan.HALF else tf.float32
SCALE = 128.0 if plan.HALF else 1.0


def dataset():
    shapes = (plan.BATCH, *plan.SHAPE), (plan.BATCH, plan.CLASSES)
    return tf.data.Dataset.from_generator(plan.batches, (tf.float32, tf.float32), shapes)


def set_policy():
    if plan.HALF and hasattr(tf.keras.mixed_precision, "set_global_policy"):
        tf.keras.mixed_precision.set_global_policy("mixed_float16")
    elif plan.HALF:
        from tensorflow.python.keras.engine.base_layer_utils import enable_v2_dtype_behavior

        enable_v2_dtype_behavior()
        tf.keras.mixed_precision.experimental.set_policy("float16_with_float32_vars")


def keras_model(outputs=plan.CLASSES):
    images = x = tf.keras.Input(plan.SHAPE)
    if NET == "cnn":
        for width in (8, 16):
            x = layers.Conv2D(width, 3, use_bias=False)(x)
            x = layers.ReLU()(layers.BatchNormalization()(x))
    x = layers.LayerNormalization(dtype="float32")(layers.Dense(48)(layers.Flatten()(x)))
    x = layers.Dense(32, activation="relu")(layers.ReLU()(x))
    return tf.keras.Model(images, layers.Dense(outputs, dtype="float32")(x))


def keras_optimizer():
    if NET == "mlp":
        return tf.keras.optimizers.SGD(plan.RATES[NET], momentum=0.9)
    return tf.keras.optimizers.Adam(plan.RATES[NET])


def fit(**options):
    set_policy()
    model = keras_model()
    loss = tf.keras.losses.CategoricalCrossentropy(from_logits=True)
    model.compile(keras_optimizer(), loss, **options)
    schedule = tf.keras.callbacks.LearningRateScheduler(
        lambda epoch, _=None: plan.rate(NET, epoch * plan.STEPS_PER_EPOCH)
    )
    steps = {"steps_per_epoch": plan.STEPS_PER_EPOCH, "epochs": plan.EPOCHS}
    model.fit(dataset(), callbacks=[schedule], verbose=0, **steps)


def descend(optimizer, model, loss_of):
    with tf.GradientTape() as tape:
        scaled = loss_of() * SCALE
    gradients = [it / SCALE for it in tape.gradient(scaled, model.trainable_weights)]
    optimizer.apply_gradients(zip(gradients, model.trainable_weights))


def tape_loop(compiled=lambda step: step):
    set_policy()
    model, optimizers = keras_model(1 if NET == "gan" else plan.CLASSES), [keras_optimizer()]
    if NET == "gan":
        hidden = layers.Dense(32, activation="relu", input_shape=[plan.CLASSES])
        flat = layers.Dense(int(np.prod(plan.SHAPE)), dtype="float32")
        maker = tf.keras.Sequential([hidden, flat, layers.Reshape(plan.SHAPE, dtype="float32")])
        optimizers.append(keras_optimizer())

    def softplus(logits):
        return tf.reduce_mean(tf.nn.softplus(logits))

    def cross_entropy(x, y):
        return tf.reduce_mean(tf.nn.softmax_cross_entropy_with_logits(y, model(x, training=True)))

    @compiled
    def step(x, y):
        if NET == "gan":
            descend(optimizers[0], model, lambda: softplus(model(maker(y))) + softplus(-model(x)))
            descend(optimizers[1], maker, lambda: softplus(-model(maker(y))))
        else:
            descend(optimizers[0], model, lambda: cross_entropy(x, y))

    for number, (x, y) in enumerate(plan.batches()):
        for optimizer in optimizers:
            optimizer.learning_rate.assign(plan.rate(NET, number))
        step(tf.constant(x), tf.constant(y))


def dense(x, width, name, dtype=DTYPE):
    kernel = v1.get_variable(f"{name}/kernel", (int(x.shape[-1]), width))
    bias = v1.get_variable(f"{name}/bias", width, initializer=v1.zeros_initializer())
    return tf.cast(x, dtype) @ tf.cast(kernel, dtype) + tf.cast(bias, dtype)


def normalized(x, axes):
    x = tf.cast(x, tf.float32)
    mean, variance = v1.nn.moments(x, axes, keep_dims=True)
    return tf.nn.relu((x - mean) * tf.math.rsqrt(variance + 1e-3))


def graph(x, y):
    if NET == "cnn":
        for width in (8, 16):
            kernel = v1.get_variable(f"conv{width}", (3, 3, int(x.shape[-1]), width))
            x = tf.nn.conv2d(tf.cast(x, DTYPE), tf.cast(kernel, DTYPE), 1, "VALID")
            x = normalized(x, [0, 1, 2])
    x = normalized(dense(tf.reshape(x, (plan.BATCH, -1)), 48, "first"), [1])
    logits = dense(tf.nn.relu(dense(x, 32, "second")), plan.CLASSES, "last", tf.float32)
    loss = tf.reduce_mean(v1.nn.softmax_cross_entropy_with_logits_v2(y, logits))
    step = v1.train.get_or_create_global_step()
    rates = [plan.rate(NET, 0), plan.rate(NET, plan.DECAY_STEP)]
    rate = v1.train.piecewise_constant(step, [plan.DECAY_STEP - 1], rates)
    optimizer = (
        v1.train.MomentumOptimizer(rate, 0.9) if NET == "mlp" else v1.train.AdamOptimizer(rate)
    )
    pairs = [(it / SCALE, weight) for it, weight in optimizer.compute_gradients(loss * SCALE)]
    return loss, optimizer.apply_gradients(pairs, step)


def session_loop():
    with tf.Graph().as_default(), v1.Session() as session:
        x = v1.placeholder("float32", (plan.BATCH, *plan.SHAPE))
        y = v1.placeholder("float32", (plan.BATCH, plan.CLASSES))
        _, train = graph(x, y)
        session.run(v1.global_variables_initializer())
        for batch in plan.batches():
            session.run(train, dict(zip((x, y), batch)))


def estimator():
    def model_fn(features, labels, mode):
        loss, train = graph(features, labels)
        return tf.estimator.EstimatorSpec(mode, loss=loss, train_op=train)

    with tempfile.TemporaryDirectory() as folder:
        tf.estimator.Estimator(model_fn, folder).train(dataset, steps=plan.STEPS)


STYLES = {
    "fit": fit,
    "eager": lambda: fit(run_eagerly=True),
    "tape": tape_loop,
    "function": lambda: tape_loop(tf.function),
    "session": session_loop,
    "estimator": estimator,
}
STYLES[STYLE]()
