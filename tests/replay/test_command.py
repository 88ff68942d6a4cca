"""`porter replay` on results that are written by hand, so that no framework is needed."""

import json
import shlex
import sys
from pathlib import Path

import pytest
from click.testing import CliRunner

import porter
from porter.cli.group import porter as group
from tests.dumps.writers import write_plain, write_recording
from tests.replay.results import add_trace, answering, entry, step_result, traced_recording

SCRIPT = """\
def block(x):
    return Dense(8)(x)
x = block(x)
x = leaky_relu(x) * 2
x = x + 1
"""


def run(*args):
    return CliRunner().invoke(group, ["replay", *args], catch_exceptions=False)


def at(line):
    return {"file": "train.py", "line": line}


@pytest.fixture
def faulty():
    """The command of a replay of two steps, with five faults at one line and one at another."""
    Path("train.py").write_text(SCRIPT)
    traced_recording("my npu", (0, 9))
    layer = {"name": "block", "source": at(3)}
    dense = [entry(f"dense_{n}", "fail", 2, stack=[at(3)], layer=layer) for n in range(5)]
    lines = [{"op": "LeakyRelu", "source": at(4)}, {"op": "AddV2", "source": at(5)}]
    relu = {"line": 4, "op": "LeakyRelu", "lines": lines}
    backward = entry("relu", "fail", kind="gradient", tensor="gradient of input", **relu)
    forward = entry("relu", "inherited", error=1e-4, score=300.0, **relu)
    return answering(
        step_result(entry("stem"), *dense, backward),
        step_result(entry("stem"), dense[0], forward, step=9),
    )


def test_faults_are_shown_by_line_with_the_next_command(faulty):
    Path("faults").mkdir()
    done = run("my npu", "--precision", "float16", "--", *faulty)
    assert done.exit_code == 1
    assert (
        done.stdout
        == f"""\
FAIL: 6 faults at 2 lines (steps 0, 9)
MatMul and Conv2D ran in float16, as --precision float16 says.
Checked 6 of 6 forward calls, 4 of 6 backward calls and 2 of 2 update calls.

train.py:2: 5 forward faults
    return Dense(8)(x)
      called from train.py:3
  dense_0 (Dense; inside block; steps 0, 9)
    The output is off by 5%, 25 times the 0.2% that float16 rounding allows.
    It is 0.95 times the right value.
  Also at this line: dense_1, dense_2, dense_3 and 1 more. -v shows each.

train.py:4: forward fault
    x = leaky_relu(x) * 2
  relu (LeakyRelu; steps 0, 9)
    The output is off by only 0.01% as a whole, but in places by 300 times what float16 \
rounding allows.
    It is 0.95 times the right value.
    It may also come from AddV2 at train.py:5.

For a bug report with the inputs and a script, run: porter replay 'my npu' --precision float16 \
--reproducer faults-2 -- {shlex.join(faulty)}
"""
    )
    verbose = run("my npu", "-v", "--", *faulty).stdout
    assert "dense_4 (Dense" in verbose
    assert "9     0     forward   pass       0.04%  0.2%     stem: output" in verbose


def test_an_optimizer_without_a_recorded_step_is_named():
    late, idle = {"source": at(4), "step": 5}, {"source": None}
    traced_recording("npu", undumped_optimizers=[late], idle_optimizers=[idle])
    done = run("npu", "--", *answering(step_result(entry("stem"))))
    assert done.exit_code == 0
    assert done.stdout.splitlines()[-2:] == [
        "Note: No step of the optimizer at train.py:4 was recorded, so none was checked. "
        "Its first is step 5.",
        "Note: No step of one optimizer was recorded, so none was checked. "
        "It had taken none when the recording ended.",
    ]


def test_json_lists_each_fault_once(faulty, tmp_path):
    done = run("my npu", "--output-format", "json", "--report", "out.json", "--", *faulty)
    assert Path("out.json").read_text() == done.stdout
    document = json.loads(done.stdout)
    assert (document["verdict"], len(document["tensors"])) == ("fail", 10)
    assert [it["name"] for it in document["faults"]] == [*(f"dense_{n}" for n in range(5)), "relu"]
    relu = document["faults"][-1]
    assert (relu["kind"], relu["step"], relu["rank"], relu["status"]) == ("forward", 9, 0, "fail")
    assert relu["source"] == {"file": str(tmp_path / "train.py"), "line": 4}
    assert relu["seen"] == [{"step": 0, "rank": 0}, {"step": 9, "rank": 0}]
    assert relu["reason"].startswith("In relu, the output is off by only 0.01%")
    assert relu["reason"].endswith("It may also come from AddV2 at train.py:5.")
    assert document["coverage"]["gradient"] == {"checked": 4, "total": 6}


