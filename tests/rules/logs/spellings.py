"""Ways to write a print or an assert in a graph, and what porter should make of each.

The tests run every one on TensorFlow too, so the verdicts here are checked against the real thing.
"""

from textwrap import dedent, indent

STEPS = 3
RUNS, FIXED, UNFIXABLE = "runs", "fixed", "unfixable"

SESSION = """\
import numpy as np
import tensorflow.compat.v1 as tf

tf.disable_eager_execution()
x = tf.placeholder(tf.float32, [None, 2])
w = tf.get_variable("w", initializer=[[1.0], [2.0]])
hidden = tf.matmul(x, w)
loss = tf.reduce_mean(tf.square(hidden))
optimizer = tf.train.MomentumOptimizer(0.1, 0.5)
also = []
%s
with tf.Session() as sess:
    sess.run(tf.global_variables_initializer())
    for _ in range(3):
        sess.run([train_op, also], {x: np.ones([4, 2])})
    print("RESULT", sess.run(w).tolist())
"""

ESTIMATOR = """\
import tensorflow.compat.v1 as tf

def input_fn():
    return tf.data.Dataset.from_tensors([[1.0, 1.0]]).repeat(3)

def model_fn(features, mode):
    w = tf.get_variable("w", initializer=[[1.0], [2.0]])
    loss = tf.reduce_mean(tf.square(tf.matmul(features, w)))
    optimizer, hooks = tf.train.GradientDescentOptimizer(0.1), []
%s
    train_op = optimizer.minimize(loss, tf.train.get_global_step(), name="IterationOp")
    return tf.estimator.EstimatorSpec(mode, loss=loss, train_op=train_op, training_hooks=hooks)

estimator = tf.estimator.Estimator(model_fn)
estimator.train(input_fn)
print("RESULT", estimator.get_variable_value("w").tolist())
"""

PRINT = 'tf.print("PRINTED", loss)'
TRAIN = "train_op = optimizer.minimize(loss)"
UNDER = "with tf.control_dependencies([p]):\n    "
NAMED = f"p = {PRINT}\n"
COND = "tf.cond(loss > -1, body, lambda: 0.0)"

