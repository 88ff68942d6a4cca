"""Scripts in which a plain seed would make ranks, processes, folds or launches draw alike."""

import json
from textwrap import dedent

from tests.support.variety import NEVER, Scenario

HEAD = """\
import argparse, multiprocessing, os, random, sys, time, uuid
from concurrent.futures import ProcessPoolExecutor
import numpy as np
import tensorflow as tf
# SEEDS
def train(rate=0.1):
    w = tf.Variable(tf.random_normal([4]))
    with tf.Session() as sess:
        sess.run(w.initializer)
        sess.run(tf.train.GradientDescentOptimizer(rate).minimize(tf.reduce_sum(w * w)))
        return sess.run(w)
def show(*values):
    sys.stdout.write("DRAW %s\\n" % " ".join(map(str, values)))
    sys.stdout.flush()
"""
EACH_GENERATOR = "show(train()), show(np.random.rand(3)), show(random.random())\n"
TWICE = ({}, {})


def scenario(*parts, **options):
    return Scenario(HEAD + "".join(map(dedent, parts)), "tf115", **options)


def ranks(variable):
    return {variable: "0"}, {variable: "1"}


SCENARIOS = {
    "ranks by RANK_ID": scenario(
        'print(os.environ["RANK_ID"])\n', EACH_GENERATOR, launches=ranks("RANK_ID")
    ),
    "ranks by TF_CONFIG": scenario(
        'print(os.environ["TF_CONFIG"])\n',
        EACH_GENERATOR,
        launches=[
            {"TF_CONFIG": json.dumps({"task": {"type": kind, "index": 0}})}
            for kind in ("chief", "worker")
        ],
    ),
    "ranks by a flag": scenario(
        """
        parser = argparse.ArgumentParser()
        parser.add_argument("--task_index", type=int, default=0)
        args = parser.parse_args()
        """,
        EACH_GENERATOR,
        launches=[{"ARGUMENTS": f"--task_index {index}"} for index in range(2)],
        earlier=NEVER,
    ),
    "ranks that share out a seeded shuffle": scenario(
        """
        rank = int(os.environ["RANK_ID"])
        shard = tf.data.Dataset.range(20).shuffle(20, seed=3).shard(2, rank).batch(10)
        for sample in tf.Session().run(shard.make_one_shot_iterator().get_next()):
            show(sample)
        show(train())
        """,
        has_cure=False,
        launches=ranks("RANK_ID"),
    ),
    "launches that a flag numbers": scenario(
        """
        parser = argparse.ArgumentParser()
        parser.add_argument("--run", type=int, default=0)
        args = parser.parse_args()
        os.makedirs("member-%d" % args.run, exist_ok=True)
        """,
        EACH_GENERATOR,
        launches=[{"ARGUMENTS": f"--run {index}"} for index in range(2)],
        earlier=("parse_args()", "parse_args()\nnp.random.seed(1)\ntf.set_random_seed(1)"),
    ),
    "a session for each trial": scenario(
        """
        w = tf.Variable(tf.truncated_normal([3]))
        step = tf.train.GradientDescentOptimizer(0.1).minimize(tf.reduce_sum(w * w))
        for trial in range(2):
            with tf.Session() as sess:
                sess.run(w.initializer)
                sess.run(step)
                show(sess.run(w))
        """,
        has_cure=False,
    ),
    "a shuffle of scikit-learn in each epoch": scenario(
        """
        from sklearn.utils import shuffle
        x = tf.placeholder(tf.float32)
        step = tf.train.GradientDescentOptimizer(0.1).minimize(x[0] * tf.Variable(1.0))
        sess = tf.Session()
        sess.run(tf.global_variables_initializer())
        for epoch in range(2):
            order = shuffle(np.arange(20))
            sess.run(step, {x: order})
            show(order.tolist())
        """,
        earlier=("arange(20))", "arange(20), random_state=0)"),
    ),
    "ranks that cannot be told apart": scenario(
        'print(os.getenv("WORLD_SIZE"))\n', EACH_GENERATOR, has_cure=False, launches=TWICE
    ),
    "a generator on ranks that share NumPy's seed": scenario(
        """
        np.random.seed(0)
        print(os.environ["SLURM_PROCID"])
        show(train()), show(np.random.default_rng().random())
        """,
        launches=ranks("SLURM_PROCID"),
        earlier=NEVER,
    ),
    "a generator in folds that set NumPy's seed": scenario(
        """
        for fold in range(2):
            np.random.seed(0)
            show(np.random.default_rng().random())
        train()
        """,
        earlier=NEVER,
    ),
    "two seeds of None": scenario(
        """
        np.random.seed()
        show(np.random.rand())
        np.random.seed(int(time.time()))
        show(np.random.rand())
        np.random.seed(None)
        show(np.random.rand(), train())
        """,
        unsafe=True,
        earlier=NEVER,
    ),
    "a seed for each epoch": scenario(
        """
        x = tf.placeholder(tf.float32)
        step = tf.train.GradientDescentOptimizer(0.1).minimize(x[0] * tf.Variable(1.0))
        sess = tf.Session()
        sess.run(tf.global_variables_initializer())
        for epoch in range(2):
            # AGAIN
            order = np.random.permutation(20)
            sess.run(step, {x: order})
            show(order.tolist())
        """,
        earlier=("# AGAIN", "np.random.seed(5)"),
    ),
    "forked members": scenario(
        """
        def member():
            show(train())
        for _ in range(2):
            child = multiprocessing.Process(target=member)
            child.start(), child.join()
        """
    ),
    "forked workers that seed themselves anew": scenario(
        """
        def member():
            np.random.seed()
            show(np.random.rand()), show(np.random.default_rng().random()), train()
        for _ in range(2):
            child = multiprocessing.Process(target=member)
            child.start(), child.join()
        """,
        unsafe=True,
        earlier=NEVER,
    ),
    "a pool over a range": scenario(
        """
        def fold(number):
            return train()
        with multiprocessing.Pool(2, maxtasksperchild=1) as pool:
            for weights in pool.map(fold, range(3), 1):
                show(weights)
        """
    ),
    "an executor with a task for each fold": scenario(
        """
        def fold(rate, number):
            tf.reset_default_graph()
            return train(rate)
        with ProcessPoolExecutor(2) as pool:
            for task in [pool.submit(fold, 0.1, number) for number in range(3)]:
                show(task.result())
        """,
        earlier=NEVER,
    ),
    "a pool of equal tasks": scenario(
        """
        with multiprocessing.Pool(1, maxtasksperchild=1) as pool:
            for weights in pool.map(train, [0.1, 0.1], 1):
                show(weights)
        """,
        has_cure=False,
        earlier=NEVER,
    ),
    "a search with a folder by uuid": scenario(
        """
        os.makedirs(uuid.uuid4().hex)
        for trial in range(2):
            show(train(10 ** random.uniform(-3, -1)))
        """,
        has_cure=False,
        launches=TWICE,
    ),
    "a name from a private generator": scenario(
        """
        name = "run-%d" % np.random.default_rng().integers(10**9)
        os.makedirs(name, exist_ok=True)
        show(name), train()
        """,
        has_cure=False,
        launches=TWICE,
        earlier=NEVER,
    ),
    "a clock seed that names the folder": scenario(
        """
        seed = int(time.time() * 1e6) % 2**31
        np.random.seed(seed)
        os.makedirs("run-%d" % seed, exist_ok=True)
        show(seed, np.random.rand()), train()
        """,
        has_cure=False,
        unsafe=True,
        launches=TWICE,
        earlier=NEVER,
    ),
    "a port drawn after the author's seed": scenario(
        """
        # OWN
        port = random.randint(20000, 2**30)
        show(port), train()
        """,
        has_cure=False,
        launches=TWICE,
        earlier=("# OWN", "random.seed(3)"),
    ),
    "the framework imported by each fold": Scenario(
        """
        import numpy as np
        def fold():
            import tensorflow as tf
            # AFTER THE IMPORT
            w = tf.Variable(np.random.rand(3))
            with tf.Session() as sess:
                sess.run(w.initializer)
                sess.run(tf.train.GradientDescentOptimizer(0.1).minimize(tf.reduce_sum(w)))
                print("DRAW", sess.run(w))
        fold()
        fold()
        """,
        "tf115",
        earlier=("# AFTER THE IMPORT", "np.random.seed(1234)"),
    ),
}
