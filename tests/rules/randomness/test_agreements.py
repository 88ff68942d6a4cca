"""No fix parts what a seed kept equal. Each script runs before and after, on the real framework."""

import re

import pytest

import porter
from tests.support.forks import Job, outcome_of, run_jobs
from tests.support.linting import findings, fixed, without_failures, write
from tests.support.runtimes import runtime_param

MINDSPORE = """\
import numpy as np
import mindspore as ms
from mindspore import nn
%s
rows = ms.dataset.NumpySlicesDataset({"x": np.arange(24, dtype="float32")}, shuffle=False)
training, held = rows.split([20, 4])
net = nn.Dense(1, 1)
optimizer = nn.SGD(net.trainable_params(), 1e-4)
gradients = ms.grad(lambda x: net(x.reshape(-1, 1)).mean(), None, optimizer.parameters)
for epoch in range(3):
    for (x,) in training.create_tuple_iterator():
        optimizer(gradients(x))
        print("TRAINED", x.asnumpy())
    for (x,) in held.create_tuple_iterator():
        print("HELD", x.asnumpy())
"""
TENSORFLOW = """\
import numpy as np
import tensorflow as tf
def rows(**options):
    return tf.data.Dataset.from_tensor_slices(np.arange(24, dtype="float32")).shuffle(24, **options)
def show(part, x):
    for row in x:
        print(part, row)
    return True
"""
SESSION = """\
%s
data = rows(%s)
training = data.skip(4).batch(20).make_initializable_iterator()
held = data.take(4).batch(4).make_initializable_iterator()
x, y = training.get_next(), held.get_next()
step = tf.train.GradientDescentOptimizer(0.1).minimize(tf.reduce_mean(x * tf.get_variable("w", [])))
with tf.Session() as sess:
    sess.run(tf.global_variables_initializer())
    for epoch in range(3):
        sess.run([training.initializer, held.initializer])
        show("TRAINED", sess.run([x, step])[0])
        show("HELD", sess.run(y))
"""
GRAPHS = """\
with tf.Graph().as_default():
    x = rows(seed=5).skip(4).batch(20).make_one_shot_iterator().get_next()
    loss = tf.reduce_mean(x * tf.get_variable("w", []))
    step = tf.train.GradientDescentOptimizer(0.1).minimize(loss)
    with tf.Session() as sess:
        sess.run(tf.global_variables_initializer())
        show("TRAINED", sess.run([x, step])[0])
with tf.Graph().as_default():
    x = rows(seed=5).take(4).batch(4).make_one_shot_iterator().get_next()
    noise = tf.random_normal([])
    with tf.Session() as sess:
        show("HELD", sess.run([x, noise])[0])
"""
ESTIMATOR = """\
def model_fn(features, mode):
    part = "TRAINED" if mode == "train" else "HELD"
    with tf.control_dependencies([tf.py_func(lambda x: show(part, x), [features], tf.bool)]):
        loss = tf.reduce_mean(tf.get_variable("w", []) * features)
        step = tf.assign_add(tf.train.get_global_step(), 1)
    return tf.estimator.EstimatorSpec(mode, loss=loss, train_op=step)
estimator = tf.estimator.Estimator(model_fn%s)
%s
    estimator.train(lambda: rows(seed=5).skip(4).batch(20))
    estimator.evaluate(lambda: rows(seed=5).take(4).batch(4))
"""
EAGER = """\
data = rows(seed=5, reshuffle_each_iteration=False)
w = tf.Variable(tf.random.normal([]))
for x in data.skip(4).batch(20):
    with tf.GradientTape() as tape:
        loss = tf.reduce_mean(w * x)
    w.assign_sub(0.1 * tape.gradient(loss, w))
    show("TRAINED", x.numpy())
for x in data.take(4).batch(4):
    show("HELD", x.numpy())
"""
EPOCHS = "for epoch in range(3):"
SEEDED = ", config=tf.estimator.RunConfig(tf_random_seed=7)"
SPLITS = {
    "split with a global seed": ("ms", MINDSPORE % "ms.set_seed(7)"),
    "split with a dataset seed": ("ms", MINDSPORE % "ms.dataset.config.set_seed(7)"),
    "iterators with an op seed": ("tf115", TENSORFLOW + SESSION % ("", "seed=5")),
    "iterators with a graph seed": ("tf115", TENSORFLOW + SESSION % ("tf.set_random_seed(7)", "")),
    "a graph for each part": ("tf115", TENSORFLOW + GRAPHS),
    "an Estimator": ("tf115", TENSORFLOW + ESTIMATOR % ("", "if True:")),
    "an Estimator in a loop": ("tf115", TENSORFLOW + ESTIMATOR % ("", EPOCHS)),
    "a seeded Estimator in a loop": ("tf115", TENSORFLOW + ESTIMATOR % (SEEDED, EPOCHS)),
    "take and skip": ("tf26 tf215 tf2new", TENSORFLOW + EAGER),
}

