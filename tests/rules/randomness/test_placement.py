"""Where seeds are inserted, and with what value."""

import re

import pytest

from tests.support.linting import assert_fixes, findings, fixed

MODEL = 'tf.keras.Sequential([tf.keras.layers.Dense(1, kernel_initializer="ones")])'
PATCHES = {
    "only what is missing, with the user's own value": """
        +import random
        +
         import numpy as np
         import tensorflow as tf

         def main(args):
             np.random.seed(args.seed)
             tf.random.set_seed(args.seed)
        +    random.seed(args.seed)
             tf.keras.Sequential([tf.keras.layers.Dense(1)]).fit(x)

         main(parse())
        """,
    "zero is a seed": """
         import numpy as np
         import tensorflow as tf
        +
        +np.random.seed(0)
        +
         np.random.shuffle(x)
         tf.set_random_seed(0)
         tf.keras.Sequential([tf.keras.layers.Dense(1)]).fit(x)
        """,
    "a flag is read where it has been parsed": """
         import numpy as np
         import tensorflow as tf
         from absl import app, flags

         flags.DEFINE_integer("seed", 3, "")
         FLAGS = flags.FLAGS

         def main(_):
        +    np.random.seed(FLAGS.seed)
             np.random.shuffle(x)
             MODEL.fit(x, shuffle=False)

         app.run(main)
        """,
    "a late seed is not replayed": """
         import numpy as np
         import tensorflow as tf

        +np.random.seed(1234)
        +
         first = np.random.randn(3)
         np.random.seed(7)
         second = np.random.randn(3)
         MODEL.fit(x, shuffle=False)
        """,
    "after a mode switch": """
         import tensorflow as tf

         tf.enable_eager_execution()

        +tf.compat.v1.set_random_seed(1234)
        +
         MODEL.fit(tf.random.normal([1]), shuffle=False)
        """,
    "never before a switch that only some runs make": """
         import tensorflow as tf

         def main():
             if eager:
                 tf.enable_eager_execution()
        +    tf.compat.v1.set_random_seed(1234)
             MODEL.fit(tf.random.normal([1]), shuffle=False)

         main()
        """,
    "the framework's import is not moved up": """
         import os

         def main():
             os.environ["CUDA_VISIBLE_DEVICES"] = pick()
             import tensorflow as tf
        +
        +    tf.compat.v1.set_random_seed(1234)
        +
             MODEL.fit(tf.random.normal([1]), shuffle=False)

         main()
        """,
    "nor to stand beside the user's own seed": """
         import os
         import numpy as np
         np.random.seed(7)
         os.environ["TF_USE_LEGACY_KERAS"] = "1"
         import tensorflow as tf
        +
        +tf.compat.v1.set_random_seed(7)
        +
         MODEL.fit(tf.random.normal([1]), shuffle=False)
        """,
    "nor for a draw that comes before it": """
         import os
         import numpy as np
        +
        +np.random.seed(1234)
        +
         x = np.random.rand(3)
         os.environ["TF_USE_LEGACY_KERAS"] = "1"
         import tensorflow as tf
        +
        +tf.compat.v1.set_random_seed(1234)
        +
         MODEL.fit(tf.random.normal([1]), shuffle=False)
        """,
    "nor is MindSpore's, though its seed would do for NumPy": """
         import os
         import numpy as np
        +
        +np.random.seed(1234)
        +
         x = np.random.rand(3)
         os.environ["GLOG_v"] = "3"
         import mindspore as ms
        +
        +ms.set_seed(1234)
        +
         ms.Model(ms.nn.Dense(3, 1), loss, optimizer).train(1, data)
        """,
    "each graph has a seed of its own": """
         import tensorflow.compat.v1 as tf

         with tf.Graph().as_default():
        +    tf.set_random_seed(1234)
             teacher = tf.get_variable("w", [2])
         with tf.Graph().as_default():
        +    tf.set_random_seed(1235)
             tf.Session().run(tf.train.AdamOptimizer().minimize(tf.get_variable("w", [2])))
        """,
    "graphs made in a loop do not repeat one another": """
        +import random
        +
         import tensorflow.compat.v1 as tf

        +random.seed(1234)
        +
         for member in range(5):
             tf.reset_default_graph()
        +    tf.set_random_seed(random.randrange(2**31))
             tf.Session().run(tf.train.AdamOptimizer().minimize(tf.get_variable("w", [2])))
        """,
    "nor do generators made per sample": """
         import numpy as np
         import tensorflow as tf

        +np.random.seed(1234)
        +
        -rows = [np.random.default_rng().normal() for _ in range(9)]
        +rows = [np.random.default_rng(np.random.randint(2**31)).normal() for _ in range(9)]
         MODEL.fit(rows, shuffle=False)
        """,
    "a seed that may be None gets a fallback": """
         import argparse
         import numpy as np
         import tensorflow as tf

         parser = argparse.ArgumentParser()
         parser.add_argument("--seed", type=int)
         args = parser.parse_args()
        -np.random.seed(args.seed)
        +np.random.seed(1234 if args.seed is None else args.seed)
         MODEL.fit(np.random.rand(3), shuffle=False)
        """,
    "Horovod's ranks keep their own shuffles": """
         import horovod.tensorflow.keras as hvd
         import numpy as np
         import tensorflow as tf

         hvd.init()
        +np.random.seed(1234 + hvd.rank())
         MODEL.fit(np.random.permutation(x), shuffle=False)
        """,
    "and Ascend's": """
         import os
         import numpy as np
         import tensorflow as tf

        +np.random.seed(1234 + int(os.getenv("RANK_ID", "0")))
        +
         rank = int(os.environ["RANK_ID"])
         MODEL.fit(np.random.permutation(x), shuffle=False)
        """,
    "one call seeds a MindSpore program": """
        +import mindspore as ms
         import numpy as np
         from mindspore import Model, nn

        +ms.set_seed(1234)
        +
         np.random.shuffle(x)
         Model(nn.Dense(2, 2)).train(1, data)
        """,
}
ESTIMATOR = """
 import tensorflow.compat.v1 as tf
 from npu_bridge.npu_init import NPUEstimator, NPURunConfig, npu_run_config_init

 def model_fn(features, labels, mode):
     return tf.layers.dense(features, 1)

%s
 estimator.train(input_fn)
"""
NEW = "tf.estimator.RunConfig(tf_random_seed=1234)"


