import sys
import tempfile
import textwrap
from pathlib import Path

import pytest

PREAMBLE = f"""\
import os, sys
from pathlib import Path
sys.path.append({str(Path(__file__).parents[2])!r})
from porter_runtime.settings import parse_steps
from tests.dumps.writers import save, write_recording

DIR = os.environ["PORTER_DUMP_DIR"]
STEPS = sorted(parse_steps(os.environ["PORTER_STEPS"]))
SECOND = os.path.basename(DIR) == "candidate"

def dump(steps=STEPS, **tensors):
    write_recording(DIR, {{step: tensors for step in steps}})
"""


@pytest.fixture(autouse=True)
def scratch(tmp_path, monkeypatch):
    """The temporary folder that porter sees, in this process and in its children."""
    folder = tmp_path / "scratch"
    folder.mkdir()
    monkeypatch.setenv("TMPDIR", str(folder))
    monkeypatch.setattr(tempfile, "tempdir", str(folder))
    monkeypatch.chdir(tmp_path)
    return folder


@pytest.fixture(params=["default", "mirror"])
def sandbox(request, monkeypatch):
    """Each way to protect files. The default is the overlay for a user who may mount."""
    monkeypatch.setenv("PORTER_NO_OVERLAY", "1" if request.param == "mirror" else "0")
    return request.param


@pytest.fixture
def script(tmp_path):
    """Makes the command for a script that writes recordings without training anything."""

    def script(body):
        path = tmp_path / "train.py"
        path.write_text(PREAMBLE + textwrap.dedent(body))
        return [sys.executable, str(path)]

    return script


@pytest.fixture
def train():
    """The command of a script that trains under the real runtime, in a folder of its own."""
    return [sys.executable, str(Path(__file__).with_name("trainer.py"))]
