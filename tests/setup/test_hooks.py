"""Real commits in a scratch repository, through the real pre-commit."""

import shutil
import sys

import pytest
import yaml

from tests.rules.gxnpuc import configs
from tests.setup.support import UNSEEDED_SCRIPT
from tests.support.manual import blocks
from tests.support.notebooks import notebook, sources, without_sources

TRAIN = """\
import numpy as np

from network import build_model

model = build_model()
model.fit(np.ones((8, 4)), np.ones((8, 1)), shuffle=False)
"""
CONSTANT_NETWORK = """\
import tensorflow as tf


def build_model():
    model = tf.keras.Sequential([tf.keras.layers.Dense(1, kernel_initializer="zeros")])
    model.compile("sgd", "mse")
    return model
"""
PRETRAINED_NETWORK = """\
import tensorflow as tf


def build_model():
    model = tf.keras.Sequential([tf.keras.layers.Dense(1, kernel_initializer="he_normal")])
    model.compile("sgd", "mse")
    model.fit(tf.zeros((8, 4)), tf.zeros((8, 1)))
    return model
"""


class Repository:
    def __init__(self, path, shell, snapshot):
        self.path, self.shell, self.snapshot = path, shell, snapshot
        self.git("init")
        shell.run(sys.executable, "-m", "pre_commit", "install", cwd=path)

    def git(self, *args, status=0):
        return self.shell.run("git", *args, cwd=self.path, status=status)

    def use(self, hook, *args):
        revision = self.shell.run("git", "rev-parse", "HEAD", cwd=self.snapshot).strip()
        config = yaml.safe_load(blocks("adopting", "yaml")[0])
        [source] = config["repos"]
        source.update(repo=str(self.snapshot), rev=revision)
        if hook != "porter-check":
            source["hooks"] = [{"id": hook, "args": list(args)}]
        (self.path / ".pre-commit-config.yaml").write_text(yaml.safe_dump(config))

    def commit(self, *, accepted):
        """Commit everything, check whether that made a commit, and return the hooks' output."""
        before = self.git("rev-list", "--all")
        self.git("add", "--all")
        output = self.git("commit", "--message", "Train", status=0 if accepted else 1)
        assert (self.git("rev-list", "--all") != before) == accepted
        assert ("Passed" if accepted else "Failed") in output
        return output


@pytest.fixture
def repository(tmp_path, shell, snapshot):
    return Repository(tmp_path, shell, snapshot)


def test_blocked_then_fixed_then_accepted(repository):
    script = repository.path / "train.py"
    shutil.copy(UNSEEDED_SCRIPT, script)

    repository.use("porter-check")
    output = repository.commit(accepted=False)
    assert "RND" in output
    assert "DMP" in output
    assert script.read_bytes() == UNSEEDED_SCRIPT.read_bytes()

    repository.use("porter-fix", "--seed", "7")
    assert "files were modified by this hook" in repository.commit(accepted=False)

    repository.use("porter-check")
    repository.commit(accepted=True)
    assert "np.random.seed(7)" in repository.git("show", "HEAD:train.py")


def test_a_fault_in_an_imported_module_alone_blocks_the_commit(repository):
    network = repository.path / "network.py"
    network.write_text(CONSTANT_NETWORK)
    (repository.path / "train.py").write_text(TRAIN)
    repository.use("porter-fix")
    repository.commit(accepted=False)
    repository.commit(accepted=True)

    network.write_text(PRETRAINED_NETWORK)
    repository.use("porter-check")
    output = repository.commit(accepted=False)
    assert "train.py" not in repository.git("diff", "--cached", "--name-only")
    assert "network.py:" in output

    repository.use("porter-fix")
    assert "files were modified by this hook" in repository.commit(accepted=False)

    repository.use("porter-check")
    repository.commit(accepted=True)
    assert "set_random_seed(1234)" in repository.git("show", "HEAD:train.py")
    assert "add_dump_callback()" in repository.git("show", "HEAD:train.py")
    assert "porter_runtime" not in repository.git("show", "HEAD:network.py")


def test_a_notebook_goes_through_both_hooks(repository):
    before = notebook("%matplotlib inline", CONSTANT_NETWORK, "%%time\nbuild_model().fit(x, y)")
    (repository.path / "训练 1.ipynb").write_bytes(before)
    repository.use("porter-check")
    assert "训练 1.ipynb:cell 3:2:1" in repository.commit(accepted=False)

    repository.use("porter-fix")
    assert "files were modified by this hook" in repository.commit(accepted=False)
    repository.commit(accepted=True)
    after = repository.git("show", "HEAD:训练 1.ipynb")
    assert "add_dump_callback()" in sources(after)[1]
    assert without_sources(after) == without_sources(before)


def test_a_gxnpuc_config_goes_through_both_hooks_without_its_graph(repository):
    (repository.path / "npu.yaml").write_text(configs.config(compress="true  # Smaller"))
    repository.use("porter-check")
    assert "npu.yaml:7:1" in repository.commit(accepted=False)

    repository.use("porter-fix")
    assert "files were modified by this hook" in repository.commit(accepted=False)
    repository.commit(accepted=True)
    assert repository.git("show", "HEAD:npu.yaml") == configs.config(COMPRESS="true  # Smaller")


@pytest.mark.parametrize("hook", ["porter-check", "porter-fix"])
def test_a_commit_with_nothing_to_check_is_accepted(repository, hook):
    (repository.path / "labels.yaml").write_text("classes: [cat, dog]\n")
    repository.use(hook)
    repository.commit(accepted=True)

    (repository.path / "pyproject.toml").write_text('[tool.porter]\nexclude = ["vendored"]\n')
    (repository.path / "vendored").mkdir()
    shutil.copy(UNSEEDED_SCRIPT, repository.path / "vendored")
    repository.commit(accepted=True)
