from itertools import permutations

import pytest

from porter.analysis.names import star_exports
from porter.rewrite import conventions
from tests.rewrite.editing import before, fixed, replace
from tests.support.runtimes import on_runtimes

SEED = "tensorflow.compat.v1.set_random_seed"
HOOK = "npu_bridge.estimator.npu.npu_hook.SetIterationsVarHook"
TF, V1 = "import tensorflow as tf", "import tensorflow.compat.v1 as tf"
NPU = "from npu_bridge.npu_init import *"
LONG = "tf.compat.v1.set_random_seed"

SPELLINGS = [
    (f"{TF}\nHERE", SEED, LONG),
    (f"{V1}\nHERE", SEED, "tf.set_random_seed"),
    (f"{V1}\nHERE", "tensorflow.group", "tf.group"),
    (f"{TF}\nHERE", "tensorflow.compat.v1.group", "tf.group"),
    ("import tensorflow.compat.v2 as tf\nHERE", SEED, LONG),
    ("import tensorflow.keras\nHERE", SEED, SEED),
    (f"{TF}\ntf = tf.compat.v1\nHERE", SEED, "tf.set_random_seed"),
    (f"{TF}\nHERE\ntf = tf.compat.v1", SEED, LONG),
    (f"try: {V1}\nexcept ImportError: raise\nHERE", SEED, "tf.set_random_seed"),
    (f"try: {V1}\nexcept ImportError: sys.exit(1)\nHERE", SEED, "tf.set_random_seed"),
    (f"if a:\n  {V1}\n  HERE", SEED, "tf.set_random_seed"),
    (f"{V1}\n{NPU}\nHERE", SEED, LONG),
    (f"{NPU}\n{V1}\nHERE", SEED, "tf.set_random_seed"),
    (f"{V1}\nfrom utils import *\nHERE", "tensorflow.group", "tf.group"),
    (f"if a: {TF}\nelse: import tensorflow.compat.v2 as tf\nHERE", SEED, LONG),
    (f"{NPU}\nHERE", HOOK, "SetIterationsVarHook"),
    (f"{NPU}\nHERE", "os.environ", "os.environ"),
    (f"{NPU}\nHERE", "npu_bridge.estimator.npu.util.loop", "util.loop"),
    ("from npu_bridge.npu_init import SetIterationsVarHook as H\nHERE", HOOK, "H"),
    ("import numpy as np\nfrom numpy import random\nHERE", "numpy.random.seed", "random.seed"),
    ("import os\nclass A:\n  os = 1\n  def f(self): HERE", "os.environ", "os.environ"),
    ("import os\n[0 for os in a]\nHERE", "os.environ", "os.environ"),
    ("def f():\n  import os\n  def g(): HERE", "os.environ", "os.environ"),
    ("def f(sorted): 0\nHERE", "builtins.sorted", "sorted"),
]


@pytest.mark.parametrize(("text", "dotted", "spelling"), SPELLINGS)
def test_a_name_that_the_file_has(text, dotted, spelling):
    assert fixed(text, replace("HERE", f"${{{dotted}}}")) == text.replace("HERE", spelling)


@pytest.mark.parametrize(
    "text",
    [
        "def f(os): HERE",
        "def f():\n  HERE\n  os = 1",
        "def f(): HERE\nos = 1",
        "def f():\n  global os\n  os = 1\nHERE",
        "for os in a: HERE",
        "while a:\n  HERE\n  os = 1",
        "if a: del os\nHERE",
        "with a as os: HERE",
        "try: a\nexcept E as os: 0\nHERE",
        "try: a\nfinally: os = 1\nHERE",
        "match a:\n  case [*os]: HERE",
        "class os: 0\nHERE",
        "from . import os\nHERE",
        "[HERE for os in a]",
        "lambda os: HERE",
        "f = lambda: HERE\nos = 1",
        "x = (os := 1), HERE",
    ],
)
def test_a_shadowed_name_is_not_used(text):
    result = fixed(f"import os\n{text}", replace("HERE", "${os.environ}"))
    assert result == "import os\nimport os as py_os\n" + text.replace("HERE", "py_os.environ")


