from porter.rules.randomness._rule import UnseededRule

_EXAMPLE = """
import keras
%s
model = keras.models.load_model("start.keras")
model.fit(x, y, epochs=2)
"""


class UnseededShuffle(UnseededRule):
    """The order of the data is drawn from a generator that no seed has reached.

    Many shuffles are not written out: Keras's `fit` shuffles arrays unless it is told not to.
    """

    code = "RND001"
    name = "unseeded-shuffle"
    kind = "shuffle"
    why = "Each run trains on other batches, so no NPU tensor can be compared with its reference."
    source = "Huawei's guide to preparing .npy dumps; observed on TensorFlow 1.15, 2.15 and 2.22."
    bad = (
        _EXAMPLE % "",
        """
        import numpy as np
        import tensorflow as tf

        def train(model):
            np.random.shuffle(rows)
            np.random.seed(7)
            model.fit(rows, epochs=2, shuffle=False)

        train(tf.keras.models.load_model("start.keras"))
        """,
    )
    good = (_EXAMPLE % "\nkeras.utils.set_random_seed(7)",)
