"""RND027 must leave alone what an author made equal on purpose."""

import pytest

from tests.support.linting import findings, fixed

KERAS = """\
import os
import random
import numpy as np
import tensorflow as tf
import horovod.tensorflow.keras as hvd
hvd.init()
%s
model = tf.keras.Sequential([tf.keras.layers.Dense(2), tf.keras.layers.Dropout(0.5)])
model.compile(hvd.DistributedOptimizer(tf.keras.optimizers.SGD()), "mse")
model.fit(data.shuffle(100), callbacks=[%s])
"""
BROADCAST = "hvd.callbacks.BroadcastGlobalVariablesCallback(0)"
MINDSPORE = """\
import mindspore as ms
from mindspore import dataset as ds, nn
from mindspore.communication import init
%s
def read(size=1, rank=0):
    if size == 1:
        return ds.MnistDataset("mnist")
    return ds.MnistDataset("mnist", %s)
init()
ms.set_auto_parallel_context(parallel_mode="data_parallel"%s)
data = read().map(ds.vision.RandomHorizontalFlip())
ms.Model(nn.Dense(1, 2)).train(3, data)
"""
SHARDS, WHOLE = "num_shards=size, shard_id=rank", "num_samples=size"
SPLIT = """\
import os
import random
import keras

print(os.getenv("RANK_ID"))
def read(part):
    lines = open("all.txt").readlines()
    random.seed(%d)
    random.shuffle(lines)
    return lines[part::2]

keras.models.load_model("start.keras").fit(read(0), validation_data=read(1), shuffle=False)
"""


def grades(folder, source):
    return {finding.fix for finding in findings(folder, source, select=["RND027"])}


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        (KERAS % ("tf.random.set_seed(1)", ""), set()),
        (KERAS % ("tf.random.set_seed(1)", BROADCAST), {"safe"}),
        (KERAS % ("tf.random.set_seed(1234)", ""), set()),
        (KERAS % ("tf.set_random_seed(1234)", ""), set()),
        (KERAS % ("tf.compat.v1.set_random_seed(1234)", ""), {"unsafe"}),
        (MINDSPORE % ("ms.set_seed(1)", WHOLE, ""), set()),
        (MINDSPORE % ("ms.set_seed(1)", WHOLE, ", parameter_broadcast=True"), {"safe"}),
        (MINDSPORE % ("ms.set_seed(1)", SHARDS, ", parameter_broadcast=True"), set()),
        (MINDSPORE % ("ms.set_seed(1234)", SHARDS, ""), {"unsafe"}),
    ],
)
def test_ranks_keep_a_seed_that_gives_them_equal_weights_or_shards(tmp_path, source, expected):
    assert grades(tmp_path, source) == expected


@pytest.mark.parametrize(
    "seed", ["from mindspore import set_seed\nset_seed(1234)", "ms.common.set_seed(1234)"]
)
def test_a_seed_that_fix_spells_in_another_way_is_the_authors(tmp_path, seed):
    assert grades(tmp_path, MINDSPORE % (seed, SHARDS, ", parameter_broadcast=True")) == set()


@pytest.mark.parametrize(
    ("part", "options", "expected"),
    [
        (WHOLE, "", {None}),
        (SHARDS, ", parameter_broadcast=True", {None}),
        (WHOLE, ", parameter_broadcast=True", {"safe", "unsafe"}),
    ],
)
def test_no_fix_takes_away_an_authors_seed_that_ranks_agree_by(tmp_path, part, options, expected):
    flip = "flip = ds.vision.RandomHorizontalFlip()\nflip(image)\nflip(other)\n"
    assert grades(tmp_path, MINDSPORE % ("ms.set_seed(1)", part, options) + flip) == expected


def test_the_cure_for_an_authors_shards_stays_in_ordinary_runs(tmp_path):
    script = MINDSPORE % ("import numpy as np\nms.set_seed(1)", SHARDS, "")
    loop = "for epoch in range(3):\n    model.train(1, data)\n    np.random.rand()\n"
    script = script.replace("ms.Model(", "model = ms.Model(").replace(".train(3, data)", "")
    script += 2 * loop
    after = fixed(tmp_path, script, select=["RND027"], unsafe_fixes=True)
    assert "ds.config.get_seed()" in after
    assert "PORTER_DUMP_DIR" not in after


def test_a_helper_that_reads_the_rank_does_not_make_ranks(tmp_path):
    script = MINDSPORE % ("import adapter\nms.set_seed(1)", WHOLE, ", parameter_broadcast=True")
    helper = "import os\ndef get_rank_id():\n    return os.getenv('RANK_ID')\n"
    files = {"train.py": script.replace("init()", ""), "adapter.py": helper}
    assert grades(tmp_path, files) == set()


def test_shards_that_the_defaults_do_not_reach_get_no_seed_per_rank(tmp_path):
    after = fixed(tmp_path, MINDSPORE % ("", SHARDS, ""), select=["RND"])
    assert "ms.set_seed(1234)" in after


@pytest.mark.parametrize("seed", [0, 1234])
def test_a_seed_that_splits_the_data_is_kept_even_if_it_is_porters_number(tmp_path, seed):
    assert grades(tmp_path, SPLIT % seed) == set()


EPOCHS = """\
import os
import numpy as np
import keras
from sklearn.utils import shuffle

print(os.getenv("%s"))
model = keras.models.load_model("start.keras")
x, y = np.load("x.npy"), np.load("y.npy")
for epoch in range(9):
    %s
    model.train_on_batch(%s)
"""
IN_PLACE = "np.random.seed(5); np.random.shuffle({}); np.random.seed(5); np.random.shuffle({})"


@pytest.mark.parametrize(
    "shuffles",
    [
        "a, b = x.copy(), y.copy(); " + IN_PLACE.format("a", "b"),
        "a = shuffle(x, random_state=5); b = shuffle(y, random_state=5)",
    ],
)
def test_seeds_that_keep_samples_with_their_labels_change_together(tmp_path, shuffles):
    after = fixed(tmp_path, EPOCHS % ("HOME", shuffles, "a"), select=["RND027"])
    assert after.count("5 + epoch") == 2


@pytest.mark.parametrize("variable", ["HOME", "RANK_ID"])
def test_a_shuffle_that_goes_on_from_its_last_order_is_no_fault(tmp_path, variable):
    assert grades(tmp_path, EPOCHS % (variable, IN_PLACE.format("x", "y"), "x, y")) == set()
