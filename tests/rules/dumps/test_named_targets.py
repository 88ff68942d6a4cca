"""Scripts that name what is dumped, as an earlier `porter fix` wrote them."""

import re

import pytest

from tests.support.linting import codes, findings, fixed, texts

SCRIPTS = {
    "train_on_batch, before the loops": """
        import keras
        model = keras.Sequential()
        #> add_dump_callback(model)
        for epoch in range(3):
            for x, y in data:
                model.train_on_batch(x, y)
        """,
    "a new model for each fold": """
        import keras
        for fold in folds:
            model = keras.Sequential()
            #> add_dump_callback(model)
            model.fit(fold)
        """,
    "a model that the loop itself takes from a list": """
        import keras
        models = [keras.Sequential() for _ in range(3)]
        for i in range(3):
            model = models[i]
            #> add_dump_callback(model)
            model.train_on_batch(x, y)
        """,
    "a model that is the loop's variable": """
        import keras
        for model in [keras.Sequential() for _ in range(3)]:
            #> add_dump_callback(model)
            model.train_on_batch(x, y)
        """,
    "two runs of one session": """
        import tensorflow as tf
        d, g = (tf.train.AdamOptimizer().minimize(loss) for loss in losses)
        with tf.train.MonitoredTrainingSession() as sess:
            #> add_dump_hook(sess)
            while not sess.should_stop():
                sess.run(d)
                sess.run([g, loss])
        """,
    "runs in a function that a loop calls": """
        import tensorflow as tf
        class Gan:
            def __init__(self):
                self.d, self.g = (tf.train.AdamOptimizer().minimize(loss) for loss in losses)
                self.sess = tf.Session()
            def step(self):
                self.sess.run(self.d)
                self.sess.run(self.g)
            def train(self):
                #> add_dump_hook(self.sess)
                for epoch in range(3):
                    for batch in range(9):
                        self.step()
        Gan().train()
        """,
    "an op that runs itself": """
        import tensorflow as tf
        step = tf.train.AdamOptimizer().minimize(loss)
        with tf.Session():
            #> add_dump_hook(step)
            for _ in range(9):
                step.run()
        """,
    "slim": """
        import tensorflow as tf
        slim = tf.contrib.slim
        op = slim.learning.create_train_op(loss, optimizer)
        #> add_dump_hook(op)
        slim.learning.train(op, logdir)
        """,
    "train_and_evaluate": """
        import tensorflow as tf
        class Job:
            def __init__(self):
                self.estimator = tf.estimator.Estimator(model_fn)
            def run(self):
                #> add_dump_hook(self.estimator)
                tf.estimator.train_and_evaluate(self.estimator, train, test)
        Job().run()
        """,
    "an eager tape": """
        import tensorflow as tf
        optimizer = tf.keras.optimizers.SGD()
        #> add_dump_hook(optimizer)
        for x in data:
            with tf.GradientTape() as tape:
                loss = model(x)
            optimizer.apply_gradients(zip(tape.gradient(loss, w), w))
        """,
    "outside a tf.function": """
        import tensorflow as tf
        @tf.function
        def step(x, opt):
            with tf.GradientTape() as tape:
                loss = model(x)
            opt.apply_gradients(zip(tape.gradient(loss, w), w))
        def main():
            adam = tf.keras.optimizers.Adam()
            #> add_dump_hook(adam)
            for x in data:
                step(x, adam)
        main()
        """,
    "an optimizer that the loop cannot name": """
        import tensorflow as tf
        def make_step():
            opt = tf.keras.optimizers.Adam()
            #> add_dump_hook(opt)
            @tf.function
            def step(x):
                with tf.GradientTape() as tape:
                    loss = model(x)
                opt.apply_gradients(zip(tape.gradient(loss, w), w))
            return step
        step = make_step()
        for x in data:
            step(x)
        """,
    "a loop in a deprecated function": """
        import tensorflow as tf
        from tensorflow.python.util import deprecation
        @deprecation.deprecated(None, "Use fit.")
        def train():
            optimizer = tf.keras.optimizers.SGD()
            #> add_dump_hook(optimizer)
            for x in data:
                with tf.GradientTape() as tape:
                    loss = model(x)
                optimizer.apply_gradients(tape.gradient(loss, weights))
        train()
        """,
    "one of several optimizers overrides the update": """
        import tensorflow as tf
        class Clipped(tf.keras.optimizers.SGD):
            def apply_gradients(self, pairs):
                return super().apply_gradients(clip(pairs))
        optimizer = Clipped() if clipping else tf.keras.optimizers.SGD()
        @tf.function
        def step(x):
            with tf.GradientTape() as tape:
                loss = model(x)
            optimizer.apply_gradients(tape.gradient(loss, weights))
        #> add_dump_hook(optimizer)
        for x in data:
            step(x)
        """,
    "MindSpore's Model": """
        import mindspore as ms
        model = ms.Model(net)
        #> add_dump_callback(model)
        model.train(1, data, [monitor])
        """,
    "a home-made train cell": """
        from mindspore import nn
        class Step(nn.Cell):
            def __init__(self, optimizer):
                self.optimizer = optimizer
            def construct(self, x):
                return self.optimizer(gradients(x))
        step = Step(nn.Adam(weights))
        #> add_dump_hook(step)
        for x in data:
            step(x)
        """,
    "value_and_grad under jit": """
        import mindspore as ms
        optimizer = ms.nn.SGD(weights)
        grad = ms.value_and_grad(forward, None, weights)
        @ms.jit
        def step(x):
            loss, gradients = grad(x)
            optimizer(gradients)
        #> add_dump_hook(optimizer)
        for x in data:
            step(x)
        """,
}
BLOCK = r'\1if "PORTER_DUMP_DIR" in os.environ:\n\1    import porter_runtime\n\1    porter_runtime.'
KERAS = "import keras\n#> start()\nfirst, second = keras.Sequential(), keras.Sequential()\n"
ALL = "porter_runtime.add_dump_callback()"


