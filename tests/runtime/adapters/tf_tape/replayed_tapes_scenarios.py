"""Tape loops with and without faults, for test_replayed_tapes.py. Markers name the faults' lines.

The data is unseeded, so a check fails if the replay's own data gets into it.
"""

import threading

import numpy as np
import porter_runtime
import replaying
import tensorflow as tf

if tf.__version__.startswith("1."):
    tf.enable_eager_execution()

keras, layers = tf.keras, tf.keras.layers


def data(*shape):
    return np.random.randn(*shape).astype("float32")


def batches(count=2):
    return [(data(4, 5), data(4, 2)) for _ in range(count)]


def slope(x, variant):
    return tf.nn.leaky_relu(x, 0.3 if variant == "slope" else 0.2)  # slope


def short_gradient(x):
    return tf.custom_gradient(lambda x: (tf.identity(x), lambda dy: 0.9 * dy))(x)  # gradient


class Net(keras.Model):
    def __init__(self, variant=None):
        super().__init__()
        self.variant, self.first, self.last = variant, layers.Dense(16), layers.Dense(2)
        self.drop = layers.Dropout(0.25)

    def call(self, x, training=True):
        x = slope(self.first(x), self.variant)
        x = short_gradient(x) if self.variant == "gradient" else x
        return self.last(self.drop(x, training=True))


def built(variant=None):
    model = Net(variant)
    model(data(4, 5))
    return model


def error(y, out):
    return tf.reduce_mean(tf.square(out - y))


def gradients_of(model, x, y, loss_of=error, forward=None):
    with tf.GradientTape() as tape:
        loss = loss_of(y, (forward or model)(x))
    return tape.gradient(loss, model.trainable_variables)


def step_of(model, **how):
    optimizer = keras.optimizers.Adam()

    def step(x, y):
        gradients, _ = tf.clip_by_global_norm(gradients_of(model, x, y, **how), 0.5)
        optimizer.apply_gradients(zip(gradients, model.trainable_variables))

    return step


def train(step, count=2):
    for batch in batches(count):
        step(*batch)


def small_data(variant):
    """Weights of samples, numbers from Python, a copy to a device, and an input handed on."""
    model, optimizer, loss_of = Net(variant), keras.optimizers.SGD(), keras.losses.Huber()
    for x, y in batches():
        share = tf.random.uniform([])
        with tf.GradientTape() as tape:
            out = model(layers.Activation("linear")(tf.constant(x)))._copy()
            loss = loss_of(y, out * share, sample_weight=np.abs(data(4))) * np.random.rand()
        weights = model.trainable_variables
        optimizer.apply_gradients(zip(tape.gradient(loss, weights), weights))


def in_numpy(variant):
    model = built(variant)
    for x, y in batches():
        pairs = zip(model.get_weights(), gradients_of(model, x, y))
        model.set_weights([weight - 0.1 * gradient.numpy() for weight, gradient in pairs])


def numpy_gradients(variant):
    """The features, the gradients and the learning rate all come by way of NumPy."""
    base, model = built(variant), layers.Dense(2)
    optimizer = tf.compat.v1.train.AdamOptimizer(lambda: np.random.rand())
    for x, y in batches():
        found = gradients_of(model, x, y, forward=lambda x: model(base(x).numpy()))
        gradients = [tf.constant(it.numpy().clip(-1, 1)) for it in found]
        optimizer.apply_gradients(zip(gradients, model.trainable_variables))


def accumulated(variant):
    """With an evaluation, of which nothing may be logged, after each part of the batch."""
    model, optimizer, metric = built(variant), keras.optimizers.Adam(), keras.metrics.Mean()
    sums = [tf.Variable(tf.zeros(it.shape), trainable=False) for it in model.trainable_variables]
    evaluate = tf.function(lambda x, y: metric(error(y, model(x))))

    @tf.function
    def add(x, y):
        for total, gradient in zip(sums, gradients_of(model, x, y)):
            total.assign_add(gradient)

    @tf.function
    def apply():
        optimizer.apply_gradients(zip([it / 2 for it in sums], model.trainable_variables))
        for total in sums:
            total.assign(tf.zeros_like(total))

    for number, (x, y) in enumerate(batches(4)):
        add(x, y)
        log = porter_runtime.adapters.tensorflow.tracing.hooks._state.log.log
        sizes = set()
        for _ in range(3):
            metric(error(y, model(x)))
            evaluate(x, y)
            sizes.add((log.size, len(log.held)))
        assert len(sizes) == 1
        if number % 2:
            apply()


def own_functions(variant, compiled=lambda step: step):
    """The forward pass and the loss, each with dropout, are functions of their own."""
    model = built(variant)
    loss_of = tf.function(lambda y, out: error(y, tf.nn.dropout(out, rate=0.5)))
    train(compiled(step_of(model, loss_of=loss_of, forward=tf.function(model))))


def nested_functions(variant):
    own_functions(variant, tf.function)


def update_of(model):
    optimizer = keras.optimizers.Adam()

    @tf.function
    def update(gradients):
        optimizer.apply_gradients(zip(gradients, model.trainable_variables))

    return update


