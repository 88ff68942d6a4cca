import os
import sys

import pytest

from porter.compare.api import compare
from porter.errors import PorterError
from porter.verify.api import verify


def test_equal_runs_pass_silently_and_leave_nothing(script, scratch, capfd):
    result = verify(script("print('training'); dump(x=1.0)"))
    assert (result.verdict, result.kept, result.warnings) == ("pass", None, ())
    assert [tensor.step for tensor in result.tensors] == [0, 1, 9]
    assert list(scratch.iterdir()) == []
    assert capfd.readouterr() == ("", "")


def test_the_last_bit_fails_and_the_evidence_is_kept(script, scratch):
    command = script("print('training'); dump(x=1.0, y=1.0 + SECOND * 3e-16)")
    result = verify(command)
    assert (result.first_divergence.name, result.first_divergence.step) == ("y", 0)
    assert list(scratch.iterdir()) == [result.kept]
    assert (result.kept / "candidate.log").read_text() == "training\n"
    assert not compare(result.kept / "reference", result.kept / "candidate", tolerance="exact")
    assert verify(command, tolerance="float32")


def test_hash_order_is_not_hidden(script, monkeypatch):
    monkeypatch.delenv("PYTHONHASHSEED", raising=False)
    assert not verify(script("dump(labels=[int(word) for word in set(map(str, range(99)))])"))


def test_a_tensor_that_only_the_second_run_has_fails(script):
    result = verify(script("dump(x=1, y=1) if SECOND else dump(x=1)"))
    assert result.first_divergence.reason == "missing from the reference"


@pytest.mark.parametrize("own", [[], ["mine", "also mine"]])
def test_the_runtime_is_lent_alone_ahead_of_the_users_path(script, own, sandbox):
    command = script(f"""
        lent, *rest = os.environ["PYTHONPATH"].split(os.pathsep)
        names = [name for name in sorted(os.listdir(lent)) if name != "__pycache__"]
        assert names == ["porter_runtime", "sitecustomize.py"]
        assert [entry for entry in rest if not entry.startswith(lent)] == {own}
        assert (STEPS, os.environ["PORTER_STOP"]) == ([2, 5], "1")
        dump(x=1)
    """)
    assert verify(command, steps=[5, 2, 5], env={"PYTHONPATH": os.pathsep.join(own)})


def test_two_short_runs_are_compared_on_the_steps_they_reached(script):
    result = verify(script("dump([0, 1], x=1)"))
    assert result.passed
    assert [tensor.step for tensor in result.tensors] == [0, 1]
    assert result.warnings == ("both runs ended without reaching step 9; the rest was compared",)


@pytest.mark.parametrize("reached", ["[0, 1] if SECOND else STEPS", "STEPS if SECOND else [0, 1]"])
def test_a_step_that_one_run_lacks_fails(script, reached):
    assert verify(script(f"dump({reached}, x=1)")).first_divergence.step == 9


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("pass", "nothing was dumped: no process imported a framework"),
        ("dump([])", "no training step was seen"),
        ("write_recording(DIR, {}, steps_run=3)", "ended after step 2, before step 5.*--steps"),
        ("dump(x=1); raise KeyError('lr')", "exit status 1.*KeyError: 'lr'.*kept in"),
        ("dump(x=1); sys.exit(3 * SECOND)", "exit status 3"),
        ("print('last words'); os.kill(os.getpid(), 9)", "killed by SIGKILL.*last words"),
        ("os.write(2, b'\\xff 10%\\r100%\\n'); sys.exit(1)", "ended with:\n  100%\n"),
        ("write_recording(DIR, {5: {'x': 1}}, status='running')", "incomplete"),
        ("write_recording(DIR, {}, status='failed', error='disk full')", "incomplete: disk full"),
    ],
)
def test_a_run_that_cannot_be_judged_is_an_error(script, body, message):
    with pytest.raises(PorterError, match=f"(?s){message}"):
        verify(script(body), steps=[5])


@pytest.mark.parametrize(
    ("command", "options", "message"),
    [
        (["no-such-trainer"], {}, "cannot run `no-such-trainer`: command not found"),
        (["train.py"], {}, "as in `python train.py`"),
        (["python train.py"], {}, "separate words"),
        (["SEED=1", "python"], {}, "`env SEED=1 ...`"),
        ("python train.py", {}, "list of words"),
        ([], {}, "list of words"),
        (["", "train.py"], {}, "first word is empty"),
        ([sys.executable, "--epochs", 3], {}, "strings or paths, not 3"),
        ([sys.executable], {"steps": 3}, "steps are a list"),
        ([sys.executable], {"steps": []}, "whole numbers"),
        ([sys.executable], {"steps": [-1]}, "whole numbers"),
        ([sys.executable], {"tolerance": "loose"}, "the tolerance is"),
        ([sys.executable], {"cwd": "no-such-folder"}, "no such folder"),
    ],
)
def test_a_run_that_cannot_start_leaves_nothing(scratch, command, options, message):
    with pytest.raises(PorterError, match=message):
        verify(command, **options)
    assert list(scratch.iterdir()) == []


def test_quoted_output_has_no_colour_codes(scratch):
    program = r"print('\x1b[1m1/2\x1b[0m \x1b[32mloss\x1b[0m'); raise SystemExit(1)"
    with pytest.raises(PorterError, match="\n  1/2 loss\n"):
        verify([sys.executable, "-c", program])
