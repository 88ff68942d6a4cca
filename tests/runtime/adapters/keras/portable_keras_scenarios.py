"""Trainings in portable mode: `python THIS OUT FLAVOUR NAME...` records each into OUT/NAME.

They share a process, and run on Python 3.7 too.
"""

import json
import os
import random
import sys
import traceback

import numpy as np
import tensorflow as tf

OUT, FLAVOUR, *NAMES = sys.argv[1:]
os.environ.update(PORTER_DUMP_DIR=os.path.join(OUT, "start"), PORTER_STEPS="0,1,9")

import porter_runtime  # noqa: E402
from porter_runtime import recording  # noqa: E402
from porter_runtime.portable import host_random  # noqa: E402

porter_runtime.start()
if FLAVOUR == "standalone":
    import keras
else:
    keras = tf.keras
layers, initializers = keras.layers, keras.initializers
KERAS_3 = hasattr(keras, "ops")

DATA = np.random.RandomState(0)
X = DATA.normal(size=(30, 6)).astype("float32")
Y = DATA.normal(size=(30, 2)).astype("float32")
IMAGES = DATA.uniform(size=(30, 8, 8, 1)).astype("float32")
WORDS = DATA.randint(1, 20, size=(30, 5))


def train(model, x=X, y=Y, optimizer=None, epochs=3, **options):
    model.compile(optimizer=optimizer or keras.optimizers.SGD(0.05), loss="mse")
    porter_runtime.add_dump_callback(model)
    if y is not None:
        options.update(y=y, batch_size=8)
    model.fit(x, epochs=epochs, verbose=0, **options)
    return model


def stack(shape, *parts):
    value = inputs = keras.Input(shape)
    for part in parts:
        value = part(value)
    return keras.Model(inputs, layers.Dense(2)(value))


def noise():
    class Always(layers.Dropout):
        def call(self, inputs):
            return super().call(inputs, training=True)

    dropout = keras.random.dropout if KERAS_3 else keras.backend.dropout
    parts = [layers.GaussianNoise(1.0), layers.GaussianDropout(0.5), layers.AlphaDropout(0.5)]
    parts += [Always(0.5), layers.Lambda(lambda x: dropout(x, 0.5), output_shape=(6,))]
    model = train(stack((6,), *parts, layers.Dropout(0.5)), validation_split=0.1)
    return model.layers[-2].get_config()["rate"]


def distributions():
    class Shifted(initializers.Initializer):
        def __call__(self, shape, dtype=None):
            return 3 + tf.random.normal(shape, stddev=0.5)

    kinds = {
        "glorot_uniform": "glorot_uniform",
        "twin": "glorot_uniform",
        "glorot_normal": "glorot_normal",
        "he_normal": "he_normal",
        "he_uniform": "he_uniform",
        "lecun_normal": "lecun_normal",
        "fan_out": initializers.VarianceScaling(3.0, "fan_out", "uniform"),
        "uniform": initializers.RandomUniform(1.0, 2.0, seed=1),
        "normal": initializers.RandomNormal(1.0, 2.0),
        "truncated": initializers.TruncatedNormal(1.0, 2.0),
        "orthogonal": initializers.Orthogonal(2.0),
        "constant": initializers.Constant(0.5),
        "custom": Shifted(),
        "delegating": lambda shape, dtype=None: 2 * initializers.he_uniform()(shape, dtype=dtype),
        "numpy": lambda shape, dtype=None: np.random.normal(size=shape).astype("float32"),
    }
    inputs = keras.Input((50,))
    parts = [layers.Dense(100, kernel_initializer=kind, name=name) for name, kind in kinds.items()]
    outputs = layers.Dense(2)(layers.Add()([part(inputs) for part in parts]))
    train(keras.Model(inputs, outputs), np.zeros((30, 50), "float32"), Y, keras.optimizers.SGD(0.0))


def convolution():
    parts = [layers.Conv2D(4, 3, use_bias=False), layers.BatchNormalization(), layers.ReLU()]
    parts += [layers.SpatialDropout2D(0.5), layers.MaxPooling2D(), layers.Flatten()]
    train(stack((8, 8, 1), *parts), IMAGES)