FLIPS = """\
import numpy as np
import tensorflow as tf
def augment(image, mask):
    image = tf.image.random_flip_left_right(image, seed=3)
    noise = tf.random.normal([])
    return image, tf.image.random_flip_left_right(mask, seed=3), noise
images = np.arange(24 * 4, dtype="float32").reshape(24, 2, 2, 1)
data = tf.data.Dataset.from_tensor_slices((images, images)).map(augment).batch(24)
"""
SHUFFLES = FLIPS.replace("image.random_flip_left_right", "random.shuffle")
FLIPS_IN_A_SESSION = """\
iterator = data.make_initializable_iterator()
x, y, _ = iterator.get_next()
step = tf.train.GradientDescentOptimizer(0.1).minimize(tf.reduce_mean(x * tf.get_variable("w", [])))
with tf.Session() as sess:
    sess.run(tf.global_variables_initializer())
    for epoch in range(2):
        sess.run(iterator.initializer)
        print("PAIRED", sess.run([tf.reduce_all(tf.equal(x, y)), step])[0])
"""
FLIPS_ON_A_TAPE = """\
w = tf.Variable(tf.random.normal([]))
for epoch in range(2):
    for x, y, _ in data:
        with tf.GradientTape() as tape:
            loss = tf.reduce_mean(w * x)
        w.assign_sub(0.1 * tape.gradient(loss, w))
        print("PAIRED", np.array_equal(x, y))
"""


def outputs_before_and_after(folder, runtime, source):
    [written], [edited] = write(folder / "written", source), write(folder / "fixed", source)
    without_failures(porter.fix(edited, select=["RND", "PTR"], unsafe_fixes=True))
    assert not porter.fix(edited, select=["RND"], unsafe_fixes=True).changes
    jobs = [
        Job(script, [], {}, folder / f"{script.parent.name}-run") for script in (written, edited)
    ]
    run_jobs(runtime, "mindspore" if runtime.name == "ms" else "tensorflow", jobs)
    outcomes = [outcome_of(job.result) for job in jobs]
    assert [outcome.status for outcome in outcomes] == [0, 0], outcomes[1].output[-3000:]
    return [outcome.output for outcome in outcomes]


def rows(part, output):
    return set(re.findall(rf"(?m)^{part} (.*)", output))


@pytest.mark.parametrize(
    ("runtime", "source"),
    [
        runtime_param(runtime, source, id=f"{runtime}: {name}")
        for name, (runtimes, source) in SPLITS.items()
        for runtime in runtimes.split()
    ],
)
def test_the_same_samples_stay_held_out(tmp_path, runtime, source):
    before, after = outputs_before_and_after(tmp_path, runtime, source)
    assert (len(rows("HELD", before)), len(rows("TRAINED", before))) == (4, 20)
    assert rows("HELD", after) == rows("HELD", before)
    assert rows("TRAINED", after) == rows("TRAINED", before)


@pytest.mark.parametrize(
    ("runtime", "source"),
    [
        runtime_param("tf115", FLIPS + FLIPS_IN_A_SESSION, id="tf115"),
        # TensorFlow 2.6 has no stateless form of `shuffle`.
        runtime_param("tf26", SHUFFLES + FLIPS_ON_A_TAPE, id="tf26: shuffle"),
        *(runtime_param(r, FLIPS + FLIPS_ON_A_TAPE, id=r) for r in ("tf26", "tf215", "tf2new")),
    ],
)
def test_a_mask_is_still_flipped_with_its_image(tmp_path, runtime, source):
    before, after = outputs_before_and_after(tmp_path, runtime, source)
    assert rows("PAIRED", before) == rows("PAIRED", after) == {"True"}


def test_graphs_that_need_one_seed_for_their_split_get_it_only_while_recording(tmp_path):
    after = fixed(tmp_path, TENSORFLOW + GRAPHS, select=["RND"])
    assert after.count('if "PORTER_DUMP_DIR" in os.environ:') == after.count("87654321") == 2
    assert {finding.code for finding in findings(tmp_path, after, select=["RND"])} == {"RND028"}
