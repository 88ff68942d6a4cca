"""Real frameworks, from `record` to the verdict of `replay`."""

import linecache
import os
import shlex
import shutil
from pathlib import Path

import pytest

import porter
from tests.support.runtimes import LOCAL, Runtime
from tests.support.training import CASES

DEMO = CASES.parent / "demo"


def blamed(result):
    return [(it.kind, linecache.getline(it.source.file, it.source.line)) for it in result.faults]


def test_a_planted_fault_is_named_under_float16_and_reproduced():
    command = [Runtime(LOCAL).python, shutil.copy(DEMO / "train.py", os.getcwd())]
    porter.fix("train.py")
    assert porter.record("npu", command, env={"PYTHONPATH": str(DEMO / "simulated_npu")}).replayable

    result = porter.replay("npu", command, reproducer="faults")

    [(kind, line)] = blamed(result)
    assert (kind, "GlobalAveragePooling2D" in line) == ("forward", True)
    assert "0.893 times the right value" in result.faults[0].reason
    assert (result.steps, result.missed, result.unpinned) == ((0, 1, 9), (), ())
    assert set(result.precision.values()) == {"float16"}
    assert result.faults[0].reproducer.parent == Path("faults").absolute()
    # It exits with 0 where the op is computed rightly, as it is here.
    Runtime(LOCAL).run(result.faults[0].reproducer / "reproduce.py")


@pytest.mark.runtimes
@pytest.mark.parametrize(
    ("case", "runtime"), [("one-cast-loosens-all", "tf115"), ("keras-functional-op", "tf215")]
)
def test_the_command_that_verify_advises_names_the_line(case, runtime):
    script = shutil.copy(CASES / "verdicts" / f"{case}.py", os.getcwd())
    command = [Runtime(runtime).python, script]
    porter.record("gpu", command, steps=[0], portable=True)
    verified = porter.verify(command, against="gpu", portable=True, env={"PORTED": "1"})

    _, _, recording, _, *advised = shlex.split(verified.replay_command)
    result = porter.replay(recording, advised)

    [(kind, line)] = blamed(result)
    assert (kind, "leaky_relu" in line) == ("forward", True)
