import pytest

from porter import tables
from porter.analysis.trace import Call

DENSE = "keras.layers.Dense"


@pytest.mark.parametrize(
    "source",
    [
        "import tensorflow as tf\ntf.keras.layers.Dense(1)",
        "import tensorflow.compat.v1 as t\nt.keras.layers.Dense(1)",
        "import tensorflow as tf\ntf = tf.compat.v1\nL = tf.keras.layers\nL.Dense(1)",
        "import tensorflow.keras.layers\ntensorflow.keras.layers.Dense(1)",
        "from tensorflow.python.keras.layers.core import Dense as D\nD(1)",
        "from keras.layers import *\nDense(1)",
        "from keras.layers import *\nfrom keras.models import *\nDense(1)",
        "import tf_keras as K\nK.layers.Dense(1)",
        "try:\n    import keras\nexcept ImportError:\n    keras = None\nkeras.layers.Dense(1)",
        "if old:\n    import keras\nelse:\n    from tensorflow import keras\nkeras.layers.Dense(1)",
        "def build():\n    from keras import layers\n    layers.Dense(1)\nbuild()",
        "import keras\nfrom functools import partial\npartial(keras.layers.Dense, 1)()",
        "import keras\ngetattr(keras.layers, 'Dense')(1)",
        "import keras\n{'a': keras.layers.Dense}[kind](1)",
        "import keras\nclass Mine(keras.layers.Dense):\n    pass\nMine(1)",
        "from npu_bridge.npu_init import *\ntf.keras.layers.Dense(1)",
        "import importlib\nimportlib.import_module('keras').layers.Dense(1)",
    ],
)
def test_every_spelling_has_one_name(trace, source):
    assert len(trace(source).calls(DENSE)) == 1


@pytest.mark.parametrize(
    "source",
    [
        "from other import layers\nlayers.Dense(1)",
        "from keras.layers import Dense\nDense = make()\nDense(1)",
        "from keras.layers import *\ndef Dense(n):\n    pass\nDense(1)",
        "from keras import layers\ndef f(layers):\n    layers.Dense(1)\nf(mine)",
        "from keras import layers\n[layers.Dense(1) for layers in mine]",
        "import keras\nclass A:\n    keras = 1\n    def f(self):\n        return keras\nDense(1)",
        "import keras\n'''keras.layers.Dense(1)'''",
        "import keras\nif False:\n    keras.layers.Dense(1)",
    ],
)
def test_a_look_alike_is_not_matched(trace, source):
    assert not trace(source).calls(DENSE)


def test_random_may_be_numpys(trace):
    source = "import random\nrandom.seed(1)\nfrom numpy import *\nrandom.seed(1)"
    assert [call.api for call in trace(source).of(Call)] == ["random.seed", "numpy.random.seed"]


def test_a_star_import_of_a_local_module_passes_its_imports_on(trace):
    files = {
        "train.py": "from common import *\nDense(1)\nnp.random.rand()",
        "common.py": "import numpy as np\nfrom keras.layers import *",
    }
    assert len(trace(files).calls(f"{DENSE} numpy.random.rand")) == 2


def test_a_framework_checked_out_beside_the_script_is_not_local(trace):
    files = {"train.py": "import keras\nkeras.layers.Dense(1)", "keras/__init__.py": "layers = 1"}
    assert trace(files).calls(DENSE)


def test_tables_expand_braces_and_prefer_exact_names():
    table = tables.Table([("a.* x.{y,\n z}.{1,2}", "first"), ("a.b", "second")])
    found = [table.get(name) for name in ("a.b", "a.c", "x.z.2", "x.y", "b")]
    assert found == ["second", "first", "first", None, None]