def recurrent():
    options = {"dropout": 0.3, "recurrent_dropout": 0.3, "return_sequences": True}
    gated = dict(options, recurrent_activation="sigmoid")
    parts = [layers.Embedding(20, 4), layers.Bidirectional(layers.LSTM(3, **gated))]
    parts += [layers.GRU(3, reset_after=True, **gated), layers.SimpleRNN(3, **options)]
    train(stack((5,), *parts, layers.Flatten()), WORDS)


def subclassed():
    class Scale(layers.Layer):
        def build(self, shape):
            self.scale = self.add_weight(name="scale", shape=(6,), initializer="uniform")
            self.shift = self.add_weight(name="shift", shape=(6,), initializer=from_script)

        def call(self, inputs):
            return inputs * self.scale + self.shift

    class Net(keras.Model):
        def __init__(self):
            super().__init__()
            self.scale, self.drop = Scale(), layers.Dropout(0.5)
            self.first, self.second = layers.Dense(6, activation="tanh"), layers.Dense(6)
            self.last = layers.Dense(2)

        def call(self, inputs, training=None):
            hidden = self.drop(self.first(self.scale(inputs)), training=training)
            return self.last(self.second(hidden))

    def from_script(shape, dtype=None):
        return np.random.uniform(size=shape).astype("float32")

    train(Net(), optimizer="adam")


def restored():
    saved, model = stack((6,)), stack((6,))
    saved.set_weights([np.full((6, 2), 0.25), np.ones(2)])
    saved.save_weights("saved.weights.h5")
    model.load_weights("saved.weights.h5")
    train(model)


class Batches(keras.utils.Sequence):
    def __init__(self):
        super().__init__()
        self.rows = np.arange(len(X))

    def __len__(self):
        return 4

    def __getitem__(self, index):
        rows = self.rows[8 * index : 8 * index + 8]
        return X[rows] + np.float32(np.random.rand() + random.random()), Y[rows]

    def on_epoch_end(self):
        np.random.shuffle(self.rows)


def sequence():
    model = train(stack((6,)), Batches(), None, validation_data=Batches())
    model.evaluate(Batches(), verbose=0)


def generator():
    def batches():
        while True:
            rows = np.random.choice(len(X), 8)
            yield X[rows], Y[rows]

    steps = {"steps_per_epoch": 4, "validation_steps": 2}
    model = train(stack((6,)), batches(), None, validation_data=batches(), **steps)
    model.predict(batches(), steps=2, verbose=0)


def flow():
    images = keras.preprocessing.image.ImageDataGenerator(rotation_range=30, horizontal_flip=True)
    train(stack((8, 8, 1), layers.Flatten()), images.flow(IMAGES, Y, batch_size=8), None)


def zipped():
    images = keras.preprocessing.image.ImageDataGenerator(zoom_range=0.5)
    pairs = zip(*(images.flow(IMAGES, batch_size=6, seed=7) for _ in range(2)))
    model = keras.Sequential([layers.Conv2D(1, 1, input_shape=(8, 8, 1))])
    # Keras 3 takes only true generators.
    train(model, (pair for pair in pairs) if KERAS_3 else pairs, None, steps_per_epoch=4)


def weighted():
    model = keras.Sequential([layers.Dense(2, activation="softmax", input_shape=(6,))])
    train(model, X, np.eye(2, dtype="float32")[WORDS[:, 0] % 2], class_weight={0: 0.5, 1: 2.0})


def two_fits():
    model = train(stack((6,)), epochs=1, validation_data=(X, Y))
    model.fit(X, Y, batch_size=8, epochs=3, initial_epoch=1, verbose=0)


def unshuffled():
    train(stack((6,)), shuffle=False)


def dataset():
    rows = tf.data.Dataset.from_tensor_slices((X, Y)).shuffle(30).batch(8).repeat()
    train(stack((6,), layers.Dropout(0.5)), rows, None, steps_per_epoch=4)


def windows():
    rows = keras.preprocessing.timeseries_dataset_from_array(X, Y, 3, shuffle=True, batch_size=7)
    train(stack((3, 6), layers.Flatten()), rows, None)


