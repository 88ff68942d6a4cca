"""The verdict on whole runs. The trainer and its faults are in long_trainer.py."""

import json
import linecache
import shlex
import shutil
import sys
from pathlib import Path

import pytest
from click.testing import CliRunner

import porter
from porter.cli.record import record
from porter.dumps.ranges.report import measure
from porter.verify.recorder import training_progress
from tests.compare.runs import text

TRAINER = Path(__file__).with_name("long_trainer.py")


def command(*faults, steps=400):
    return [sys.executable, str(TRAINER), str(steps), *faults]


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    """Gives the recording of a whole run, which tests must not change."""
    folder = tmp_path_factory.mktemp("histories")

    def run(*faults, steps=400):
        path = folder / "-".join([str(steps), *faults])
        if not path.exists():
            porter.record(path, command(*faults, steps=steps), full=True, cwd=folder, in_place=True)
        return path

    return run


def code_at(source):
    return linecache.getline(source.file, source.line)


def test_equal_runs_agree_in_every_step(run, tmp_path):
    comparison = porter.compare(run(), shutil.copytree(run(), tmp_path / "copy"))
    assert comparison.passed
    assert "History: the checksums agree in all 400 steps" in text(comparison)
    assert "Rule" not in text(comparison)


def test_a_healthy_half_run_passes_with_the_rule_and_the_gap(run):
    comparison = porter.compare(run(), run("half"))
    [curve] = comparison.history.curves
    assert comparison.passed, text(comparison)
    assert 0 < curve.mean_gap < 1e-3
    assert f"Mean gap of the loss over 400 steps: {curve.mean_gap:.2%}" in text(comparison)
    assert f"Rule: {comparison.history.rule}" in text(comparison)


def test_rounding_that_no_type_shows_passes_only_in_a_long_run(run):
    long = porter.compare(run(), run("rounding"))
    assert (long.passed, long.rounding, long.first_rounding.name) == (True, "float16", "hidden")
    assert not porter.compare(run(), run("rounding"), tolerance="float32").passed
    assert porter.compare(run(), run("rounding", "undecayed")).first_divergence.step == 200
    short = porter.compare(run(steps=20), run("rounding", steps=20))
    assert (short.passed, short.suggested_tolerance) == (False, "float16")


@pytest.mark.parametrize("device", [(), ("half",)], ids=["one machine", "two devices"])
@pytest.mark.parametrize(
    ("fault", "kind", "step"),
    [
        ("undecayed", "learning_rate", 200),
        ("reshuffled@40", "data_order", 40),
        ("forward@123", "forward", 123),
        ("gradient@99", "gradient", 99),
        ("update@77", "update", 77),
    ],
)
def test_a_late_fault_is_named_at_its_step(run, device, fault, kind, step):
    comparison = porter.compare(run(), run(fault, *device))
    first = comparison.first_divergence
    assert (first.kind, first.step) == (kind, step), text(comparison)
    assert f"the runs part at step {step}" in text(comparison).splitlines()[0]
    dump, replay = map(shlex.split, (comparison.dump_command, comparison.replay_command))
    assert dump == [
        *("porter", "record", f"step-{step}", "--steps", str(step), "--"),
        *command(fault, *device),
    ]
    assert replay == ["porter", "replay", f"step-{step}", "--", *command()]
    assert text(comparison).endswith(comparison.replay_command)


def test_one_machine_says_whether_the_data_or_the_computation_differs_first(run):
    data, forward = (
        porter.compare(run(), run(fault), tolerance="exact").first_divergence
        for fault in ("reshuffled@40", "forward@123")
    )
    assert data.reason.startswith("the data differs first")
    assert forward.reason.startswith("the computation differs first: from equal batches")
    assert code_at(forward.source).endswith("# line of hidden\n")


def test_a_large_difference_from_equal_weights_is_named_however_early(run):
    first = porter.compare(run(steps=12), run("forward@3", steps=12)).first_divergence
    assert (first.step, first.name) == (3, "hidden")


def test_one_bit_fails_only_an_exact_comparison(run):
    sides = run(), run("last_bit@150")
    assert porter.compare(*sides, tolerance="exact").first_divergence.step == 150
    assert porter.compare(*sides).passed


def test_a_gap_that_grows_fails_and_further_references_widen_what_is_allowed(run):
    growing = run("half", "growing@150")
    first = porter.compare(run(), growing).first_divergence
    assert first.kind == "loss_gap"
    assert abs(first.step - 150) <= 10
    comparison = porter.compare([run(), run("growing@100"), run("growing@170")], growing)
    assert comparison.passed, text(comparison)
    assert "standard deviations of the references" in comparison.history.rule


