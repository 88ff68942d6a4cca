"""Each real environment holds the framework that its name promises."""

import pytest

from tests.support.runtimes import runtime_param

TENSORFLOW = "import tensorflow as tf, sklearn; print(tf.__version__)"
MINDSPORE = "import mindspore as ms; ms.Tensor([1.0]).asnumpy(); print(ms.__version__)"


@pytest.mark.parametrize(
    ("runtime", "script", "version"),
    [
        runtime_param("tf215", TENSORFLOW, "2.15."),
        runtime_param("tf26", TENSORFLOW, "2.6.5"),
        runtime_param("tf115", TENSORFLOW, "1.15."),
        runtime_param("ms", MINDSPORE, "2."),
    ],
)
def test_framework_loads(runtime, script, version, tmp_path):
    assert runtime.run("-c", script, cwd=tmp_path).stdout.splitlines()[-1].startswith(version)
