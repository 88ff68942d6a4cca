"""What portable mode does to MindSpore, piece by piece. Prints the findings as JSON.

The arguments are the mode and the script's seed, neither of which should matter.
"""

import hashlib
import json
import os
import struct
import sys
from contextlib import suppress

import mindspore as ms
import numpy as np
import porter_runtime
from mindspore import Tensor, mint, nn, ops
from mindspore import dataset as ds
from mindspore.common import initializer as init
from mindspore.dataset import vision

MODE, SEED = sys.argv[1], int(sys.argv[2])
ms.set_seed(SEED)
ms.set_context(mode=ms.GRAPH_MODE if MODE == "graph" else ms.PYNATIVE_MODE)
porter_runtime.start()
SHAPE = (200, 100)


def described(tensor):
    values = tensor.asnumpy() if isinstance(tensor, Tensor) else np.asarray(tensor)
    figures = {name: float(getattr(values, name)()) for name in ("mean", "std", "min", "max")}
    return {**figures, "bits": hashlib.sha256(values.tobytes()).hexdigest()}


def weights():
    if MODE == "graph":  # Neither an unrelated layer nor an unrelated draw moves the others.
        nn.Dense(7, 5), ops.randn(3), np.random.rand()
    initializers = {
        "normal": init.Normal(0.5, 2.0),
        "uniform": init.Uniform(0.3),
        "he_uniform": "he_uniform",
        "xavier_normal": "xavier_normal",
        "truncated": init.TruncatedNormal(1.0, 0.0, -0.5, 0.5),
        "far_tail": init.TruncatedNormal(0.1, 5.0),
        "orthogonal": init.Orthogonal(),
        "sparse": init.Sparse(0.75, 1.0),
    }
    found = {name: ms.Parameter(init.initializer(i, SHAPE)) for name, i in initializers.items()}
    found.update(
        randn=ms.Parameter(ops.randn(*SHAPE)),
        rand=ms.Parameter(ops.rand(SHAPE)),
        scaled=ms.Parameter(ops.normal(SHAPE, 1.0, 3.0)),
        randint=ops.randint(0, 10, SHAPE),
        randperm=ops.randperm(100),
        shuffled=ops.shuffle(ops.arange(100)),
        mint_randn=ms.Parameter(mint.randn(*SHAPE)),
        mint_rand=mint.rand_like(ops.zeros(SHAPE)),
        mint_normal=mint.normal(1.0, 3.0, SHAPE),
        mint_randint=mint.randint(0, 10, SHAPE),
        mint_randperm=mint.randperm(100),
        normal_in_place=ops.zeros(SHAPE).normal_(2.0, 0.5),
        uniform_in_place=ops.zeros(SHAPE).uniform_(-0.3, 0.3),
        lstm=nn.LSTM(100, 25).trainable_params()[0],
        gru_cell=nn.GRUCell(100, 25).weight_ih,
        dense=nn.Dense(100, 200).weight,
        twin=nn.Dense(100, 200).weight,
    )
    return {name: described(tensor) for name, tensor in found.items()}


def script_stream():
    np.random.seed(5)
    nn.Dense(3, 3), nn.LSTM(3, 3), rows(ds.NumpySlicesDataset([1, 2, 3]))
    return np.random.rand() == np.random.RandomState(5).rand()


def checkpoint():
    saved, restored = nn.Dense(3, 3, weight_init="ones"), nn.Dense(3, 3)
    ms.save_checkpoint(saved, "dense.ckpt")
    ms.load_checkpoint("dense.ckpt", restored)
    return restored.weight.asnumpy().tolist()


class Dropouts(nn.Cell):
    def __init__(self):
        super().__init__()
        cells = [nn.Dropout(p=0.5), nn.Dropout(0.3), nn.Dropout2d(0.5), mint.nn.Dropout(0.5)]
        self.chain = nn.SequentialCell([*cells, mint.nn.Dropout2d(0.5)])
        self.volume, self.primitive = nn.Dropout3d(0.5), ops.Dropout()

    def construct(self, x):
        return (
            self.chain(x),
            self.volume(x[None])[0],
            self.primitive(x)[0],
            ops.dropout(x, 0.5),
            ops.dropout1d(x[0], 0.5)[None],
            ops.dropout2d(x, 0.5),
            mint.nn.functional.dropout(x, 0.5),
        )


