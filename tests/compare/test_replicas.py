"""Whether the replicas within each run agree."""

import json
import shutil
from collections import Counter
from xml.etree import ElementTree

import numpy as np
import pytest
from click.testing import CliRunner

from porter import compare
from porter.cli.compare import compare as command
from porter.dumps.npy import StoredArray
from tests.compare.ranks import SHAPES, Job, adam, adamw, clipped, sgd
from tests.compare.runs import A, B, record, text
from tests.dumps.writers import write_plain

FIRST, KERNEL, ALL = ("hidden_kernel",), ("out_kernel",), tuple(SHAPES)
HOROVOD = {"replicated_by": "Horovod"}


@pytest.fixture
def twice(tmp_path):
    """Compares two equal runs of a job."""

    def run(job, tolerances=None, **options):
        first = job.record(tmp_path / "a", **options)
        return compare(first, shutil.copytree(first, tmp_path / "b"), tolerances=tolerances)

    return run


def statuses(comparison):
    return [(it.ranks, it.status) for it in comparison.replicas]


def blamed(comparison):
    it = comparison.first_disagreement
    assert not comparison.passed
    return it.kind, it.name, it.step, it.rank


@pytest.mark.parametrize(
    "job",
    [
        Job(),
        Job(optimizer=adamw),
        Job(dumps_average=True, optimizer=adam),
        Job(steps=(5,)),
        Job(ranks=4, own_first=True),
        Job(ranks=4, own_first=True, optimizer=adam),
        Job(same_start=False, broadcast=ALL),
        Job(same_start=False, broadcast=ALL, optimizer=adam, steps=(0, 9)),
    ],
)
def test_healthy_replicas_are_found_and_agree(twice, job):
    result = twice(job)
    assert result.passed
    assert statuses(result) == [(tuple(range(job.ranks)), "agree")]
    assert ", in both runs, on 4 trained weights" in text(result)


@pytest.mark.parametrize("optimizer", [sgd, adam, adamw, clipped])
@pytest.mark.parametrize(
    "options", [{}, {"same_start": False}, {"same_data": True, "rates": {1: 2, 2: 0}}]
)
def test_folds_ensembles_and_sweeps_are_not_replicas(twice, optimizer, options):
    result = twice(Job(ranks=3, groups=[], optimizer=optimizer, **options))
    assert result.passed
    assert statuses(result) == [((0, 1, 2), "independent")]
    assert "Not treated as replicas: ranks 0, 1, 2, in both runs" in text(result)


@pytest.mark.parametrize("optimizer", [sgd, adam])
@pytest.mark.parametrize(
    ("options", "step", "rank"),
    [
        ({"left_out": {1: FIRST}}, 0, 1),
        ({"left_out": {1: ALL}}, 0, 1),
        ({"left_out": {0: ALL}}, 0, 0),
        ({"left_out": {1: ALL}, "during": range(4, 10)}, 9, 1),
        ({"left_out": {0: ALL}, "during": range(1, 10), "ranks": 3}, 1, 0),
        ({"left_out": {2: ALL}, "dumps_average": True, "ranks": 3}, 0, 2),
        ({"left_out": {1: FIRST}, "same_start": False, "broadcast": ALL}, 1, 1),
    ],
)
def test_a_gradient_that_is_left_out_fails_equal_runs(twice, optimizer, options, step, rank):
    result = twice(Job(optimizer=optimizer, **options))
    assert blamed(result) == ("not_averaged", "weight_hidden_kernel", step, rank)


def test_the_root_of_the_broadcast_can_be_at_fault(twice):
    result = twice(Job(left_out={0: KERNEL}, same_start=False, broadcast=ALL))
    assert blamed(result) == ("not_averaged", "weight_out_kernel", 1, 0)


@pytest.mark.parametrize(
    ("job", "name"),
    [
        (Job(same_start=False), "initial_hidden_kernel"),
        (Job(same_start=False, optimizer=adam), "initial_hidden_kernel"),
        (Job(same_start=False, broadcast=FIRST), "initial_out_kernel"),
    ],
)
def test_a_missing_broadcast_is_a_fault_of_its_own(twice, job, name):
    assert blamed(twice(job)) == ("no_broadcast", name, 0, 1)


