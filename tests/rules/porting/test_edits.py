"""What the port writes, and what it leaves alone."""

import pytest

import porter
from tests.support.linting import assert_fixes, codes, findings, fixed, texts

PORT = {"select": ["PORT"], "unsafe_fixes": True}
STEP = "import tensorflow as tf\nstep = tf.train.AdamOptimizer().minimize(loss)\n"
STAR = "from npu_bridge.npu_init import *\n"
FIT = "model = tf.keras.Sequential()\nmodel.compile('sgd', 'mse')\nmodel.fit(x, y)\n"

PATCHES = {
    "aliases, after the environment": """
         import os
         import requests
         from tensorflow import Session as Open, train
         os.environ["ASCEND_DEVICE_ID"] = "1"
        +
        +from npu_bridge.npu_init import npu_config_proto
        +
         web = requests.Session()
        -Open().run(train.AdamOptimizer().minimize(loss))
        +Open(config=npu_config_proto()).run(train.AdamOptimizer().minimize(loss))
    """,
    "a graph on either version": """
         import tensorflow.compat.v1 as tf
         tf.disable_v2_behavior()
        +
        +try:
        +    from npu_bridge import npu_init
        +except ImportError:  # TensorFlow 2
        +    import npu_device
        +    from npu_device.compat.v1 import npu_init
        +    npu_device.compat.enable_v1()
        +
         step = tf.train.AdamOptimizer().minimize(loss)
        -tf.Session(config=mine).run(step)
        +tf.Session(config=npu_init.npu_config_proto(config_proto=mine)).run(step)
    """,
    "the other half": """
         import tensorflow as tf
         from npu_bridge.npu_init import npu_config_proto
         step = tf.train.AdamOptimizer().minimize(loss)
         tf.Session(config=npu_config_proto()).run(step)
        -with tf.Session() as sess:
        +with tf.Session(config=npu_config_proto()) as sess:
             tf.train.Saver().restore(sess, "out")
         tf.Session().run(tf.image.decode_png(data))
    """,
    "nothing but the star import": """
         from npu_bridge.npu_init import *
         step = tf.train.AdamOptimizer().minimize(loss)
        -tf.Session().run(step)
        +tf.Session(config=npu_config_proto()).run(step)
         tf.train.Saver().restore(tf.Session(), "out")
    """,
    "a helper whose import was lost": """
         import tensorflow as tf
        +from npu_bridge.npu_init import npu_config_proto
         step = tf.train.AdamOptimizer().minimize(loss)
         tf.Session(config=npu_config_proto()).run(step)
    """,
    "stand-alone Keras, in a graph of its own": """
         import keras
         import tensorflow as tf
        +from npu_bridge.npu_init import set_keras_session_npu_config
         with tf.Graph().as_default():
        +    keras.backend.set_session(set_keras_session_npu_config())
             tf.set_random_seed(1)
             keras.Sequential().fit(x, y)
    """,
    "a seed that opening would discard": """
         import tensorflow as tf
        +import npu_device
         tf.random.set_seed(SEED)
         for gpu in tf.config.list_physical_devices("GPU"):
             tf.config.experimental.set_memory_growth(gpu, True)
        +
        +npu_device.open().as_default()
        +tf.compat.v1.set_random_seed(SEED)
        +
         tf.keras.Sequential().fit(x, y)
    """,
    "options that were never used": """
         import npu_device as npu
         import tensorflow as tf
         npu.global_options().precision_mode = "allow_mix_precision"
        +
        +npu.open().as_default()
        +
         tf.keras.Sequential().fit(x, y)
    """,
    "opened, but not the default": """
         import npu_device
         import tensorflow as tf
        -npu_device.open()
        +npu_device.open().as_default()
         tf.keras.Sequential().fit(x, y)
    """,
}


@pytest.mark.parametrize("patch", PATCHES.values(), ids=list(PATCHES))
def test_port(tmp_path, patch):
    assert set(assert_fixes(tmp_path, patch, **PORT)) <= {"PORT007"}
    assert porter.fix(tmp_path, **PORT).changes == ()


@pytest.mark.parametrize("module", ["tensorflow", "tensorflow.compat.v1"])
def test_a_session_is_ported_in_the_file_that_opens_it(tmp_path, module):
    files = {
        "train.py": f"import {module} as tf\nfrom devices import start\n"
        "start(tf.ConfigProto()).run(tf.train.AdamOptimizer().minimize(loss))\n",
        "devices.py": f"import {module} as tf\n\ndef start(c):\n    return tf.Session(config=c)\n",
    }
    after = fixed(tmp_path, files, **PORT)
    assert after["train.py"] == files["train.py"]
    assert "npu_config_proto(config_proto=c))" in after["devices.py"]
    assert "from npu_bridge" in after["devices.py"].partition("def start")[0]
    assert codes(tmp_path, after, select=["PORT"]) == []


def test_the_import_precedes_a_block_that_switches_eager_mode_off(tmp_path):
    script = """
        import tensorflow as tf

        if __name__ == "__main__":
            tf.compat.v1.disable_eager_execution()
            tf.keras.Sequential().fit(x, y)
    """
    head, _, block = fixed(tmp_path, script, **PORT).partition("if __name__")
    assert "import npu_init" in head
    assert "npu_init.set_keras_session_npu_config()" in block


def test_the_device_opens_before_a_module_that_makes_ops(tmp_path):
    files = {
        "train.py": "import tensorflow as tf\nfrom net import model\n"
        "model.compile(tf.optimizers.SGD())\nmodel.fit(x, y)\n",
        "net.py": "import tensorflow as tf\nmodel = tf.keras.Sequential()\n",
    }
    text = fixed(tmp_path, files, **PORT)["train.py"]
    assert text.index("npu_device.open().as_default()") < text.index("from net")


