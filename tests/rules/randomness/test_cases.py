"""Scripts that differ from run to run as written, and repeat once fixed, on the real frameworks."""

import pytest

import porter
from tests.support.linting import write
from tests.support.runtimes import on_runtimes
from tests.support.training import case, copy_case, repeats, result

SAFE, UNSAFE = False, True


@pytest.mark.parametrize(
    ("runtime", "name", "unsafe"),
    [
        case("keras-implicit-dense-init", SAFE),
        case("tf-seed-misses-keras-initializers", SAFE),
        case("dropout-left-after-shuffle-removed", SAFE),
        case("new-graph-has-no-seed", SAFE),
        case("reset-default-graph-drops-seed", SAFE),
        case("estimator-ignores-global-seed", SAFE),
        case("default-rng-ignores-global-seed", SAFE),
        case("hash-seed-set-too-late", SAFE),
        case("seed-from-the-clock", UNSAFE),
        case("parallel-map-races-for-random-op", UNSAFE),
        case("numpy-input-fn-shuffle-has-no-seed", UNSAFE),
        case("ms-dropout-ignores-set-seed", UNSAFE),
    ],
)
def test_a_case_differs_as_written_and_repeats_once_fixed(tmp_path, runtime, name, unsafe):
    script = copy_case(name, tmp_path)
    assert porter.check(script, select=["RND"]).findings
    assert not repeats(runtime, script, runs=12), "a race may need a few runs to show"
    assert not porter.fix(script, select=["RND"], unsafe_fixes=unsafe).findings
    assert repeats(runtime, script)


@pytest.mark.parametrize(("runtime", "name"), [case("ms-set-seed-covers-python-random")])
def test_a_case_that_repeats_has_no_finding(tmp_path, runtime, name):
    script = copy_case(name, tmp_path)
    assert not porter.check(script, select=["RND"]).findings
    assert repeats(runtime, script)


@pytest.mark.parametrize(("runtime", "name"), [case("same-op-seed-clones-layers")])
def test_cloned_layers_are_found_and_parted(tmp_path, runtime, name):
    script = copy_case(name, tmp_path)
    assert [f.name for f in porter.check(script, select=["RND"]).findings] == ["shared-seed"]
    assert "equal at the start: True" in runtime.run(script).stdout
    porter.fix(script, select=["RND"], unsafe_fixes=True)
    assert "equal at the start: False" in runtime.run(script).stdout


@on_runtimes("tf115", "tf215", "tf2new")
def test_no_fix_makes_two_things_equal(tmp_path, runtime):
    """Graphs and generators made in a loop, beside Keras layers of one shape."""
    source = """
        import numpy as np
        import tensorflow as tf

        v1 = tf.compat.v1
        starts = [np.random.default_rng().normal() for _ in range(2)]
        for _ in range(2):
            with tf.Graph().as_default(), v1.Session() as sess:
                w = v1.get_variable("w", [])
                step = v1.train.GradientDescentOptimizer(0.1).minimize(w * w)
                sess.run(w.initializer)
                sess.run(step)
                starts.append(sess.run(w))
        for _ in range(2):
            tf.keras.backend.clear_session()
            layers = [tf.keras.layers.Dense(1) for _ in range(2)]
            model = tf.keras.Sequential([tf.keras.Input((1,)), *layers])
            starts.extend(layer.get_weights()[0].item() for layer in layers)
        print("RESULT", *starts)
        """
    [script] = write(tmp_path, source)
    assert not porter.fix(script, select=["RND"]).findings
    [line] = result(runtime, script)
    assert len(set(line.split()[1:])) == 8
    assert result(runtime, script) == [line]


@on_runtimes("tf115")
def test_a_seed_does_not_crash_a_switch_to_eager_mode(tmp_path, runtime):
    source = """
        import tensorflow as tf

        def main():
            tf.enable_eager_execution()
            w = tf.Variable(tf.random_normal([2]))
            with tf.GradientTape() as tape:
                loss = tf.reduce_sum(w * w)
            tf.train.AdamOptimizer().apply_gradients([(tape.gradient(loss, w), w)])
            print("RESULT", w.numpy())

        main()
        """
    [script] = write(tmp_path, source)
    assert not porter.fix(script, select=["RND"]).findings
    assert repeats(runtime, script)


@on_runtimes("tf115")
def test_the_rate_is_that_of_the_step_once_the_counter_waits(tmp_path, runtime):
    source = """
        import tensorflow as tf

        step = tf.get_variable("global_step", initializer=0.0, use_resource=True, trainable=False)
        w = tf.Variable(0.0)
        update = tf.train.GradientDescentOptimizer(step).minimize(w)
        train_op = tf.group(update, [step.assign(step + 1)])
        with tf.Session() as sess:
            sess.run(tf.global_variables_initializer())
            for _ in range(500):
                sess.run(train_op)
            print("RESULT", sess.run(w))
        """
    [script] = write(tmp_path, source)
    assert [f.name for f in porter.check(script, select=["RND"]).findings] == [
        "racing-step-counter"
    ]
    porter.fix(script, select=["RND"])
    assert result(runtime, script) == [f"RESULT {-sum(range(500)):.1f}"]
