"""MindSpore scripts in which a plain seed would make epochs or views draw alike."""

from textwrap import dedent

from tests.support.variety import Scenario

HEAD = """\
import numpy as np
import mindspore as ms
from mindspore import nn
from mindspore.dataset import GeneratorDataset, NumpySlicesDataset, vision
# SEEDS
rows = np.arange(24, dtype="float32")[:, None]
images = np.arange(256, dtype="uint8").reshape(1, 16, 16, 1).repeat(24, 0)
net = nn.Dense(1, 1)
optimizer = nn.SGD(net.trainable_params(), 1e-4)
def loss(x):
    return net(x.astype(ms.float32).reshape(-1, 1)).mean()
gradients = ms.grad(loss, None, optimizer.parameters)
def train(x):
    optimizer(gradients(x))
    print("DRAW", x.asnumpy().ravel().tolist())
"""


def scenario(body, **options):
    return Scenario(HEAD + dedent(body), "ms", **options)


SCENARIOS = {
    "a dict iterator in a function": scenario(
        """
        def one_epoch(data):
            for batch in data.create_dict_iterator():
                train(batch["x"])
        data = NumpySlicesDataset({"x": images}, shuffle=False).map(vision.RandomCrop(1), "x")
        data = data.batch(24)
        one_epoch(data)
        one_epoch(data)
        """
    ),
    "a loop over the dataset itself": scenario(
        """
        data = NumpySlicesDataset({"x": rows}).batch(24)
        for epoch in range(2):
            for number, (x,) in enumerate(data):
                train(x)
        """
    ),
    "Model.train in a loop": scenario(
        """
        class Loss(nn.Cell):
            def construct(self, result, y):
                print("DRAW", y.asnumpy().ravel().tolist())
                return result.mean()
        model = ms.Model(net, Loss(), optimizer)
        data = NumpySlicesDataset({"x": rows, "y": rows}).batch(24)
        for epoch in range(2):
            model.train(1, data)
        """
    ),
    "two views of an image": scenario(
        """
        data = NumpySlicesDataset({"a": images, "b": images}, shuffle=False)
        data = data.map(vision.RandomCrop(1), "a").map(vision.RandomCrop(1), "b")
        for a, b in data.batch(24):
            train(a), train(b)
        """,
        has_cure=False,
    ),
    "a transform that Python calls": scenario(
        """
        crop = vision.RandomCrop(1)
        for epoch in range(2):
            train(ms.Tensor(np.stack([crop(image) for image in images])))
        """,
        has_cure=False,
    ),
}
