"""Graphs that a session trains, for `replaying`. A marker ends each line that may be faulty."""

import numpy as np
import replaying
import tensorflow.compat.v1 as tf

tf.disable_eager_execution()
tf.disable_resource_variables()


def scenario(build):
    """`build` gives what each step runs, or a function of the session and the feeds."""

    def train(variant):
        tf.disable_control_flow_v2()
        with tf.Graph().as_default():
            x = tf.placeholder(tf.float32, [None, 4, 6], "x")
            training = tf.placeholder_with_default(False, [], "training")
            step = build(x, training, variant)
            with tf.Session() as session:
                session.run([tf.global_variables_initializer(), tf.tables_initializer()])
                session.run(tf.local_variables_initializer())
                for _ in range(3):
                    feeds = {x: np.random.randn(16, 4, 6), training: variant != "inference"}
                    step(session, feeds) if callable(step) else session.run(step, feeds)

    return train


def weight(name, *shape, **options):
    return tf.get_variable(name, shape, initializer=tf.random_normal_initializer(0, 0.4), **options)


def dense(x, name, size=6, **options):
    return tf.tensordot(x, weight(name, x.shape[-1], size, **options), 1)


def loss_of(x):
    return tf.reduce_mean(tf.square(x - 0.5))


def off(variant, name, right=1.0):
    return right * 1.05 if variant == name else right


@scenario
def fed_branch(x, training, variant):
    rate, factor = 0.5 if variant == "rate" else 0.2, off(variant, "branch", 0.5)
    x = tf.layers.batch_normalization(tf.reshape(dense(x, "a"), [-1, 2, 2, 6]), training=training)
    x = tf.layers.dropout(x, rate, training=training)  # rate
    x = tf.cond(
        training,
        lambda: dense(x, "b") * factor,  # branch
        lambda: tf.tanh(dense(x, "c")),
    )
    with tf.control_dependencies(tf.get_collection(tf.GraphKeys.UPDATE_OPS)):
        return tf.train.AdamOptimizer(0.01).minimize(loss_of(x))


@scenario
def computed_branch(x, training, variant):
    step, x = tf.train.get_or_create_global_step(), dense(x, "a")
    factor = off(variant, "choice")
    x = tf.cond(step < 1, lambda: tf.tanh(x) * factor, lambda: dense(x, "b"))  # choice
    return tf.train.MomentumOptimizer(0.1, 0.9).minimize(loss_of(x), step)


@scenario
def loops(x, training, variant):
    cell = tf.nn.rnn_cell.LSTMCell(5, forget_bias=off(variant, "loop"))
    lengths = tf.fill(tf.shape(x)[:1], 3)
    x, state = tf.nn.dynamic_rnn(cell, dense(x, "a"), lengths, dtype=tf.float32)  # loop
    kernel = weight("b", 5, 5, use_resource=True)
    x = tf.map_fn(lambda row: tf.scan(tf.add, tf.matmul(row, kernel)), x)
    x = x * off(variant, "after")  # after
    return tf.train.AdamOptimizer(0.01).minimize(loss_of(x) + loss_of(state.c))


@scenario
def random_loop(x, training, variant):
    cell = tf.nn.rnn_cell.DropoutWrapper(tf.nn.rnn_cell.GRUCell(5), 0.8)
    x, _ = tf.nn.dynamic_rnn(cell, dense(x, "a"), dtype=tf.float32)
    return tf.train.AdamOptimizer(0.01).minimize(loss_of(x))


@scenario
def summaries(x, training, variant):
    """Only the first step needs the loop's second result. The mask's shape is fed."""
    shape, kernel = tf.placeholder(tf.int32, [3]), weight("a", 6, 6)
    x *= tf.floor(0.8 + tf.random.uniform(shape))
    x, seen = tf.map_fn(lambda it: (tf.matmul(it[0], kernel), it[1] * 2), (x, x + 1))
    calls = [tf.train.AdamOptimizer(0.01).minimize(loss_of(x)), seen]

    def step(session, feeds):
        session.run(calls, {**feeds, shape: [16, 4, 6]})
        del calls[1:]

    return step


@scenario
def functions(x, training, variant):
    tf.enable_control_flow_v2()
    cell = tf.nn.rnn_cell.GRUCell(5)
    with tf.variable_scope("net", use_resource=True):
        x, _ = tf.nn.dynamic_rnn(cell, dense(x, "a"), dtype=tf.float32)
        kernel, factor = weight("b", 5), off(variant, "if")
    x = tf.cond(training, lambda: x * kernel * factor, lambda: x)  # if
    return tf.train.AdamOptimizer(0.01).minimize(loss_of(x))


@scenario
def loss_scale(x, training, variant):
    loss = loss_of(dense(tf.tanh(dense(x, "a")), "b"))
    inner = tf.train.AdamOptimizer(off(variant, "scaled", 0.01))  # scaled
    optimizer = tf.train.experimental.MixedPrecisionLossScaleOptimizer(inner, "dynamic")
    return optimizer.minimize(loss, tf.train.get_or_create_global_step())


def gradients_of(x, variant):
    hidden = tf.nn.leaky_relu(dense(x, "a"), off(variant, "slope", 0.2))  # slope
    return tf.gradients(loss_of(dense(hidden, "b")), tf.trainable_variables())


@scenario
def fed_back(x, training, variant):
    gradients, rate = gradients_of(x, variant), tf.placeholder(tf.float32, [])
    given = [tf.placeholder(tf.float32, it.shape) for it in gradients]
    update = tf.train.AdamOptimizer(rate).apply_gradients(zip(given, tf.trainable_variables()))

    def step(session, feeds):
        parts = [session.run(gradients, feeds) for _ in range(2)]
        session.run(update, {rate: np.random.rand(), **dict(zip(given, map(np.add, *parts)))})

    return step