def dropout():
    x = Tensor(np.arange(1, 65, dtype="float32").reshape(1, 16, 2, 2))
    unchanged = [np.array_equal(y.asnumpy(), x.asnumpy()) for y in Dropouts().set_train()(x)]
    for cell in (nn.GRU(2, 4, 2, dropout=0.5), nn.TransformerEncoderLayer(2, 1, 4, 0.5)):
        runs = [cell.set_train(mode)(x[0, :3])[0].asnumpy() for mode in (True, False)]
        unchanged.append(np.allclose(*runs, atol=1e-6))
    return unchanged


def rows(data, epochs=1, column=0):
    iterator = data.create_tuple_iterator(num_epochs=epochs, output_numpy=True)
    return [row[column].tolist() for _ in range(epochs) for row in iterator]


def orders():
    os.makedirs("mnist")
    with open("mnist/train-images-idx3-ubyte", "wb") as file:
        file.write(struct.pack(">4i", 2051, 40, 28, 28) + bytes(40 * 28 * 28))
    with open("mnist/train-labels-idx1-ubyte", "wb") as file:
        file.write(struct.pack(">2i", 2049, 40) + bytes(range(40)))
    numbers = list(range(40))
    plain = ds.NumpySlicesDataset(numbers, shuffle=False)
    shards = [ds.NumpySlicesDataset(numbers, num_shards=2, shard_id=i) for i in (0, 1)]
    return {
        "unshuffled": rows(plain),
        "epochs": rows(ds.NumpySlicesDataset(numbers), epochs=2),
        "some": rows(ds.NumpySlicesDataset(numbers, num_samples=10)),
        "generator": rows(ds.GeneratorDataset(numbers, "n", num_parallel_workers=1 + SEED % 2)),
        "mnist": rows(ds.MnistDataset("mnist", "train"), column=1),
        "buffer": rows(ds.NumpySlicesDataset(numbers, shuffle=False).shuffle(40)),
        "split": [n for part in plain.split([30, 10]) for n in rows(part)],
        "shards": [n for shard in shards for n in rows(shard)],
    }


def augmentation():
    images = np.random.RandomState(0).randint(1, 255, (12, 8, 8, 3), "uint8")
    pipelines = {
        "none": [lambda image: image],
        "native": [vision.RandomCrop(8, 2), vision.RandomHorizontalFlip()],
        "python": [vision.ToPIL(), vision.RandomHorizontalFlip(), vision.ToNumpy()],
        "erasing": [vision.HWC2CHW(), vision.RandomErasing(1.0), lambda x: x.transpose(1, 2, 0)],
    }
    found = {}
    for name, operations in pipelines.items():
        data = ds.NumpySlicesDataset(images, ["image"], shuffle=False)
        data = data.map(operations, num_parallel_workers=1 + SEED % 2)
        found[name] = described(rows(data))["bits"]
    return found


class Noisy(nn.Cell):
    def __init__(self):
        super().__init__()
        self.dense, self.activation = nn.Dense(3, 3), nn.RReLU()
        self.dropout = nn.Dropout(p=0.5)

    def construct(self, x):
        x = self.dropout(self.dense(x))
        x = x + ops.randn(2, 3)  # live: StandardNormal
        x = self.activation(x)  # live: UniformReal
        return x.sum()


def live():
    net = Noisy().set_train()
    step = nn.TrainOneStepCell(net, nn.SGD(net.trainable_params()))
    porter_runtime.add_dump_hook(step)
    step(ops.randn(2, 3))
    ops.multinomial(ops.ones(3), 1)  # live: Multinomial
    ops.operations.nn_ops.FlashAttentionScore(2)
    ops.operations.nn_ops.FlashAttentionScore(2, 0.9)  # live: FlashAttentionScore
    with suppress(RuntimeError):  # It has no kernel for a CPU.
        ops.ones(3).bernoulli_(0.5)  # live: InplaceBernoulli


scenarios = (weights, script_stream, checkpoint, dropout, orders, augmentation, live)
print("\n" + json.dumps({scenario.__name__: scenario() for scenario in scenarios}))