# Lines that start with + are added; the spelling stands between « and ».
IMPORTS = [
    ("random.seed", '"d"\n\nimport os\n+import random\nimport sys\n«random.seed»'),
    ("random.seed", '"d"\n+\n+import random\n\n«random.seed»'),
    ("random.seed", "# Licence\n\n+import random\n+\n# np\nimport numpy\n«random.seed»"),
    ("random.seed", "+import random as py_random\n+\nfrom numpy import random\n«py_random.seed»"),
    (
        "random.seed",
        "import random\nfrom pylab import *\n+\n+import random as py_random\n+\n«py_random.seed»",
    ),
    ("random.seed", "def f():\n+  import random\n  «random.seed»\nfrom pylab import *"),
    ("os.environ", "+import os\nimport sys\ndef f(): import os\n«os.environ»"),
    ("os.environ", "+import os\nimport sys\nif a: import os\n«os.environ»"),
    ("builtins.sorted", "+import builtins\nimport os\nsorted = 1\n«builtins.sorted»"),
    ("numpy.ones", f"+import numpy as np\n{TF}\n\nx = 1\n«np.ones»\nimport z"),
    ("numpy.ones", f"+import numpy\n{TF}\nnp = 1\n«numpy.ones»"),
    ("numpy.ones", f"import os\n\n+import numpy as np\n{TF}\n\nimport model\n«np.ones»"),
    ("numpy.ones", "import keras\n+import numpy as np\nfrom PIL import Image\n«np.ones»"),
    ("numpy.ones", f"import set_threads\n{TF}\n+import numpy as np\n«np.ones»"),
    ("numpy.ones", f"{TF}\nos.environ['A'] = '1'\nimport z\n+import numpy as np\n«np.ones»"),
    ("tensorflow.ones", f"+{TF}\nfrom numpy import e\nfrom tensorflow import a\n«tf.ones»"),
    ("tensorflow.ones", f"from a import b\nfrom tensorflow import keras\n+{TF}\n«tf.ones»"),
    ("numpy.ones", "import os\nos.environ['A'] = '1'\n+\n+import numpy as np\n+\n«np.ones»"),
    ("numpy.ones", "def f():\n  sys.path.append(a)\n+  import numpy as np\n  «np.ones»"),
    ("numpy.ones", "def f():\n+  import numpy as np\n  «np.ones»\nos.environ['A'] = '1'"),
    ("numpy.ones", "import sys\n+\n+import numpy as np\n+\ndef f():\n  «np.ones»\n  sys.path += a"),
    ("tensorflow.ones", f"+{TF}\nfrom tensorflow import keras\ndef f():\n  «tf.ones»"),
    ("tensorflow.ones", f"import model\ndef f():\n  a()\n+  {TF}\n  «tf.ones»"),
    ("tensorflow.ones", f"def f():\n  from tensorflow import keras\n+  {TF}\n  «tf.ones»"),
    (
        "tensorflow.ones",
        f"try: {TF}\nexcept ImportError: tf = None\nif tf:\n+    import tensorflow\n"
        "    «tensorflow.ones»",
    ),
    (
        HOOK,
        f"{TF}\nimport npu_bridge\n+from npu_bridge.estimator.npu.npu_hook import "
        "SetIterationsVarHook\n«SetIterationsVarHook»",
    ),
    (
        "mindspore.dataset.config.set_seed",
        "import mindspore as ms\n+import mindspore.dataset as ds\n«ds.config.set_seed»",
    ),
]


@pytest.mark.parametrize(("dotted", "diff"), IMPORTS)
def test_a_name_that_needs_an_import(dotted, diff):
    lines = diff.split("\n")
    head, _, rest = "\n".join(line for line in lines if not line.startswith("+")).partition("«")
    old = head + "HERE" + rest.partition("»")[2]
    new = "\n".join(line.removeprefix("+") for line in lines).replace("«", "").replace("»", "")
    assert fixed(old, replace("HERE", f"${{{dotted}}}")) == new


@pytest.mark.parametrize(
    "text",
    [
        f"{TF}\ndef f(): HERE\ntf = tf.compat.v1",
        f"{TF}\nif a: tf = tf.compat.v1\nHERE",
        f"try: {V1}\nexcept ImportError: {TF}\nHERE",
        f"{V1}\nfrom utils import *\nHERE",
    ],
)
def test_a_tf_that_may_or_may_not_be_compat_v1_is_not_used(text):
    result = fixed(text, replace("HERE", f"${{{SEED}}}"))
    assert "import tensorflow\n" in result
    assert SEED in result


@on_runtimes("tf115", "tf2new")
def test_spellings_hold_on_the_real_tensorflow(runtime):
    imports = [TF, V1, "import tensorflow.compat.v2 as tf"]
    headers = imports + [f"if 1: {a}\nelse: {b}" for a, b in permutations(imports, 2)]
    names = [SEED, "tensorflow.compat.v2.random.set_seed", "tensorflow.group"]
    scripts = [
        fixed(
            f"{header}\nassert HERE is wanted.{name.partition('.')[2]}\n",
            replace("HERE", f"${{{name}}}"),
        )
        for header in headers
        for name in names
    ]
    code = f"import tensorflow\nfor s in {scripts!r}: exec(s, dict(wanted=tensorflow))"
    runtime.run("-c", code)


def test_one_import_serves_later_uses():
    edits = before("a", "${tensorflow.x}"), before("b", "${tensorflow.y}")
    assert fixed("def f():\n  a\n  if c:\n    b\n", *edits) == (
        f"def f():\n  {TF}\n  tf.x\n  a\n  if c:\n    tf.y\n    b\n"
    )


def test_fresh_names_are_shared_only_through_a_shared_edit():
    make = before("a", "${fresh:rng} = 1")
    fixes = [
        [make, replace("a", "${fresh:rng}.a")],
        [replace("b", "${fresh:rng}.b"), make],
        [before("c", "${fresh:rng} = 2"), replace("c", "${fresh:rng}.c")],
    ]
    assert fixed("rng\na\nb\nc\n", *fixes) == (
        "rng\nrng_2 = 1\nrng_2.a\nrng_2.b\nrng_3 = 2\nrng_3.c\n"
    )


def test_analysis_knows_of_no_starred_name_that_the_rewriter_could_clobber():
    star = "npu_bridge.npu_init"
    assert star_exports()[star].keys() <= conventions.star_exports(star).keys()


def test_one_import_after_the_last_star_serves_functions_too():
    text = "from a import *\nfirst()\nos.environ['A'] = '1'\ndef f():\n    second()\n"
    edits = [before(target, "${numpy.random.seed}(1)") for target in ("first", "second")]
    assert fixed(text, *edits).count("import numpy") == 1


def test_a_package_that_is_loaded_already_is_imported_among_the_imports():
    text = "from mindspore import nn\nsys.path.append('..')\ndef f():\n    here()\n"
    after = fixed(text, before("here", "${mindspore.set_seed}(1)"))
    assert after.startswith("import mindspore as ms\nfrom mindspore import nn\nsys.path")
