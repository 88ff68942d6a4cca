"""The data and the schedule of a long training, and the faults that can be planted in it.

The variables: HALF=1 computes in float16, FAULT is `decay` or `shuffle`, OUTLIER=1 puts in a batch
that float16 cannot hold, and SEED picks the data.
"""

import os

import numpy as np

BATCH, STEPS_PER_EPOCH, EPOCHS = 32, 40, 10
SHAPE, CLASSES = (8, 8, 3), 5
DECAY_STEP, OUTLIER_STEP = 200, 263
STEPS = STEPS_PER_EPOCH * EPOCHS
HALF, FAULT = os.environ.get("HALF") == "1", os.environ.get("FAULT")
DECAY = 1.0 if FAULT == "decay" else 0.1
RATES = {"mlp": 0.03, "cnn": 0.003, "gan": 0.001}


def rate(net, step):
    return RATES[net] * (DECAY if step >= DECAY_STEP else 1.0)


def batches():
    """Images, and one-hot labels that a random teacher gives them. One in five is wrong."""
    random = np.random.RandomState(int(os.environ.get("SEED", "0")))
    count = BATCH * STEPS_PER_EPOCH
    images = random.normal(size=(count, *SHAPE)).astype("float32")
    scores = images[:, :4, :4].reshape(count, -1) @ random.normal(size=(48, CLASSES))
    labels = np.where(
        random.rand(count) < 0.2, random.randint(CLASSES, size=count), scores.argmax(1)
    )
    labels = np.eye(CLASSES, dtype="float32")[labels]
    for epoch in range(EPOCHS):
        order = random.permutation(count)
        if FAULT == "shuffle" and epoch == 1:
            order = np.random.RandomState(99).permutation(count)
        for step, rows in enumerate(order.reshape(-1, BATCH), epoch * STEPS_PER_EPOCH):
            is_outlier = os.environ.get("OUTLIER") == "1" and step == OUTLIER_STEP
            yield images[rows] * np.float32(1e5 if is_outlier else 1), labels[rows]