_IN_A_SESSION = {
    "bare": (FIXED, f"{PRINT}\n{TRAIN}"),
    "unused": (FIXED, NAMED + TRAIN),
    "around-minimize": (RUNS, NAMED + UNDER + TRAIN),
    "around-group": (RUNS, f"{TRAIN}\n{NAMED}{UNDER}train_op = tf.group(train_op)"),
    "around-no-new-op": (FIXED, f"old = optimizer.minimize(loss)\n{NAMED}{UNDER}train_op = old"),
    "inline-around-no-new-op": (
        FIXED,
        f"old = optimizer.minimize(loss)\nwith tf.control_dependencies([{PRINT}]):\n"
        "    train_op = old",
    ),
    "around-identity": (FIXED, f"{NAMED}{UNDER}loss = tf.identity(loss)\n{TRAIN}"),
    "inline-around-identity": (
        FIXED,
        f"with tf.control_dependencies([{PRINT}]):\n    loss = tf.identity(loss)\n{TRAIN}",
    ),
    "identity-fetched": (RUNS, f"{NAMED}{UNDER}also = loss = tf.identity(loss)\n{TRAIN}"),
    "around-an-operator": (RUNS, f"{NAMED}{UNDER}also = loss + 1\n{TRAIN}"),
    "grouped": (RUNS, f"{NAMED}{TRAIN}\ntrain_op = tf.group(train_op, p)"),
    "group-not-fetched": (FIXED, f"{NAMED}{TRAIN}\nstep = tf.group(train_op, p)"),
    "fetched": (RUNS, f"also = {{'log': {PRINT}}}\n{TRAIN}"),
    "fetched-by-name": (RUNS, f'tf.print("PRINTED", loss, name="log")\nalso = "log"\n{TRAIN}'),
    "update-ops": (
        RUNS,
        f"tf.add_to_collection(tf.GraphKeys.UPDATE_OPS, {PRINT})\n"
        f"with tf.control_dependencies(tf.get_collection(tf.GraphKeys.UPDATE_OPS)):\n    {TRAIN}",
    ),
    "update-ops-unused": (
        FIXED,
        f"tf.add_to_collection(tf.GraphKeys.UPDATE_OPS, {PRINT})\n{TRAIN}",
    ),
    "cond": (UNFIXABLE, f"def body():\n    {PRINT}\n    return 1.0\nalso = {COND}\n{TRAIN}"),
    "cond-waits": (
        RUNS,
        f"def body():\n    with tf.control_dependencies([{PRINT}]):\n        return loss * 2\n"
        f"also = {COND}\n{TRAIN}",
    ),
    "while": (
        UNFIXABLE,
        f"def body(i):\n    {PRINT}\n    return i + 1\n"
        f"also = tf.while_loop(lambda i: i < 1, body, [0])\n{TRAIN}",
    ),
    "dataset-map": (
        RUNS,
        'def show(i):\n    tf.print("PRINTED", i)\n    return i\n'
        "data = tf.data.Dataset.range(3).map(show)\n"
        f"also = tf.data.make_one_shot_iterator(data).get_next()\n{TRAIN}",
    ),
    "function-used": (
        RUNS,
        f"@tf.function\ndef show(loss):\n    {PRINT}\n    return loss\nalso = show(loss)\n{TRAIN}",
    ),
    "function-dropped": (
        UNFIXABLE,
        f"@tf.function\ndef show(loss):\n    {PRINT}\n    return loss\nshow(loss)\n{TRAIN}",
    ),
    "Print-loss": (FIXED, f'loss = tf.Print(loss, [loss], "PRINTED")\n{TRAIN}'),
    "Print-loss-inline": (FIXED, 'train_op = optimizer.minimize(tf.Print(loss, [w], "PRINTED"))'),
    "Print-loss-fetched": (RUNS, f'also = loss = tf.Print(loss, [loss], "PRINTED")\n{TRAIN}'),
    "Print-loss-gradients": (
        FIXED,
        'loss = tf.Print(loss, [loss], "PRINTED")\npairs = optimizer.compute_gradients(loss)\n'
        'train_op = optimizer.apply_gradients(pairs, name="IterationOp")\n'
        'assert train_op.name == "IterationOp"',
    ),
    "Print-unreduced-loss": (RUNS, f'loss = tf.Print(tf.square(hidden), [w], "PRINTED")\n{TRAIN}'),
    "Print-activation": (
        RUNS,
        f'hidden = tf.Print(hidden, [w], "PRINTED")\nloss = tf.reduce_sum(hidden**2)\n{TRAIN}',
    ),
    "Print-fed": (
        UNFIXABLE,
        f'x = tf.Print(x, [x], "PRINTED")\nloss = tf.reduce_sum(tf.matmul(x, w) ** 2)\n{TRAIN}',
    ),
    "own-context-manager": (
        RUNS,
        "import contextlib\n@contextlib.contextmanager\ndef logged():\n"
        f"    with tf.control_dependencies([{PRINT}]):\n        yield\nwith logged():\n    {TRAIN}",
    ),
    "train-op-from-a-function": (
        FIXED,
        f"def make():\n    return optimizer.minimize(loss)\n{PRINT}\ntrain_op = make()",
    ),
    "function-makes-a-variable": (
        FIXED,
        "def make():\n    tf.Variable(tf.zeros([2]) + 1)\n    return optimizer.minimize(loss)\n"
        f"{PRINT}\ntrain_op = make()",
    ),
    "print-in-a-function": (FIXED, f"def log():\n    {PRINT}\nlog()\n{TRAIN}"),
    "returned-from-a-function": (
        FIXED,
        f'def log(t):\n    return tf.Print(t, [t], "PRINTED")\nloss = log(loss)\n{TRAIN}',
    ),
    "attribute": (
        FIXED,
        f"class Model:\n    def __init__(self):\n        self.log = {PRINT}\n"
        "        self.step = optimizer.minimize(loss)\ntrain_op = Model().step",
    ),
    "under-an-if": (FIXED, f"if np.pi > 3:\n    {NAMED}else:\n    tf.print(w)\n{TRAIN}"),
    "many": (FIXED, f"{PRINT}\n" + "tf.print(w)\n" * 25 + TRAIN),
    "update-in-a-cond": (
        FIXED,
        f"{PRINT}\noptimizer = tf.train.GradientDescentOptimizer(0.1)\n"
        "pairs = optimizer.compute_gradients(loss)\n"
        "train_op = tf.cond(loss > -1, lambda: optimizer.apply_gradients(pairs), tf.no_op)",
    ),
    "late": (
        FIXED,
        f'with tf.name_scope("train"):\n    {TRAIN}\n'
        'train_op = tf.group(train_op, name="IterationOp")\n'
        f'{PRINT}\nassert train_op.name == "IterationOp"',
    ),
    "late-with-a-late-value": (UNFIXABLE, f"{TRAIN}\nloss = loss * 2\n{PRINT}"),
    "late-in-a-function": (UNFIXABLE, f"def log():\n    {PRINT}\n{TRAIN}\nlog()"),
    "unfed-placeholder": (
        UNFIXABLE,
        f'y = tf.placeholder(tf.float32)\ntf.print("PRINTED", loss + y)\n{TRAIN}',
    ),
    "another-iterator": (
        UNFIXABLE,
        "held_out = tf.data.make_initializable_iterator(tf.data.Dataset.range(3)).get_next()\n"
        f'tf.print("PRINTED", held_out)\n{TRAIN}',
    ),
    "another-graph": (
        UNFIXABLE,
        f'with tf.Graph().as_default():\n    tf.print("PRINTED", tf.ones([]))\n{TRAIN}',
    ),
}

_IN_AN_ESTIMATOR = {
    "model-fn": (FIXED, PRINT),
    "spec-loss": (RUNS, 'loss = tf.Print(loss, [loss], "PRINTED")'),
    "hook": (
        RUNS,
        f"{NAMED}class Hook(tf.train.SessionRunHook):\n    def before_run(self, context):\n"
        "        return tf.train.SessionRunArgs(p)\nhooks.append(Hook())",
    ),
    "logging-hook": (
        RUNS,
        'hooks.append(tf.train.LoggingTensorHook([tf.Print(loss, [w], "PRINTED")], 1))',
    ),
}


def session(lines):
    return SESSION % dedent(lines).strip("\n")


def estimator(lines):
    return ESTIMATOR % indent(dedent(lines).strip("\n"), "    ")


IN_A_SESSION = {name: (verdict, session(text)) for name, (verdict, text) in _IN_A_SESSION.items()}
SPELLINGS = IN_A_SESSION | {
    name: (verdict, estimator(text)) for name, (verdict, text) in _IN_AN_ESTIMATOR.items()
}
