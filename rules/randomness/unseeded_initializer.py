from porter.rules.randomness._rule import UnseededRule

_EXAMPLE = """
import tensorflow as tf

%s
model = tf.keras.Sequential([tf.keras.layers.Dense(1)])
model.compile("sgd", "mse")
model.fit(x, y)
"""


class UnseededInitializer(UnseededRule):
    """Initial weights are drawn from a generator that no seed has reached.

    A layer with no initializer argument draws its weights too. Keras takes them from TensorFlow
    and NumPy on TensorFlow 1, and from Python's `random` on later versions, so
    `tf.random.set_seed` alone leaves them random.
    """

    code = "RND002"
    name = "unseeded-initializer"
    kind = "initializer"
    why = "Each run starts from other weights, so every dumped tensor differs from step 0."
    source = "Huawei's guide to preparing .npy dumps; observed on TensorFlow 1.15, 2.15 and 2.22."
    bad = (
        _EXAMPLE % "tf.random.set_seed(7)",
        {
            "train.py": """
                from network import build

                model = build()
                model.compile("sgd", "mse")
                model.fit(x, y, shuffle=False)
                """,
            "network.py": """
                from keras import Sequential, initializers, layers

                def build():
                    return Sequential([layers.Dense(1, kernel_initializer=initializers.HeNormal())])
                """,
        },
    )
    good = (_EXAMPLE % "tf.keras.utils.set_random_seed(7)",)
