"""Random batches. Id 0 is padding."""

import numpy as np

CLASSES, WORDS, LENGTH = 10, 50, 12


def images(rng, size):
    return rng.normal(size=(size, 12, 12, 3)).astype("f4")


def labels(rng, *shape):
    return rng.integers(CLASSES, size=shape).astype("i4")


def sentences(rng, size):
    lengths = rng.integers(LENGTH // 2, LENGTH + 1, size=(size, 1))
    return (rng.integers(1, WORDS, (size, LENGTH)) * (np.arange(LENGTH) < lengths)).astype("i4")
