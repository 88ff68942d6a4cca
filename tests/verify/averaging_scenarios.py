"""Two processes that average their gradients through a pipe. Rank 1 leaves one of them out."""

import multiprocessing

import numpy as np


def train(rank, pipe):
    import tensorflow as tf

    tf.keras.utils.set_random_seed(0)
    layers = [tf.keras.layers.Dense(8, "tanh", name="hidden"), tf.keras.layers.Dense(1, name="out")]
    model, data = tf.keras.Sequential(layers), np.random.RandomState(rank)
    optimizer = tf.keras.optimizers.Adam()
    for _ in range(12):
        x, y = data.randn(8, 4).astype("float32"), data.randn(8, 1).astype("float32")
        with tf.GradientTape() as tape:
            loss = tf.reduce_mean((model(x) - y) ** 2)
        own = [it.numpy() for it in tape.gradient(loss, model.trainable_variables)]
        pipe.send(own)
        gradients = [(ours + theirs) / 2 for ours, theirs in zip(own, pipe.recv())]
        if rank == 1:
            gradients[2] = own[2]
        optimizer.apply_gradients(zip(gradients, model.trainable_variables))


if __name__ == "__main__":
    ends = enumerate(multiprocessing.Pipe())
    workers = [multiprocessing.Process(target=train, args=it) for it in ends]
    for worker in workers:
        worker.start()
    for worker in workers:
        worker.join()