@pytest.mark.parametrize("name", PATCHES)
def test_seeds_go_where_they_take_effect(tmp_path, name):
    assert assert_fixes(tmp_path, PATCHES[name].replace("MODEL", MODEL), select=["RND"]) == []


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("tf.estimator.Estimator(model_fn)", f"tf.estimator.Estimator(model_fn, config={NEW})"),
        (
            "tf.estimator.add_metrics(tf.estimator.Estimator(model_fn), auc)",
            f"tf.estimator.add_metrics(tf.estimator.Estimator(model_fn, config={NEW}), auc)",
        ),
        (
            "tf.estimator.Estimator(model_fn, d, None)",
            f"tf.estimator.Estimator(model_fn, d, {NEW})",
        ),
        (
            "NPUEstimator(model_fn, config=NPURunConfig(model_dir=d))",
            "NPUEstimator(model_fn, config=NPURunConfig(model_dir=d, tf_random_seed=1234))",
        ),
        (
            "tf.estimator.Estimator(model_fn, config=npu_run_config_init())",
            f"tf.estimator.Estimator(model_fn, config=npu_run_config_init(run_config={NEW}))",
        ),
        (
            "tf.estimator.Estimator(model_fn, d, tf.estimator.RunConfig().replace(model_dir=d))",
            f"tf.estimator.Estimator(model_fn, d, {NEW}.replace(model_dir=d))",
        ),
    ],
)
def test_an_estimator_is_seeded_through_its_config(tmp_path, before, after):
    patch = ESTIMATOR % f"-estimator = {before}\n+estimator = {after}"
    assert assert_fixes(tmp_path, patch, select=["RND"]) == []


def test_a_seed_for_a_config_out_of_sight_is_unsafe(tmp_path):
    line = " estimator = tf.estimator.Estimator(model_fn, config=vendor.config())"
    assert {f.fix for f in findings(tmp_path, ESTIMATOR % line, select=["RND"])} == {"unsafe"}


def test_the_estimator_of_each_worker_gets_its_own_seed(tmp_path):
    lines = (
        " strategy = tf.distribute.MultiWorkerMirroredStrategy()\n"
        " estimator = tf.estimator.Estimator(lambda features: tf.random.shuffle(features))"
    )
    after = fixed(tmp_path, ESTIMATOR % lines, select=["RND"])
    assert re.search(r"tf_random_seed=1234 \+ .*TF_CONFIG", after)


def test_a_clock_seed_is_replaced_where_it_is_made(tmp_path):
    patch = """
         import time
         import keras
        -seed = int(time.time())
        +seed = 1234
         print("seed", seed)
         keras.utils.set_random_seed(seed)
         keras.Sequential([keras.layers.Dense(1)]).fit(x)
        """
    assert assert_fixes(tmp_path, patch, select=["RND"], unsafe_fixes=True) == []
