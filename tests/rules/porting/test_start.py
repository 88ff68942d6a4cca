"""The runtime starts before the adapter reads its options, whichever is added first."""

import shutil
from pathlib import Path

import numpy as np
import pytest

import porter
import porter.runtime
from tests.support.adapter import run_each
from tests.support.linting import codes, fixed, without_failures, write
from tests.support.recordings import read_rank
from tests.support.runtimes import on_runtimes
from tests.support.training import CASES

PORT = {"select": ["PORT"], "unsafe_fixes": True}
ORDERS = {
    "fix first": [{}, PORT],
    "port first": [PORT, {}],
    "at once": [{"select": ["RND", "DMP", "PORT"], "unsafe_fixes": True}],
}
CASE = (CASES / "open-before-start.py").read_text()
WEIGHTS = 'print("RESULT", [w.sum() for w in model.get_weights()])\n'
IN_MAIN = """
import os


def main():
    os.environ["TF_CPP_MIN_LOG_LEVEL"] = "2"
    import numpy as np
    import tensorflow as tf

    model = tf.keras.Sequential([tf.keras.layers.Dense(1, input_shape=(4,))])
    model.compile("sgd", "mse")
    model.fit(np.eye(4), np.ones(4), batch_size=1, epochs=3, verbose=0)
    print("RESULT", [w.sum() for w in model.get_weights()])


if __name__ == "__main__":
    main()
"""
TAPE = """
import tensorflow as tf

model = tf.keras.Sequential([tf.keras.layers.Dense(2, input_shape=(4,))])
optimizer = tf.keras.optimizers.SGD(0.1)

@tf.function
def forward(x):
    return tf.reduce_sum(tf.square(tf.nn.dropout(model(x), 0.5)))

@tf.function
def step(x):
    with tf.GradientTape() as tape:
        loss = forward(x)
    optimizer.apply_gradients(zip(tape.gradient(loss, model.weights), model.weights))

for _ in range(12):
    step(tf.eye(4))
"""
SCRIPTS = {"the case": CASE + WEIGHTS, "in main": IN_MAIN, "a tape": TAPE + WEIGHTS}
START = (
    'if "PORTER_DUMP_DIR" in os.environ:\n    import porter_runtime\n    porter_runtime.start()\n'
)
HOOK = START.replace("start()", "add_dump_callback(model)")
ALL = START.replace("start()", "add_dump_callback()")
OPEN = "import npu_device\nnpu_device.open().as_default()\n"


def ported(folder, script, version, *passes):
    [path, _] = write(
        folder, {"train.py": script, ".porter.yaml": f"framework-version: '{version}'"}
    )
    for options in passes:
        without_failures(porter.fix(path, **options))
    return path


def record_each(runtime, folder, paths, **variables):
    shutil.copytree(Path(porter.runtime.__file__).parent, folder / "lent" / "porter_runtime")
    each = {name: {"PORTER_DUMP_DIR": "dumps", "PORTER_FULL": "1", **variables} for name in paths}
    return run_each(runtime, paths, variables=each, env={"PYTHONPATH": str(folder / "lent")})


def manifest(path):
    return read_rank(path.parent / "dumps" / "rank_0")


@pytest.mark.parametrize("order", ORDERS)
@pytest.mark.parametrize("name", ["the case", "in main"])
@pytest.mark.parametrize(("version", "opening"), [("2.6", ".open()"), ("1.15", "npu_config()")])
def test_one_start_comes_first(tmp_path, order, name, version, opening):
    path = ported(tmp_path, SCRIPTS[name], version, *ORDERS[order])
    before, _, after = path.read_text().partition(opening)
    assert (before.count(".add_dump_callback()"), after.count("porter_runtime")) == (1, 0)
    assert porter.check(path, select=["RND", "DMP", "PORT"]).findings == ()
    assert "\n\n\n " not in after


@on_runtimes("tf26")
def test_the_options_reach_the_device_and_the_seeds_still_hold(runtime, tmp_path):
    paths = {
        (name, order): ported(tmp_path / name / order, SCRIPTS[name], "2.6", *ORDERS[order])
        for name in SCRIPTS
        for order in (ORDERS if name == "the case" else ["fix first"])
    }
    plain = {
        (name, ""): ported(tmp_path / name / "cpu", SCRIPTS[name], "2.6", {}) for name in SCRIPTS
    }
    seen = record_each(runtime, tmp_path, paths, PORTER_BACKEND="ascend")
    unported = run_each(runtime, plain)
    for (name, order), path in paths.items():
        results, options = seen[name, order].results, seen[name, order].options
        assert (options["deterministic"], options["enable_dump"]) == (1, True), (name, order)
        assert options["dump_step"] == "0-1|9"
        assert manifest(path)["deterministic"] == ["ascend"]
        assert manifest(path)["steps"] == [0, 1, 9]
        if name != "a tape":  # The adapter's dropout draws other masks.
            assert results == unported[name, ""].results, (name, order)


