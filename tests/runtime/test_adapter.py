"""An adapter is one folder: the example in docs/architecture.md records a made-up framework."""

import os
import subprocess
import sys

import numpy as np
import pytest

import porter
from tests.support.manual import blocks
from tests.support.recordings import read_rank

IMPORTS = """\
from __future__ import annotations
from ... import recording, sources
from ...adapter import Adapter
from ...labels import Label, Weight
from ...imports import when_imported
from ...releases import Release
from ...step import Step
"""
TOY = """\
__version__ = "1.0"
class Net:
    kernel = 1.0
    def _forward(self, x):
        return self.kernel * x
    def _backward(self, x, output):
        return x * output
    def _update(self, gradient):
        self.kernel -= gradient / 8
        return self.kernel
"""
SCRIPT = """\
import porter_runtime
porter_runtime.start()
import toy
net = toy.Net()
porter_runtime.add_dump_hook(net)
net.learn(2.0)
"""


@pytest.fixture
def train(tmp_path):
    adapter = porter.copy_runtime(tmp_path) / "adapters" / "toy"
    adapter.mkdir()
    [example] = [code for code in blocks("architecture", "python") if "ADAPTER" in code]
    (adapter / "__init__.py").write_text(IMPORTS + example)
    (tmp_path / "train.py").write_text(SCRIPT)

    def train(framework):
        (tmp_path / "toy.py").write_text(framework)
        command, env = [sys.executable, "train.py"], os.environ | {"PORTER_DUMP_DIR": "dumps"}
        return subprocess.run(command, cwd=tmp_path, env=env, capture_output=True, text=True)

    return train


def test_a_new_adapter_records_with_no_change_to_the_core(train, tmp_path):
    assert train(TOY).stderr == ""
    rank = tmp_path / "dumps" / "rank_0"
    found = {it["name"]: np.load(rank / it["file"]) for it in read_rank(rank)["tensors"]}
    assert found == {"batch_x": 2, "dense": 2, "grad_kernel": 4, "weight_kernel": 0.5}


def test_a_release_that_has_moved_a_private_name_is_refused(train):
    result = train(TOY.replace("_backward", "_derive"))
    assert result.returncode == 2
    assert "cannot record Toy 1.0, which lacks toy:Net._backward" in result.stderr