def gan(variant, compiled=lambda step: step):
    """Two optimizers share a forward pass, one has a gradient penalty, and each has a function."""
    maker, judge = Net(variant), keras.Sequential([layers.Dense(3, "tanh"), layers.Dense(1)])
    updates = update_of(maker), update_of(judge)

    @compiled
    def gradients(x, y):
        with tf.GradientTape(persistent=True) as tape:
            fake = maker(x)
            mixed = fake + tf.random.uniform([4, 1]) * (y - fake)
            with tf.GradientTape() as inner:
                inner.watch(mixed)
                score = judge(mixed)
            penalty = error(1.0, tf.norm(inner.gradient(score, mixed), axis=1))
            fooled = tf.reduce_mean(judge(fake))
            losses = -fooled, fooled - tf.reduce_mean(judge(y)) + penalty
        return [tape.gradient(a, b.trainable_variables) for a, b in zip(losses, (maker, judge))]

    for x, y in batches(1):
        for update, found in zip(updates, gradients(x, y)):
            update(found)


def gan_function(variant):
    gan(variant, tf.function)


def in_turn(variant):
    """The second step of a function reads the weights that the first one has left."""
    critic, generator = built(), tf.Variable(tf.ones([4]))
    first = tf.keras.optimizers.SGD(0.1, nesterov=variant == "rate", momentum=0.9)  # rate
    second = tf.keras.optimizers.SGD(0.1)

    @tf.function
    def step(x, y):
        for optimizer, weights in ((first, critic.trainable_weights), (second, [generator])):
            with tf.GradientTape() as tape:
                loss = error(y, critic(x) * tf.reduce_mean(generator))
            optimizer.apply_gradients(zip(tape.gradient(loss, weights), weights))

    train(step)


def arguments(variant):
    """Variables and the numbers of a schedule are arguments."""
    table, kernel = tf.Variable(data(9, 5)), tf.Variable(data(5, 2))

    @tf.function
    def step(weights, tokens, y, rate):
        with tf.GradientTape() as tape:
            loss = error(y, slope(tf.gather(weights[0], tokens), variant) @ weights[1])
        sparse, dense = tape.gradient(loss, weights)
        weights[0].scatter_sub(tf.IndexedSlices(rate * sparse.values, sparse.indices))
        weights[1].assign_sub(rate * dense)

    for _, y in batches():
        step([table, kernel], np.random.randint(9, size=4), y, np.random.rand())


def inner_steps(variant):
    """Second-order gradients, through an update that is made of tensors."""
    weights, optimizer = [tf.Variable(data(5, 2)), tf.Variable(data(2))], keras.optimizers.Adam()
    for x, y in batches():
        with tf.GradientTape() as outer:
            with tf.GradientTape() as inner:
                loss = error(y, tf.tanh(x @ weights[0] + weights[1]))
            fast = [w - 0.1 * g for w, g in zip(weights, inner.gradient(loss, weights))]
            loss = error(y, slope(x @ fast[0] + fast[1], variant))
        optimizer.apply_gradients(zip(outer.gradient(loss, weights), weights))


def loop(variant):
    model = built(variant)
    step = step_of(model)

    @tf.function
    def epoch(dataset):
        for x, y in dataset:
            step(x, y)
            model.last.bias.assign(model.last.bias / 2)

    epoch(tf.data.Dataset.from_tensor_slices((data(2, 4, 5), data(2, 4, 2))))


def branch(variant):
    model, optimizer = built(variant), keras.optimizers.Adam()

    @tf.function
    def step(x, y):
        gradients = gradients_of(model, x, y)
        if tf.math.is_finite(tf.linalg.global_norm(gradients)):
            optimizer.apply_gradients(zip(gradients, model.trainable_variables))

    train(step)


def replicas(variant):
    strategy = tf.distribute.MirroredStrategy(["/CPU:0"])
    with strategy.scope():
        step = step_of(built(variant))
    train(lambda *batch: strategy.run(step, batch))


def threads(variant):
    """The second takes a step while the first is between its gradients and its update."""
    model, optimizer = built(), keras.optimizers.SGD()

    def step(x, y, meanwhile=None):
        gradients = gradients_of(model, x, y)
        if meanwhile:
            meanwhile.start()
            meanwhile.join()
        optimizer.apply_gradients(zip(gradients, model.trainable_variables))

    first, second = batches()
    step(*first, threading.Thread(target=step, args=second))


def sequences(variant):
    """Only a recording has a variant, so the replay's own lengths are never the recorded ones."""
    lengths = (6, 7) if variant else (2, 3, 4, 5, 8)
    return [(data(4, length, 5), data(4, length, 2)) for length in lengths]


def lengths_from_dataset(variant):
    step, own = step_of(Net(variant)), sequences(variant)
    for x, y in tf.data.Dataset.from_generator(lambda: own, (tf.float32, tf.float32)):
        step(x, y)


def lengths_as_arguments(variant, compiled=lambda step: step):
    step = compiled(step_of(Net(variant)))
    for x, y in sequences(variant):
        step(x, y=y)


def lengths_in_function(variant):
    lengths_as_arguments(variant, tf.function)


def lengths_by_hand(variant):
    model = built(variant)

    def step(x, y):
        for weight, gradient in zip(model.trainable_variables, gradients_of(model, x, y)):
            weight.assign_sub(0.1 * gradient)

    for x, y in sequences(variant):
        step(x, y)


def masked(variant):
    """The batches have one shape, but the labels decide those within the step."""

    def loss_of(y, out):
        return tf.reduce_mean(tf.boolean_mask(tf.square(out), y > 0))

    step, labels = step_of(Net(variant), loss_of=loss_of), -np.ones((6, 8), "float32")
    labels[:, : 3 if variant else 5] = 1
    for x, y in tf.data.Dataset.from_tensor_slices((data(6, 4, 5), labels.reshape(6, 4, 2))):
        step(x, y)


if __name__ == "__main__":
    replaying.main(globals())