def test_a_setting_that_differs_is_the_cause(twice):
    result = twice(Job(rates={1: 2}))
    assert blamed(result) == ("replica_drift", "weight_hidden_kernel", 0, 1)
    assert "learning_rate is 0.02 on rank 1, but 0.01 on rank 0" in text(result)


def test_declared_replicas_need_no_evidence(twice):
    result = twice(Job(groups=[]), **HOROVOD)
    assert blamed(result) == ("not_averaged", "weight_hidden_kernel", 0, 1)
    assert "rank 0 may be the one at fault" in text(result)


def test_a_tiny_learning_rate_hides_no_fault(twice):
    job = Job(left_out={1: KERNEL}, rates={0: 1e-4, 1: 1e-4})
    assert blamed(twice(job, **HOROVOD))[:2] == ("not_averaged", "weight_out_kernel")


def test_a_broadcast_does_not_excuse_ranks_that_started_equal(twice):
    job = Job(left_out={1: KERNEL}, during=range(1), broadcast=ALL)
    assert blamed(twice(job, **HOROVOD))[0] == "not_averaged"


@pytest.mark.parametrize("manifest", [{}, {"replicated_by": "Mirrored", "local": 2}])
def test_each_fold_may_have_replicas_of_its_own(twice, manifest):
    result = twice(Job(ranks=4, groups=[(0, 1), (2, 3)], left_out={3: KERNEL}), **manifest)
    assert statuses(result) == [((0, 1), "agree"), ((2, 3), "disagree")]


@pytest.mark.parametrize("faulty", ["reference", "candidate"])
def test_the_run_is_named(tmp_path, faulty):
    jobs = {"reference": Job(), "candidate": Job(), faulty: Job(left_out={1: KERNEL})}
    result = compare(*(job.record(tmp_path / name) for name, job in jobs.items()))
    assert [it.runs for it in result.replicas if it.disagreement] == [(faulty,)]
    headline, _, first, *_ = lines = text(result).splitlines()
    assert f"tensors differ, and the replicas disagree in the {faulty} (" in headline
    assert first == "First divergence: weight_out_kernel (step 0, rank 1, weight)"
    assert "Replicas disagree: weight_out_kernel (step 0, rank 1, weight)" in lines