def test_reproducers_leave_the_sandbox_and_nothing_else_does(faulty, sandbox, scratch, tmp_path):
    Path("checkpoint").write_text("mine")
    result = porter.replay("my npu", faulty, reproducer="out/bugs")
    assert result.faults[0].reproducer == tmp_path / "out/bugs/dense_0"
    assert all((fault.reproducer / "run.py").is_file() for fault in result.faults)
    assert Path("checkpoint").read_text() == "mine"
    assert not list(scratch.iterdir())


@pytest.mark.parametrize(
    ("fields", "reason"),
    [
        (
            {"tensor": "mask", "pattern": "distribution", "reason": "10.2% of it is set"},
            "the mask cannot have been drawn as the script asks. 10.2% of it is set.",
        ),
        (
            {"error": None, "score": None, "pattern": "overflow", "reason": "NaN"},
            "the output is wrong in a way that float16 rounding cannot explain. It is NaN.",
        ),
        (
            {"error": 1234.5, "allowance": 0.0, "pattern": None, "reason": None},
            "the output is off by 123,450%, where no error is allowed.",
        ),
    ],
)
def test_a_fault_without_a_ratio_has_a_reason(fields, reason):
    traced_recording("npu")
    [fault] = porter.replay("npu", answering(step_result(entry("a", "fail", **fields)))).faults
    assert fault.reason == f"In a, {reason}"


def test_a_healthy_replay_passes():
    traced_recording("npu")
    overflow = entry("b", "skipped", reason="the loss scaler absorbed this overflow")
    done = run("npu", "--in-place", "--", *answering(step_result(entry("a"), overflow)))
    assert done.exit_code == 0
    assert done.stdout.startswith("PASS: no fault in 1 tensor (step 0)\nMatMul and Conv2D ran in")
    assert "Not judged: b at train.py:1. The loss scaler absorbed this overflow." in done.stdout
    assert Path("checkpoint").exists()


def test_what_was_not_checked_is_never_a_match(scratch):
    traced_recording("npu", (0, 1, 2, 3))
    add_trace(Path("npu/rank_0/step_3"), {"unavailable": "the step ran in a device loop"})
    command = answering(
        step_result(entry("a"), entry("b", "unpinned", reason="its op has no CPU kernel")),
        step_result(step=1, unavailable="a weight has another shape"),
    )
    done = run("npu", "--", *command)
    assert done.exit_code == 2
    assert done.stdout.splitlines()[0] == (
        "INCOMPLETE: no fault in 1 tensor, but steps 1, 2, 3 could not be replayed and 1 tensor "
        "could not be checked (step 0)"
    )
    [kept] = scratch.iterdir()
    for text in (
        "Not replayed: step 1. A weight has another shape.",
        "Not replayed: step 2. The command took 3 training steps, and none of them had",
        "Not replayed: step 3. The step ran in a device loop.",
        "Not checked: b at train.py:1. Its op has no CPU kernel.",
        f"The command's log is kept in {kept}",
    ):
        assert text in done.stdout
    assert porter.replay("npu", command, steps=[0]).verdict == "incomplete"
    assert porter.replay("npu", answering(step_result()), steps=[0]).verdict == "incomplete"


def test_each_rank_is_expected_unless_another_holds_its_trace():
    traced_recording("npu")
    traced_recording("npu", rank=1, trace={"within": 0})
    both = step_result(entry("a"), entry("a", rank=1))
    assert porter.replay("npu", answering(both)).passed
    traced_recording("npu", rank=2)
    result = porter.replay("npu", answering(both))
    assert (result.ranks, [(it.step, it.rank) for it in result.missed]) == ((0, 1), [(0, 2)])


