"""Where the dump callback goes, and where its absence is reported."""

import re
import subprocess
import sys

import pytest

import porter
from tests.support.linting import assert_fixes, codes, findings, fixed, texts, write

LOOP = """
    import tensorflow as tf
    def train():
        model = tf.keras.Sequential([tf.keras.layers.Dense(1)])
        model.fit(x, y)
    """
MODULES = {
    "loop.py": LOOP,
    "lazy.py": "def train():\n    import keras\n    keras.Sequential().fit(x)\n",
    "network.py": "import keras\nmodel = keras.Sequential()\n",
    "clipping.py": "from mindspore import ops\nclip = ops.MultitypeFuncGraph('clip')\n",
    "settings.py": "import keras\nkeras.backend.set_floatx('float32')\n",
}
SCRIPTS = {
    "after the script's own seeds": """
        import keras
        SEED = 1
        keras.utils.set_random_seed(SEED)
        #>
        for fold in folds:
            keras.Sequential().fit(fold)
        """,
    "before a model that comes before the seed": """
        import keras
        #>
        model = keras.Sequential()
        keras.utils.set_random_seed(1)
        model.fit(x)
        """,
    "outside the main guard, which a spawned worker skips": """
        import keras
        #>
        def main():
            keras.Sequential().fit(x)
        if __name__ == "__main__":
            main()
        """,
    "after the set-up of the environment and the path": """
        import sys
        os.environ["CUDA_VISIBLE_DEVICES"] = "0"
        sys.path.insert(0, "/shared/lib")
        import keras
        #>
        keras.Sequential().fit(x)
        """,
    "in the function that imports the framework": """
        def main():
            os.environ["CUDA_VISIBLE_DEVICES"] = "0"
            import loop
            #>
            loop.train()
        main()
        """,
    "before branches that each import the framework": """
        #>
        if os.environ.get("SMALL"):
            import keras
            keras.Sequential().fit(x)
        else:
            import loop
            loop.train()
        """,
    "the framework is imported by a module": """
        import settings
        import loop
        #>
        loop.train()
        """,
    "the framework is imported by a module's function": """
        import lazy
        #>
        lazy.train()
        """,
    "before a module that builds the model as it is imported": """
        import keras
        #>
        import network
        network.model.fit(x)
        """,
    "before the adapter reads its options": """
        import npu_device
        import tensorflow as tf
        #>
        npu_device.open().as_default()
        tf.random.set_seed(1)
        tf.keras.Sequential().fit(x)
        """,
    "a session": """
        import tensorflow.compat.v1 as tf
        tf.disable_v2_behavior()
        #>
        d, g = (tf.train.AdamOptimizer().minimize(loss) for loss in losses)
        with tf.Session() as sess:
            sess.run(d)
            sess.run(g)
        """,
    "a tape with no optimizer": """
        import tensorflow as tf
        #>
        w = tf.Variable(1.0)
        for x in data:
            with tf.GradientTape() as tape:
                loss = w * x
            w.assign_sub(tape.gradient(loss, w))
        """,
    "a tuner": """
        import keras_tuner
        import keras
        #>
        keras_tuner.RandomSearch(lambda hp: keras.Sequential()).search(x, y)
        """,
    "tflearn": """
        import tflearn
        #>
        tflearn.DNN(tflearn.input_data([None, 1])).fit(x, y)
        """,
    "MindSpore": """
        import mindspore as ms
        import clipping
        ms.set_seed(1)
        #>
        net = ms.nn.Dense(1, 1)
        ms.Model(net).train(1, data)
        """,
}
BLOCK = (
    r'( *)if "PORTER_DUMP_DIR" in os.environ:\n *import porter_runtime\n\n'
    r" *porter_runtime\.add_dump_callback\(\)"
)
DMP = {"select": ["DMP"]}
ENTRY = "import loop\n\nloop.train()\n"


@pytest.mark.parametrize("name", SCRIPTS)
def test_one_block_goes_into_the_entry_script(tmp_path, name):
    marked = "import os\n" + texts(SCRIPTS[name])["train.py"]
    files = {"train.py": re.sub(r" *#>\n", "", marked), **MODULES}
    [finding] = findings(tmp_path, files, **DMP)
    assert (finding.code, finding.path.name) == ("DMP001", "train.py")
    after = fixed(tmp_path, files, **DMP)
    shown = re.sub(BLOCK, r"\1#>", after.pop("train.py"))
    assert [line for line in shown.splitlines() if line] == marked.splitlines()
    assert after == texts(MODULES)
    assert codes(tmp_path, {}, **DMP) == []


def test_the_whole_fix_passes_ruff(tmp_path):
    (tmp_path / "loop.py").write_text(texts(LOOP)["train.py"])
    patch = """
         # Train the toy model.
        +
        +import os
        +import random
        +
        +import numpy as np
         import tensorflow as tf

         import loop

        +random.seed(1234)
        +np.random.seed(1234)
        +tf.compat.v1.set_random_seed(1234)
        +if "PORTER_DUMP_DIR" in os.environ:
        +    import porter_runtime
        +
        +    porter_runtime.add_dump_callback()
        +
         print(tf.__version__)
         loop.train()
        """
    assert assert_fixes(tmp_path, patch) == []
    for check in (["check", "--select", "E,F,I"], ["format", "--check"]):
        command = [sys.executable, "-m", "ruff", *check, "--isolated", "train.py"]
        subprocess.run(command, cwd=tmp_path, check=True)


def test_a_module_that_is_named_alone_leads_to_each_of_its_entry_scripts(tmp_path):
    [loop, *entries] = write(tmp_path, {"loop.py": LOOP, "a.py": ENTRY, "b.py": ENTRY})
    assert [(f.path, f.line, f.message) for f in porter.check(loop, **DMP).findings] == [
        (entry, 3, "`model.fit` on line 4 of loop.py trains with no dump hook") for entry in entries
    ]
    assert [change.path for change in porter.fix(loop, **DMP).changes] == entries


def test_a_block_in_an_imported_script_serves_only_the_runs_that_import_it(tmp_path):
    first = fixed(tmp_path, {"a.py": "import keras\nkeras.Sequential().fit(x)\n"}, **DMP)
    choice = "import loop\nif input():\n    import a\nelse:\n    loop.train()\n"
    files = {**first, "loop.py": LOOP, "only.py": "import a\nprint(a.x)\n", "either.py": choice}
    assert [finding.path.name for finding in findings(tmp_path, files, **DMP)] == ["either.py"]


@pytest.mark.parametrize(
    "files",
    [
        {"loop.py": LOOP.replace("y)", "y)  # porter: ignore[DMP001]")},
        {"train.py": ENTRY.replace("()", "()  # porter: ignore[DMP001]")},
        {".porter.yaml": "per-file-ignores: {loop.py: [DMP]}"},
    ],
)
def test_the_finding_is_silenced_in_the_entry_script_or_at_the_training(tmp_path, files):
    files = {"train.py": ENTRY, "loop.py": LOOP, **files}
    assert codes(tmp_path, files, select=["DMP", "unused-suppression"]) == []


def test_a_comment_on_one_of_two_trainings_does_not_silence_the_other(tmp_path):
    loop = LOOP + "    tf.keras.Sequential().fit(x)  # porter: ignore[DMP001]\n"
    assert codes(tmp_path, {"train.py": ENTRY, "loop.py": loop}, **DMP) == ["DMP001"]