def test_every_format_names_the_disagreement(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copytree(Job(ranks=4, left_out={2: KERNEL}).record("a", **HOROVOD), "b")
    reports = [f"--report=r.{suffix}" for suffix in ("json", "xml", "html", "csv")]
    shown = CliRunner().invoke(command, ["a", "b", *reports], catch_exceptions=False)
    reason = "in both runs, rank 2 differs from ranks 0, 1, 3 in 8 of 8 elements, by up to "
    assert shown.exit_code == 1
    lines = shown.output.splitlines()
    assert lines.pop(3).startswith(f"  {reason}")
    assert lines == [
        "FAIL: the replicas disagree in both runs, though 136 tensors match "
        "(steps 0, 1, 9; tolerance 0.0001)",
        "",
        "Replicas disagree: weight_out_kernel (step 0, rank 2, weight)",
        "  the ranks applied different updates to it",
        "  updated at train.py:21",
        "  kind: gradient not averaged. Every rank must apply the average of every gradient",
    ]
    data = json.loads((tmp_path / "r.json").read_text())
    [replicas], first = data["replicas"], data["first_disagreement"]
    assert (data["verdict"], first["rank"], first["source"]["line"]) == ("fail", 2, 21)
    assert first == data["first_divergence"] == replicas["disagreement"]
    assert (replicas["status"], replicas["replicated_by"]) == ("disagree", "Horovod")
    [case] = ElementTree.parse("r.xml").findall(".//failure/..")
    assert case.get("classname") == "porter.rank_2.step_0"
    assert case.get("name") == "replicas of weight_out_kernel"
    assert "<h2>Replicas disagree</h2>" in (tmp_path / "r.html").read_text()
    assert reason in (tmp_path / "r.csv").read_text()


@pytest.mark.parametrize(
    ("job", "options", "reason"),
    [
        (Job(groups=[]), {"keep": "grad_", **HOROVOD}, "the tensor filter keeps no trained weight"),
        (Job(left_out={1: KERNEL}), {"keep": "weight_"}, "the tensor filter may hide"),
        (Job(same_start=False, steps=(0,)), HOROVOD, "only a later update shows"),
    ],
)
def test_what_cannot_be_checked_is_said(twice, job, options, reason):
    result = twice(job, **options)
    assert statuses(result) == [((0, 1), "unchecked")]
    assert result.passed
    assert "Agreement of replicas not checked: ranks 0, 1" in text(result)
    assert reason in text(result)


def test_a_filter_that_keeps_some_weights_is_mentioned(twice):
    result = twice(Job(left_out={1: KERNEL}), keep="weight_hidden", **HOROVOD)
    assert "on 2 trained weights; other weights may be left out by the" in text(result)


def test_one_rank_or_a_plain_dump_is_not_checked(twice, tmp_path):
    twice(Job(left_out={1: KERNEL}))
    result = compare(tmp_path / "a/rank_1", tmp_path / "b/rank_1")
    assert result.passed
    assert "not checked: rank 1, in both runs: only one of the ranks was given" in text(result)
    for rank, values in enumerate((A, B)):
        write_plain(tmp_path / f"plain/rank_{rank}", {"weight_w": values})
    assert statuses(compare(tmp_path / "plain", tmp_path / "plain")) == [((0, 1), "unchecked")]


@pytest.mark.parametrize(("tolerance", "passes"), [(0.1, False), (1, True)])
def test_only_a_whole_tolerance_exempts_a_weight(twice, tolerance, passes):
    result = twice(Job(left_out={1: KERNEL}), tolerances={"weight_out_kernel": tolerance})
    assert result.passed == passes == ("3 trained weights; 1 more may differ" in text(result))


def test_a_rank_beside_declared_replicas_may_train_alone(tmp_path):
    Job(ranks=3, groups=[(0, 1)]).record(tmp_path, local=2, replicated_by="Mirrored")
    assert statuses(compare(tmp_path, tmp_path)) == [((0, 1), "agree"), ((2,), "independent")]


def test_odd_weights(tmp_path):
    """A shard, a moving mean with a gradient, a file that is cut short, and a NaN on one rank."""
    facts = {f"weight_{it}": {"op": "SGD"} for it in ("shard", "moving_mean", "cut", "w")}
    for rank, values in enumerate((A, B)):
        first = {"weight_shard": values[rank:], "weight_moving_mean": values, "weight_cut": A}
        steps = {1: {**first, "weight_w": A}, 2: {"weight_w": A * [1, np.float32("nan")][rank]}}
        record(tmp_path, steps, facts, rank=rank, **HOROVOD)
    next(tmp_path.glob("rank_1/step_1/weight_cut*")).write_bytes(b"")
    result = compare(tmp_path, tmp_path)
    assert blamed(result) == ("not_averaged", "weight_w", 2, 1)
    assert result.first_disagreement.reason.endswith("in NaN or infinite values")


@pytest.mark.parametrize("options", [{}, {"left_out": {0: ALL}}, {"groups": []}])
def test_reading_grows_in_step_with_the_ranks(tmp_path, monkeypatch, options):
    reads, stream = Counter(), StoredArray.stream

    def counted(array, *args):
        reads[array.path.relative_to(tmp_path).parts[0]] += 1
        return stream(array, *args)

    monkeypatch.setattr(StoredArray, "stream", counted)
    for ranks in (4, 16):
        folder = Job(ranks=ranks, steps=(0, 1), **options).record(tmp_path / str(ranks))
        compare(folder, folder)
    assert reads["16"] < 6 * reads["4"]