def assorted():
    parts = [layers.DepthwiseConv2D(3), layers.SeparableConv2D(2, 2), layers.PReLU()]
    parts += [layers.Conv2DTranspose(2, 2), layers.Reshape((2, 3, 6, 2))]
    parts += [layers.ConvLSTM2D(2, 1, recurrent_activation="sigmoid", dropout=0.5)]
    parts += [layers.Reshape((6, 6)), layers.TimeDistributed(layers.Dense(3)), layers.Conv1D(2, 2)]
    parts += [layers.RNN([layers.SimpleRNNCell(3), layers.SimpleRNNCell(3)])]
    train(stack((8, 8, 1), *parts), IMAGES)


def operators():
    inputs = keras.Input((6,))
    hidden = layers.LayerNormalization()(inputs + 2 * layers.Dense(6)(inputs))
    train(keras.Model(inputs, layers.Dense(2)(hidden[:, :4])))


def own_variable():
    class Mix(layers.Layer):
        def build(self, shape):
            values = tf.random_normal_initializer(stddev=0.1)((6, 6))
            self.mix = tf.compat.v1.Variable(values, use_resource=True)
            self.scale = self.add_weight(name="scale", shape=(6,), initializer="ones")

        def call(self, inputs):
            return tf.nn.dropout(tf.matmul(inputs, self.mix), rate=0.5) * self.scale

    model = train(stack((6,), Mix()), optimizer=keras.optimizers.SGD(0.0))
    return float(model.predict(X, verbose=0).sum())


def live():
    class Sampling(layers.Layer):
        def call(self, inputs):
            return inputs + tf.random.normal(tf.shape(inputs))  # live

    def mask(inputs):
        draw = keras.random.uniform if KERAS_3 else keras.backend.random_uniform
        return inputs * draw((6,), seed=1)  # live

    train(stack((6,), Sampling(), layers.Dropout(0.5), layers.Lambda(mask, output_shape=(6,))))


def attention():
    inputs = keras.Input((5,))
    words = layers.Embedding(20, 4)(inputs)
    mixed = layers.MultiHeadAttention(2, 3, dropout=0.5)(words, words)
    mixed = layers.Attention(dropout=0.5)([mixed, words])
    train(keras.Model(inputs, layers.Dense(2)(layers.Flatten()(mixed))), WORDS)


def augmentation():
    parts = [layers.RandomFlip(), layers.RandomRotation(0.2), layers.RandomZoom(0.2)]
    parts += [layers.RandomTranslation(0.2, 0.2), layers.RandomContrast(0.5)]
    train(stack((8, 8, 1), *parts, layers.RandomCrop(4, 6), layers.Flatten()), IMAGES)


def short_epochs():
    train(stack((6,)), epochs=6, steps_per_epoch=2)


def digits(order=slice(None)):
    from sklearn.datasets import load_digits

    x, y = load_digits(return_X_y=True)
    x, test = (x / 16).astype("float32"), np.arange(len(y)) % 5 == 0
    rows = np.argsort(y[~test], kind="stable") if order == "sorted" else order
    parts = [layers.Dense(64, activation="relu"), layers.Dropout(0.2)]
    model = keras.Sequential([*parts, layers.Dense(10, activation="softmax")])
    model.compile(keras.optimizers.Adam(0.01), "sparse_categorical_crossentropy")
    porter_runtime.add_dump_callback(model)
    model.fit(x[~test][rows], y[~test][rows], epochs=3, verbose=0)
    return float(np.mean(model.predict(x[test], verbose=0).argmax(1) == y[test]))


def sorted_digits():
    return digits("sorted")


for name in NAMES:
    keras.backend.clear_session()
    host_random._counters.clear()
    os.environ["PORTER_DUMP_DIR"] = os.path.join(OUT, name)
    recording._current = None
    random.seed(1)
    np.random.seed(1)
    try:
        result = {"value": globals()[name]()}
    except Exception:
        result = {"error": traceback.format_exc()}
    result["next_draws"] = [random.random(), np.random.rand()]
    recording.current()._close()
    with open(os.path.join(OUT, name + ".json"), "w") as file:
        json.dump(result, file)