@scenario
def loaded(x, training, variant):
    flat = tf.concat([tf.reshape(it, [-1]) for it in gradients_of(x, variant)], 0)

    def step(session, feeds):
        changes = session.run(flat, feeds).reshape(2, 6, 6)
        for variable, change in zip(tf.trainable_variables(), changes):
            variable.load(session.run(variable) - 0.1 * change, session)

    return step


@scenario
def fed_weights(x, training, variant):
    gradients = gradients_of(x, variant)
    weights = {it: np.random.randn(6, 6) for it in tf.trainable_variables()}

    def step(session, feeds):
        for variable, change in zip(weights, session.run(gradients, {**feeds, **weights})):
            weights[variable] = weights[variable] - 0.1 * change

    return step


@scenario
def accumulated(x, training, variant):
    gradients = gradients_of(x, variant)
    sums = [tf.Variable(tf.zeros_like(it), trainable=False) for it in tf.trainable_variables()]
    add = [total.assign_add(it) for total, it in zip(sums, gradients)]
    update = tf.train.AdamOptimizer(0.01).apply_gradients(zip(sums, tf.trainable_variables()))
    return lambda session, feeds: (session.run(add, feeds), session.run(update))


@scenario
def imported(x, training, variant):
    with tf.Graph().as_default():
        given = tf.placeholder(tf.float32, [None, 4, 6], "given")
        hidden = tf.nn.dropout(tf.map_fn(tf.tanh, dense(given, "a")), rate=0.2)
        loss = loss_of(hidden * off(variant, "import"))
        tf.train.AdamOptimizer(0.01).minimize(loss, name="train")
        meta_graph = tf.train.export_meta_graph()
    tf.train.import_meta_graph(meta_graph, input_map={"given": x})  # import
    return "train"


@scenario
def races(x, training, variant):
    """Two train ops, a clip and a counter, in one call and in no order."""
    step = tf.train.get_or_create_global_step()
    fake = tf.nn.leaky_relu(dense(x, "g"), off(variant, "race", 0.2))  # race
    with tf.variable_scope("d", reuse=tf.AUTO_REUSE):
        norm = tf.layers.BatchNormalization(momentum=0.5)
        real, fake = (norm(tf.matmul(it[:, 0], weight("w", 6, 6)), True) for it in (x, fake))
    generator, *critic = tf.trainable_variables()
    optimizer = tf.train.GradientDescentOptimizer(tf.train.exponential_decay(0.5, step, 1, 0.5))
    return [
        step.assign_add(1),
        optimizer.minimize(loss_of(real) - loss_of(fake), var_list=critic),
        optimizer.minimize(loss_of(fake * x[:, 1]), var_list=[generator]),
        [it.assign(tf.clip_by_value(it, -0.5, 0.5)) for it in critic],
        tf.get_collection(tf.GraphKeys.UPDATE_OPS),
    ]


@scenario
def columns(x, training, variant):
    words = {"word": np.array([["a", "b"], ["c", ""]] * 8), "age": np.random.rand(16) * 9}
    batches = tf.data.Dataset.from_tensor_slices(words).repeat().batch(16)
    features, column = tf.data.make_one_shot_iterator(batches).get_next(), tf.feature_column
    word = column.categorical_column_with_vocabulary_list("word", ["a", "b", "c"])
    age = column.bucketized_column(column.numeric_column("age"), [3, 6])
    with tf.variable_scope("parts", partitioner=tf.fixed_size_partitioner(2)):
        deep = column.input_layer(features, [column.embedding_column(word, 4), age])
        wide = column.linear_model(features, [column.crossed_column([word, age], 7)])
        result = dense(deep, "a") * off(variant, "deep") + wide  # deep
    return tf.train.AdagradOptimizer(0.1).minimize(loss_of(result))


@scenario
def port(x, training, variant):
    x, keep_prob = dense(x, "a"), 0.5 if variant == "keep" else 0.8
    optimizer = tf.train.AdamOptimizer(0.01)
    if variant:
        from npu_bridge.estimator import npu_ops
        from npu_bridge.estimator.npu.npu_loss_scale_optimizer import NPULossScaleOptimizer
        from tensorflow.contrib.mixed_precision import ExponentialUpdateLossScaleManager

        x = npu_ops.dropout(x, keep_prob)  # keep
        optimizer = NPULossScaleOptimizer(optimizer, ExponentialUpdateLossScaleManager(2**10, 100))
    else:
        x = tf.nn.dropout(x, keep_prob)
    return optimizer.minimize(loss_of(dense(x, "b")))


def keras(variant):
    tf.disable_control_flow_v2()
    layers, rate = tf.keras.layers, 0.5 if variant == "dropout" else 0.2
    with tf.Graph().as_default():
        inputs = layers.Input([4], dtype="int32")
        x = layers.Embedding(9, 6, mask_zero=True)(inputs)
        x = layers.LSTM(5, return_sequences=True, dropout=0.1)(x)
        x = layers.BatchNormalization(epsilon=0.01 if variant == "norm" else 0.001)(x)  # norm
        x = layers.Dropout(rate)(x)  # dropout
        model = tf.keras.Model(inputs, layers.GRU(3)(x))
        model.compile("adam", "mse")
        model.fit(np.random.randint(0, 9, (48, 4)), np.random.randn(48, 3), 16, verbose=0)


replaying.main(globals())
