"""The other commands name `porter replay` where it is the next step, and ignore its traces."""

import shlex
import sys
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner

import porter
from porter.cli.group import porter as group
from tests.dumps.writers import write_recording
from tests.replay.results import add_trace, traced_recording

TRAINER = f"""\
import os, pathlib, sys
sys.path.append({str(Path(__file__).parents[2])!r})
import numpy as np
from tests.dumps.writers import write_recording
from tests.replay.results import add_trace

folder = pathlib.Path(os.environ["PORTER_DUMP_DIR"])
write_recording(folder, {{0: {{"x": np.linspace(1, 2, 99).astype(os.environ["TYPE"])}}}})
if os.environ["PORTER_REPLAYABLE"] == "1":
    add_trace(folder / "rank_0/step_0", "--loop" in sys.argv and {{"unavailable": "a loop"}})
"""
COMMAND = [sys.executable, "my train.py", "--name", "it's"]


def run(*args, dtype="float32"):
    Path("my train.py").write_text(TRAINER)
    return CliRunner().invoke(group, args, env={"TYPE": dtype}, catch_exceptions=False)


def advised(output):
    [line] = [it for it in output.splitlines() if "porter replay" in it]
    return shlex.split(line[line.index("porter replay") :])[2:]


def test_record_names_replay_unless_it_is_left_out():
    done = run("record", "my npu", "--steps", "0", "--", *COMMAND)
    assert advised(done.stdout) == ["my npu", "--", *COMMAND]
    done = run("record", "small", "--no-replay", "--steps", "0", "--", *COMMAND)
    assert (done.exit_code, "porter replay" in done.stdout) == (0, False)
    done = run("record", "looped", "--steps", "0", "--", *COMMAND, "--loop")
    assert done.stdout.endswith("Note: step 0 cannot be replayed: a loop\n")


def test_a_pass_that_allows_for_rounding_keeps_its_recording_for_replay(scratch):
    run("record", "gpu", "--steps", "0", "--", *COMMAND)
    same = run("verify", "--against", "gpu", "--", *COMMAND)
    assert (same.exit_code, "porter replay" in same.stdout) == (0, False)
    assert not list(scratch.iterdir())

    rounded = run("verify", "--against", "gpu", "--", *COMMAND, "--npu", dtype="float16")

    recording, *rest = advised(rounded.stdout)
    assert (rounded.exit_code, rest) == (0, ["--", *COMMAND])
    assert Path(recording, "rank_0/step_0/trace.json").exists()


@pytest.mark.parametrize("is_traced", [True, False])
def test_a_failure_between_two_tensors_names_replay_if_there_is_a_trace(is_traced):
    a, facts = np.linspace(1, 2, 99, dtype="float32"), {"b": {"inputs": ["a"]}}
    write_recording("gpu", {0: {"a": a, "b": a}}, facts=facts)
    write_recording("-npu", {0: {"a": a, "b": a * np.float32(1.5)}}, facts=facts)
    if is_traced:
        add_trace(Path("-npu/rank_0/step_0"))
    comparison = porter.compare("gpu", "-npu")
    assert comparison.first_divergence.after == ("a",)
    assert comparison.replay_command == ("porter replay ./-npu -- COMMAND" if is_traced else None)


def test_a_step_by_itself_is_compared_without_its_trace():
    steps = [traced_recording(name) / "rank_0/step_0" for name in "ab"]
    comparison = porter.compare(*steps)
    assert ([it.name for it in comparison.tensors], comparison.warnings) == (["x"], ())