def test_a_further_reference_must_be_long_enough(run):
    with pytest.raises(porter.PorterError, match="has only 100 of the 400 steps"):
        porter.compare([run(), run(steps=100)], run("half"))


@pytest.mark.parametrize("side", ["reference", "candidate"])
def test_an_overflow_is_named_with_its_side_and_its_step_is_dumped(run, side):
    sides = run("robust", "outlier@263"), run("robust", "outlier@263", "half")
    comparison = porter.compare(*(sides if side == "candidate" else sides[::-1]))
    first, overflow = comparison.first_divergence, comparison.first_overflow
    assert (first.kind, first.step, first.name) == ("overflow", 263, "hidden")
    assert (overflow.runs, overflow.rank, overflow.harmful) == ((side,), 0, True)
    assert code_at(overflow.source).endswith("# line of hidden\n")
    assert list(overflow.dumped.glob("hidden.0.*.npy"))


def test_a_batch_beyond_float16_is_named_though_its_layer_hides_it(run):
    shared = "bounded", "robust", "outlier@263"
    first = porter.compare(run(*shared), run(*shared, "half", "scaler@263")).first_divergence
    assert (first.kind, first.step, first.name) == ("overflow", 263, "batch")


def test_a_value_that_stops_at_the_largest_float16_is_an_overflow(run):
    shared = "robust", "outlier@263"
    overflow = porter.compare(run(*shared), run(*shared, "half", "saturating")).first_overflow
    assert (overflow.kind, overflow.step, overflow.name) == ("saturation", 263, "hidden")


@pytest.mark.parametrize("fault", ["scaler@120", "masked"])
def test_what_a_loss_scaler_absorbs_or_a_mask_holds_is_no_overflow(run, fault):
    assert not any(row["overflow"] for row in porter.read_history(run("half", fault)))
    assert porter.compare(run(*[fault] * (fault == "masked")), run("half", fault)).passed


@pytest.mark.parametrize("step", [0, 1, 9])
def test_a_skip_in_a_dumped_step_leaves_a_long_run_to_its_history(run, step):
    comparison = porter.compare(run(), run("half", f"scaler@{step}"))
    assert comparison.passed, text(comparison)
    assert any(f"loss scaler skipped step {step}," in it for it in comparison.warnings)
    assert not porter.compare(run(steps=20), run("half", f"scaler@{step}", steps=20)).passed


@pytest.mark.parametrize("step", [0, 300])
def test_a_loss_scaler_that_skips_on_and_on_fails(run, step):
    first = porter.compare(run(), run("half", f"stalled@{step}")).first_divergence
    assert (first.kind, first.step) == ("gradient", step)


@pytest.mark.parametrize("rates", [(), ("by_hand",)], ids=["rates", "no rates"])
def test_a_schedule_may_lag_by_the_skipped_updates_but_must_catch_up(run, rates):
    comparison = porter.compare(run(*rates), run(*rates, "half", "skipping", "lagging"))
    assert comparison.passed, text(comparison)
    undecayed = run(*rates, "half", "skipping", "undecayed")
    assert porter.compare(run(*rates), undecayed).first_divergence.step == 200


def test_a_loss_that_falls_to_the_floor_of_float16_passes(run):
    comparison = porter.compare(run("noiseless"), run("noiseless", "half"))
    [curve] = comparison.history.curves
    assert curve.candidate_loss[-1] > 100 * curve.reference_loss[-1]
    assert comparison.passed, text(comparison)


def test_ranges_name_a_batch_of_a_step_that_was_not_dumped(run):
    [finding, *_] = measure(run("robust", "outlier@263")).findings
    assert (finding.name, finding.kind, finding.step) == ("batch", "overflow", 263)


def test_a_step_that_is_dumped_already_is_not_dumped_again():
    faults = command("half", "outlier@5")
    output = CliRunner().invoke(record, ["step-5", "--steps", "5", "--", *faults]).stdout
    assert "The tensors of step 5 are in " in output
    assert "porter record" not in output


def test_a_skipped_decay_is_named_where_the_rate_is_out_of_reach(run):
    first = porter.compare(run("by_hand"), run("by_hand", "half", "undecayed")).first_divergence
    assert (first.kind, first.step) == ("update", 200)


def test_the_rank_that_overflows_is_named():
    line = shlex.join(command("half", "outlier@30", steps=40))
    ranks = ["sh", "-c", f"RANK_ID=0 {line} & RANK_ID=1 {line}; wait"]
    overflow = porter.record("npu", ranks, full=True, env={"RANK_SIZE": "2"}).first_overflow
    assert (overflow.rank, overflow.step, overflow.name) == (1, 30, "hidden")


