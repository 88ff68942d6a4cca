from porter.rules.randomness._rule import UnseededRule

_EXAMPLE = """
import numpy as np
import tensorflow as tf
%s
model = tf.keras.models.load_model("start.keras")
model.fit(x + np.random.normal(size=x.shape), y, shuffle=False)
"""


class UnseededSampling(UnseededRule):
    """Random numbers are drawn from a global generator that no seed has reached."""

    code = "RND005"
    name = "unseeded-sampling"
    kind = "sampling"
    why = "Data or weights made from these numbers differ between the NPU run and its reference."
    source = "Observed on TensorFlow 1.15, 2.15 and 2.22."
    bad = (_EXAMPLE % "",)
    good = (_EXAMPLE % "\nnp.random.seed(0)",)