def test_a_recorded_line_is_found_in_the_recorded_project(tmp_path):
    (ported := tmp_path / "ported").mkdir()
    traced_recording("npu", project=str(ported))
    lines = [{"op": "Mul", "source": at(7), "recorded": False}]
    wrong = entry("a", "fail", recorded=True, stack=[at(2)], lines=lines)
    [fault] = porter.replay("npu", answering(step_result(wrong))).faults
    assert {fault.source.file, fault.stack[0].file} == {str(ported / "train.py")}
    assert fault.lines[0].source.file == str(tmp_path / "train.py")


def test_the_command_gets_its_variables(monkeypatch, tmp_path):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "3")
    monkeypatch.setenv("PORTER_PRECISION", "bfloat16")
    traced_recording("npu", (0, 5), portable=True)
    names = ["CUDA_VISIBLE_DEVICES", "PORTER_REPLAY", "PORTER_STEPS", "PORTER_PRECISION"]
    command = answering(step_result(entry("a"), step=5), variables=[*names, "PORTER_PORTABLE"])

    def values(**options):
        return [it.partition("=")[2] for it in porter.replay("npu", command, **options).notes]

    assert values() == ["-1", str(tmp_path / "npu"), "0,5", "None", "1"]
    chosen = values(steps=[5], precision="tf32", device="any")
    assert chosen == ["3", str(tmp_path / "npu"), "5", "tf32", "1"]


def test_a_command_that_fails_is_an_error_unless_it_has_found_a_fault():
    traced_recording("npu", (0, 1))
    with pytest.raises(porter.PorterError, match="failed with exit status 3"):
        porter.replay("npu", answering(step_result(entry("a")), status=3))
    result = porter.replay("npu", answering(step_result(entry("a", "fail")), status=3))
    assert (result.verdict, result.missed[0].reason) == ("fail", "the run failed before it")
    assert "failed with exit status 3" in result.warnings[0]
    with pytest.raises(porter.PorterError, match="nothing was replayed: no process imported"):
        porter.replay("npu", [sys.executable, "-c", ""])
    with pytest.raises(porter.PorterError, match="is damaged"):
        porter.replay("npu", answering(step_result(entry("a", "unheard of"))))


def cut(path):
    path.write_bytes(path.read_bytes()[:-2])


ONE = {0: {"x": 1.0}}
REFUSALS = {
    "No such file": lambda: None,
    "is not a recording": lambda: write_plain(Path("npu"), ONE[0]),
    "format version 1": lambda: write_recording("npu", ONE, version=1, tensors=[]),
    "with --no-replay (PORTER_REPLAYABLE=0) or by an older": lambda: write_recording("npu", ONE),
    "match grad_*. Record it again without": lambda: write_recording("npu", ONE, filter=["grad_*"]),
    "the ascend back end": lambda: write_recording("npu", ONE, backend="ascend"),
    "replayed: a loop": lambda: traced_recording("npu", trace={"unavailable": "a loop"}),
    "in rank_0, which": lambda: traced_recording("npu", rank=1, trace={"within": 0}),
    "incomplete: no memory": lambda: traced_recording("npu", status="failed", error="no memory"),
    "holds no step": lambda: traced_recording("npu", ()),
    "trace.json is damaged": lambda: cut(traced_recording("npu") / "rank_0/step_0/trace.json"),
    "trace.bin is cut": lambda: cut(traced_recording("npu") / "rank_0/step_0/trace.bin"),
    "the recording is incomplete": lambda: cut(next(traced_recording("npu").rglob("*.npy"))),
}  # fmt: skip


@pytest.mark.parametrize("message", REFUSALS)
def test_a_recording_is_refused_before_anything_runs(message):
    REFUSALS[message]()
    done = run("npu", "--", "no-such-program")
    assert done.exit_code == 2
    assert message in done.stderr


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("npu --steps 0,4-6", "lacks steps 4, 5, 6. It has 0"),
        ("npu --precision float8", "float8"),
        ("npu --precision ''", "the precision is text"),
        ("npu --reproducer npu", "npu is not empty"),
        ("npu --reproducer npu/rank_0/manifest.json/x", "is not a folder"),
        ("npu --report npu/faults.json", "a part of the dump"),
        ("npu/rank_0/step_0", "is a part of a recording: name "),
        ("", "replay DIR -- python train.py"),
    ],
)
def test_bad_arguments_are_refused_before_anything_runs(arguments, message):
    traced_recording("npu")
    done = run(*shlex.split(arguments), "--", "no-such-program", "train.py")
    assert done.exit_code == 2
    assert message in done.stderr