def test_a_script_that_raises_on_a_nan_still_gets_its_verdict(run):
    faults = command("half", "outlier@263", "raising")
    first = porter.verify(faults, against=run("outlier@263", steps=264)).first_divergence
    assert (first.kind, first.step, first.name) == ("overflow", 263, "hidden")

    result = CliRunner().invoke(record, ["npu", "--full", "--", *faults])
    assert result.exit_code == 1
    assert "First overflow: hidden at " in result.stdout
    assert "(step 263, output)" in result.stdout
    assert "porter record step-263 --steps 263 -- " in result.stdout


def test_a_history_survives_a_kill(tmp_path):
    with pytest.raises(porter.PorterError):
        porter.record("npu", command("killed@57"), full=True)
    with open("npu/rank_0/history.jsonl", "a") as file:
        file.write('{"step":58,"skip')
    rows = list(porter.read_history("npu"))
    assert [row["step"] for row in rows] == list(range(58))
    assert rows[-1]["learning_rate"] == 0.02
    assert rows[-1]["peak:hidden"] > 0 == rows[-1]["non_finite:hidden"]


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda lines: lines[:300], "has 300 of its 400 steps"),
        (lambda lines: lines[:5] + lines[6:], "damaged at line 6: it has step 6, and not 5"),
        (lambda lines: [*lines[:5], "[]\n", *lines[6:]], "damaged at line 6"),
    ],
)
def test_a_damaged_history_gives_no_verdict(run, tmp_path, damage, message):
    path = shutil.copytree(run(), tmp_path / "copy") / "rank_0" / "history.jsonl"
    path.write_text("".join(damage(path.read_text().splitlines(keepends=True))))
    with pytest.raises(porter.PorterError, match=message):
        porter.compare(run(), tmp_path / "copy")


def test_a_history_that_porter_failed_to_compute_cannot_pass(run):
    recording = porter.record("npu", command("unsummarized@50"), full=True)
    assert any("ValueError: no such luck" in it for it in recording.warnings)
    with pytest.raises(porter.PorterError, match=r"lacks values.*no such luck"):
        porter.compare(run(), "npu")


def test_a_run_without_a_history_is_judged_by_its_tensors(run):
    porter.record("npu", command(), full=True, history=False)
    comparison = porter.compare(run(), "npu")
    assert (comparison.passed, comparison.history) == (True, None)
    with pytest.raises(porter.PorterError, match="holds no history"):
        porter.read_history("npu")


def test_the_reports_have_the_curves_and_the_step(run, tmp_path):
    comparison = porter.compare(run(steps=3000), run("half", "undecayed", steps=3000))
    for name in ("report.json", "report.html"):
        porter.write_report(comparison, tmp_path / name)
    report = json.loads((tmp_path / "report.json").read_text())
    assert report["first_divergence"]["step"] == 200
    assert len(report["history"]["curves"][0]["candidate_loss"]) == 400
    page = (tmp_path / "report.html").read_text()
    assert page.count('class="curve candidate"') == page.count(">step 200</text>") == 2
    assert page.index('id="curves"') < page.index('class="failure"')


@pytest.mark.parametrize(
    ("arguments", "line"),
    [
        ((1500, 6000, 0.25, 10, 500), "1,500 of 6,000 steps run, loss 0.25, 1:30 left"),
        ((1500, None, None, 10, 500), "1,500 steps run"),
        ((20, 10, 2.0, 1, 5), "20 steps run, loss 2"),
    ],
)
def test_progress_shows_the_steps_the_loss_and_the_time_left(arguments, line):
    assert training_progress(*arguments) == line


RESHUFFLING = """\
import os
import tensorflow as tf

rows = tf.data.Dataset.from_tensor_slices((tf.eye(8), tf.ones((8, 1))))
rows = rows.shuffle(8, 1, reshuffle_each_iteration="PORTED" not in os.environ)
model = tf.keras.Sequential([tf.keras.layers.Dense(1)])
model.compile("sgd", "mse")
model.fit(rows.batch(2), epochs=3, verbose=0)
"""


def test_portable_mode_does_not_hide_a_port_that_stops_reshuffling(tmp_path):
    (tmp_path / "train.py").write_text(RESHUFFLING)
    train = [sys.executable, "train.py"]
    porter.record("gpu", train, portable=True, full=True)
    first = porter.verify(train, against="gpu", portable=True, env={"PORTED": "1"}).first_divergence
    assert (first.kind, first.step, first.source.line) == ("data_order", 4, 5)
    assert first.reason == "only the reference shuffles its data anew in each epoch"