def test_seeds_from_the_same_run_follow_the_opening(tmp_path):
    script = (
        "import tensorflow as tf\ntf.config.set_visible_devices([], 'GPU')\n"
        "x = tf.random.normal([1])\n" + FIT
    )
    text = fixed(tmp_path, script, select=["PORT", "RND"], unsafe_fixes=True)
    assert (
        text.index("set_visible") < text.index("npu_device.open") < text.rindex("set_random_seed")
    )


PORTED = {
    "converted": STAR + STEP + "tf.Session(config=npu_config_proto()).run(step)",
    "left to the converter's import": STAR + STEP + "tf.train.MonitoredSession().run(step)",
    "converted Keras": STAR + FIT,
    "home-made helper": STEP
    + texts("""
        from npu_bridge.estimator import npu_ops

        def add_npu(config):
            config.graph_options.rewrite_options.custom_optimizers.add().name = "NpuOptimizer"

        config = tf.ConfigProto()
        add_npu(config)
        tf.Session(config=config).run(step)
    """)["train.py"],
    "helper out of sight": STAR + STEP + "import site_npu\n"
    "tf.Session(config=site_npu.config()).run(step)",
    "in place": STAR + STEP + "c = tf.ConfigProto()\nnpu_config_proto(c)\n"
    "tf.Session(config=c).run(step)",
    "a switch": STAR + STEP + "if args.use_npu:\n    s = tf.Session(config=npu_config_proto())\n"
    "else:\n    s = tf.Session()\ns.run(step)",
    "NPUEstimator": STAR + "NPUEstimator(f, config=NPURunConfig()).train(input_fn=g)",
    "session_config": STAR + "run = tf.estimator.RunConfig(session_config=npu_config_proto())\n"
    "tf.estimator.Estimator(f, config=run).train(g)",
    "MindSpore": "import mindspore as ms\nms.Model(net).train(1, data)",
}


@pytest.mark.parametrize("script", PORTED.values(), ids=list(PORTED))
def test_nothing_to_port(tmp_path, script):
    assert findings(tmp_path, script, select=["PORT"]) == []


def test_it_must_be_asked_for(tmp_path):
    script = STEP + "tf.Session().run(step)\n"
    assert "PORT001" not in codes(tmp_path, script)
    assert fixed(tmp_path, script, select=["PORT"]) == script
    assert codes(tmp_path, {".porter.yaml": "device: gpu\n"}, select=["PORT"]) == []


@pytest.mark.parametrize(
    ("version", "call"), [("1.15", "set_keras_session_npu_config()"), ("2.6", "npu_device.open()")]
)
def test_plain_keras_needs_the_setting(tmp_path, version, call):
    script = "import tensorflow as tf\n" + FIT
    (finding,) = findings(tmp_path, script, select=["PORT"])
    assert "`framework-version`" in finding.message
    assert finding.fix is None
    files = {"train.py": script, ".porter.yaml": f"framework-version: {version}\n"}
    assert call in fixed(tmp_path, files, **PORT)["train.py"]


@pytest.mark.parametrize(
    ("code", "line"),
    [
        ("PORT006", "import horovod.tensorflow as h\nh.init()"),
        ("PORT006", "tf.distribute.MirroredStrategy()"),
        ("PORT006", "tf.contrib.nccl.all_sum(grads)"),
        ("PORT006", "tf.train.Server(cluster)"),
        ("PORT006", "for i in range(n):\n    with tf.device('/gpu:%d' % i): pass"),
        ("PORT006", "for i in range(2):\n    with tf.device(f'/GPU:{i}'): pass"),
        ("PORT006", "for i in (0, 1):\n    with tf.device('/gpu:{}'.format(i)): pass"),
        ("PORT007", "tf.contrib.tpu.TPUEstimator(f).train(g)"),
        ("PORT001", "import site_options\ntf.Session(**site_options.get()).run(step)"),
    ],
)
def test_reported_and_left_as_it_is(tmp_path, code, line):
    ending = "" if code == "PORT001" else "tf.Session().run(step)\n"
    script = f"{STEP}{line}\n{ending}"
    assert fixed(tmp_path, script, **PORT) == script
    assert codes(tmp_path, script, select=["PORT"]) == [code]


def test_eager_mode_on_tensorflow_1(tmp_path):
    script = "import tensorflow as tf\ntf.enable_eager_execution()\n" + FIT
    assert fixed(tmp_path, script, **PORT) == script
    assert codes(tmp_path, script, select=["PORT"]) == ["PORT007"]


@pytest.mark.parametrize(
    ("left", "line"),
    [
        (["PORT008"], "with tf.device('/gpu:0'): pass"),
        (["PORT007"], "tf.contrib.cudnn_rnn.CudnnLSTM(1, 8)"),
        (["PORT007"], "tf.train.shuffle_batch([x], 8, 100, 10)"),
        (["PORT007"], "tf.placeholder(tf.float64)"),
        (["PORT007"], "tf.py_func(f, [x], tf.float32)"),
        ([], "tf.data.Dataset.range(3).map(lambda x: tf.py_func(f, [x], tf.float32))"),
        (
            [],
            "tf.flags.DEFINE_bool('use_tpu', False, '')\n"
            "if tf.flags.FLAGS.use_tpu:\n    tf.contrib.tpu.CrossShardOptimizer(o)",
        ),
    ],
)
def test_the_rest_is_ported(tmp_path, left, line):
    after = fixed(tmp_path, f"{STEP}{line}\ntf.Session().run(step)\n", **PORT)
    assert "tf.Session(config=npu_config_proto())" in after
    assert codes(tmp_path, after, select=["PORT"]) == left
