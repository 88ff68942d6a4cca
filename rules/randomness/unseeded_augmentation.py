from porter.rules.randomness._rule import UnseededRule

_EXAMPLE = """
import tensorflow as tf
from tensorflow.keras.preprocessing.image import ImageDataGenerator

tf.random.set_seed(7)
batches = ImageDataGenerator(%s).flow(images, labels, shuffle=False)
model = tf.keras.models.load_model("start.keras")
model.fit(batches)
"""


class UnseededAugmentation(UnseededRule):
    """Samples are cropped, flipped or distorted by a generator that no seed has reached.

    `tf.image` draws from TensorFlow, but `ImageDataGenerator` from NumPy.
    """

    code = "RND004"
    name = "unseeded-augmentation"
    kind = "augmentation"
    why = "Each run trains on other inputs, even when the samples come in the same order."
    source = "Huawei's guide to preparing .npy dumps; observed on TensorFlow 1.15, 2.15 and 2.22."
    bad = (
        """
        import tensorflow as tf

        data = tf.data.Dataset.from_tensor_slices((images, labels))
        data = data.map(lambda image, label: (tf.image.random_flip_left_right(image), label))
        model = tf.keras.models.load_model("start.keras")
        model.fit(data.batch(32))
        """,
        _EXAMPLE % "rotation_range=20",
    )
    good = (_EXAMPLE % "rescale=1 / 255",)