@on_runtimes("tf115")
def test_the_options_reach_the_session_of_keras(runtime, tmp_path):
    paths = {order: ported(tmp_path / order, CASE, "1.15", *ORDERS[order]) for order in ORDERS}
    for order, seen in record_each(runtime, tmp_path, paths).items():
        assert seen.status == 0, seen.output
        assert seen.options["deterministic"] == 1, order


@on_runtimes("tf26")
def test_recording_survives_what_opening_the_device_replaces(runtime, tmp_path):
    """`as_default` replaces `tf.nn.dropout` and the call of a `tf.function`."""
    head, body = (
        "import os\nimport npu_device\nimport tensorflow as tf\n",
        TAPE.partition("\n\n")[2],
    )
    hook = START.replace("start()", "add_dump_hook(optimizer)")
    build, loop, steps = body.partition("for _")
    scripts = {
        "cpu": [START, build, hook],
        "start first": [START, OPEN, build, hook],
        "open first": [OPEN, START, build, hook],
        "default last": [START, "npu = npu_device.open()\n", build, hook, "npu.as_default()\n"],
    }
    paths = {
        name: write(tmp_path / name, "".join([head, *parts, loop, steps, WEIGHTS]))[0]
        for name, parts in scripts.items()
    }
    seen = record_each(runtime, tmp_path, paths, PORTER_PORTABLE="1")
    for name, path in paths.items():
        assert seen[name].results == seen["cpu"].results, name
        assert manifest(path)["live_random_ops"] == [], name
        assert len(manifest(path)["tensors"]) == len(manifest(paths["cpu"])["tensors"]), name
        assert not any("called the host" in note for note in manifest(path)["notes"]), name
    late = manifest(paths["open first"])
    assert late["deterministic"] == []
    assert any("opened before start()" in note for note in late["notes"])
    loss = next(t["file"] for t in late["tensors"] if t["name"] == "loss")
    assert np.load(paths["open first"].parent / "dumps" / "rank_0" / loss) > 0


BUILD, FIT = CASE.partition("model.fit")[0], "model.fit(x, x)\n"


@pytest.mark.parametrize(
    "files",
    [
        {"train.py": f"import os\n{OPEN}{START}{BUILD}{HOOK}{FIT}"},
        {"train.py": f"import os\n{OPEN}{BUILD}{HOOK}{FIT}"},
        {"train.py": f"import os\n{OPEN}{BUILD}{FIT}"},
        {"train.py": f"import os\n{OPEN}{ALL}{BUILD}{FIT}"},
        {"train.py": f"import os\nimport device\n{START}{BUILD}{HOOK}{FIT}", "device.py": OPEN},
        {
            "train.py": "import os\nimport npu_device\nif os.environ.get('NPU'):\n"
            f"    npu_device.open().as_default()\n{START}{BUILD}{HOOK}{FIT}"
        },
        {
            "train.py": "import os\nfrom npu_bridge.npu_init import *\ninit_resource()\n"
            f"{START}{BUILD}{HOOK}{FIT}"
        },
    ],
)
def test_a_late_start_is_moved_by_a_safe_fix(tmp_path, files):
    assert codes(tmp_path, files, select=["DMP"]) in (["DMP009"], ["DMP001"])
    after = fixed(tmp_path, files, select=["DMP"])["train.py"]
    start = "start()" if HOOK in files["train.py"] else "add_dump_callback()"
    before, _, rest = after.partition(f"\n    porter_runtime.{start}")
    assert rest and ".start()" not in rest and ".add_dump_callback()" not in rest
    assert not any(word in before for word in ("open()", "import device", "init_resource()"))
    assert codes(tmp_path, {}, select=["DMP"]) == []


@pytest.mark.parametrize("order", ORDERS)
def test_a_device_that_is_opened_in_a_module_leaves_the_block_in_the_entry_script(tmp_path, order):
    [module] = write(tmp_path, {"loop.py": IN_MAIN.partition("if __name__")[0]})
    path = ported(tmp_path, "import loop\n\nloop.main()\n", "2.6", *ORDERS[order])
    assert ".open()" in module.read_text()
    assert "porter_runtime" not in module.read_text()
    assert path.read_text().partition("loop.main()")[0].count(".add_dump_callback()") == 1


def test_a_block_stays_in_another_script_that_it_also_serves(tmp_path):
    wrapper = f"{OPEN}import train\ntrain.model.save('a')\n"
    files = {"train.py": f"import os\n{ALL}{BUILD}{FIT}", "on_npu.py": wrapper}
    after = fixed(tmp_path, files, select=["DMP009"])
    assert after["train.py"] == files["train.py"]
    assert ".add_dump_callback()" in after["on_npu.py"].partition("open()")[0]