def with_hooks(script):
    return "import os\n" + re.sub(r"( *)#> ", BLOCK, texts(script)["train.py"])


@pytest.mark.parametrize("name", SCRIPTS)
def test_a_hook_on_the_target_is_enough(tmp_path, name):
    assert codes(tmp_path, with_hooks(SCRIPTS[name]), select=["DMP"]) == []
    misnamed = re.sub(r"(#> \w+)\(.*\)", r"\1(another)", SCRIPTS[name])
    assert codes(tmp_path, with_hooks(misnamed), select=["DMP"]) == ["DMP001"]


@pytest.mark.parametrize(
    "training",
    [
        "import porter_runtime\nfirst.fit(x, callbacks=[porter_runtime.DumpCallback()])",
        "#> add_dump_callback(first)\nfirst.fit(x)\nimport tflearn\ntflearn.DNN(net).fit(x, y)",
    ],
    ids=["a callback", "beside training that has no target to name"],
)
def test_the_script_keeps_its_choice(tmp_path, training):
    assert codes(tmp_path, with_hooks(KERAS + training), select=["DMP"]) == []


@pytest.mark.parametrize(
    ("training", "reported"),
    [
        ("first.fit(x)\n", "first"),
        ("#> add_dump_callback(first)\nfirst.fit(x)\nsecond.fit(x)\n", "second"),
        ("first.fit(x)\n#> add_dump_callback(first)\n", "first"),
    ],
    ids=["no hook", "one of two", "too late"],
)
def test_a_start_that_leaves_training_out_becomes_the_dump_callback(tmp_path, training, reported):
    before = with_hooks(KERAS + training)
    [finding] = findings(tmp_path, before, select=["DMP"])
    assert finding.source_line == f"{reported}.fit(x)"
    after = fixed(tmp_path, before, select=["DMP"])
    assert after.split() == before.replace("porter_runtime.start()", ALL).split()
    assert codes(tmp_path, {}, select=["DMP"]) == []
