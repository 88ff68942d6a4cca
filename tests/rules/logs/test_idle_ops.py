import pytest

from tests.rules.logs.spellings import (
    FIXED,
    NAMED,
    PRINT,
    RUNS,
    SPELLINGS,
    TRAIN,
    UNFIXABLE,
    session,
)
from tests.support.linting import codes, findings, fixed

LOG = {"select": ["LOG"]}
LAYER = """
import tensorflow as tf

class Logged(tf.keras.layers.Layer):
    def call(self, x):
        %s
        return x

def loss(y, predicted):
    %s
    return tf.square(y - predicted)

model = tf.keras.Sequential([tf.keras.layers.Dense(1), Logged()])
model.compile("sgd", loss)
model.fit(x, y, epochs=2)
"""
TAPE = """
import tensorflow as tf
%s
def step(x):
    with tf.GradientTape() as tape:
        loss = model(x)
    tf.print(loss)
    tf.debugging.assert_less(tf.abs(loss), 9.0)
    optimizer.apply_gradients(zip(tape.gradient(loss, weights), weights))

for x in data:
    step(x)
"""


@pytest.mark.parametrize("name", SPELLINGS)
def test_spelling(tmp_path, name):
    verdict, script = SPELLINGS[name]
    found = {(f.code, f.severity, f.fix) for f in findings(tmp_path, script, **LOG)}
    fix = {FIXED: "safe", UNFIXABLE: None}.get(verdict)
    assert found == (set() if verdict == RUNS else {("LOG001", "error", fix)})
    after = fixed(tmp_path, script, **LOG)
    assert (after != script) == (verdict == FIXED)
    assert bool(codes(tmp_path, after, **LOG)) == (verdict == UNFIXABLE)


@pytest.mark.parametrize(
    ("name", "reason"),
    [
        ("bare", "nothing that is fetched"),
        ("around-no-new-op", "no new op"),
        ("around-identity", "only the gradient"),
        ("Print-loss", "only the gradient"),
        ("Print-fed", "is fed"),
        ("cond", "branch or loop body"),
        ("group-not-fetched", "`tf.group`, which is never fetched"),
    ],
)
def test_the_message_says_why(tmp_path, name, reason):
    (finding,) = findings(tmp_path, SPELLINGS[name][1], **LOG)
    assert reason in finding.message


def test_a_bare_print_is_named_and_the_train_op_waits(tmp_path):
    assert fixed(tmp_path, session(f"{PRINT}  # log\n{TRAIN}"), **LOG) == session(
        f"print_op = {PRINT}  # log\nwith tf.control_dependencies([print_op]):\n    {TRAIN}"
    )


def test_the_train_op_may_be_made_in_another_file(tmp_path):
    files = {
        "train.py": session(f"import steps\n{PRINT}\ntrain_op = steps.make(optimizer, loss)"),
        "steps.py": "def make(optimizer, loss):\n    return optimizer.minimize(loss)\n",
    }
    after = fixed(tmp_path, files, **LOG)
    assert "([print_op]):\n    train_op = steps.make(" in after["train.py"]
    assert after["steps.py"] == files["steps.py"]


def test_a_suppressed_print_is_not_attached(tmp_path):
    script = session(f"q = tf.print(w)  # porter: ignore[LOG001]\n{NAMED}{TRAIN}")
    after = fixed(tmp_path, script, **LOG)
    assert "dependencies([p])" in after
    assert "[q]" not in after


def test_a_print_goes_to_the_train_op_whose_run_feeds_it(tmp_path):
    lines = f"""
    y = tf.placeholder(tf.float32)
    other_loss = loss * y
    tf.print(other_loss)
    {TRAIN}
    other_op = optimizer.minimize(other_loss)
    tf.Session().run(other_op, {{x: 1, y: 2}})
    """
    assert "([print_op]):\n    other_op =" in fixed(tmp_path, session(lines), **LOG)


def test_a_print_on_a_tensor_that_is_not_computed_is_a_warning(tmp_path):
    lines = f"accuracy = tf.reduce_mean(tf.Print(hidden, [hidden]))\n{TRAIN}"
    (finding,) = findings(tmp_path, session(lines), **LOG)
    assert (finding.severity, finding.fix) == ("warning", "unsafe")


@pytest.mark.parametrize(
    "use",
    [
        "tf.Session().run(p)",
        "p.run()",
        "import trainer_lib\ntrainer_lib.register([p])",
        "import trainer_lib\ntrainer_lib.settings.log = p",
        "class Model: pass\nmodel = Model()\nmodel.p = p\nunknown(model)",
        "tf.summary.scalar('loss', tf.tuple([loss], control_inputs=[p])[0])\n"
        "also = tf.summary.merge_all()",
        "def same(v):\n    return v\ndef twice(v):\n    return same(v)\n"
        "also = [twice(w), twice(w), twice(p)]",
    ],
)
def test_a_print_that_may_run_elsewhere_is_left_alone(tmp_path, use):
    assert codes(tmp_path, session(f"{NAMED}{use}\n{TRAIN}"), **LOG) == []


@pytest.mark.parametrize(
    ("line", "is_reported"),
    [
        ("tf.Assert(loss < 9, [loss])", True),
        ("tf.debugging.assert_non_negative(hidden)", True),
        ("checks = [tf.assert_less(x=loss, y=9.0)]", True),
        ("with tf.control_dependencies([tf.assert_less(loss, 9.0)]): loss = tf.identity(loss)", 1),
        ("with tf.control_dependencies([tf.assert_less(loss, 9.0)]): unused = tf.abs(loss)", False),
        ("tf.assert_rank(hidden, 2)", False),
        ("tf.assert_equal(tf.shape(w), [2, 1])", False),
        ("tf.assert_greater(len(also), -1)", False),
    ],
)
def test_asserts(tmp_path, line, is_reported):
    script = session(f"{line}\n{TRAIN}")
    assert codes(tmp_path, script, **LOG) == ["LOG002"] * is_reported
    assert codes(tmp_path, fixed(tmp_path, script, **LOG), **LOG) == []


@pytest.mark.parametrize("start", ["", "@tf.function", "tf.enable_eager_execution()"])
def test_eager_code_and_functions_are_left_alone(tmp_path, start):
    assert codes(tmp_path, TAPE % start, **LOG) == []


def test_a_print_before_the_switch_to_graph_mode_is_eager(tmp_path):
    script = session(TRAIN).replace("tf.disable", "tf.print('start')\ntf.disable")
    assert codes(tmp_path, script, **LOG) == []


@pytest.mark.parametrize("lines", [("tf.print(x)", "pass"), ("pass", "tf.print(y)")])
@pytest.mark.parametrize(("version", "expected"), [("1.15", ["LOG001"]), ("2.15", []), (None, [])])
def test_keras_drops_prints_only_on_tensorflow_1(tmp_path, lines, version, expected):
    files = {"train.py": LAYER % lines}
    if version:
        files[".porter.yaml"] = f'framework-version: "{version}"\n'
    assert codes(tmp_path, files, **LOG) == expected


def test_a_layer_may_return_its_print(tmp_path):
    script = LAYER % ("x = tf.Print(x, [x])", "tf.set_random_seed(1)")
    assert codes(tmp_path, script, **LOG) == []
