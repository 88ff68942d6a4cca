import json
import shutil

import numpy as np
import pytest
from click.testing import CliRunner

from porter.cli.compare import compare
from tests.dumps.writers import write_plain, write_recording


def run(*args):
    return CliRunner().invoke(compare, list(map(str, args)), catch_exceptions=False)


@pytest.fixture
def runs(tmp_path):
    healthy = {"x": [1.0], "dense": [2.0], "loss": [3.0]}
    broken = {"x": [1.0], "dense": [3.0], "loss": [4.0]}
    return (
        write_recording(tmp_path / "a", {0: healthy, 9: healthy}),
        write_recording(tmp_path / "b", {0: healthy, 9: broken}),
    )


def test_a_match_says_what_it_covers(runs, tmp_path):
    copy = shutil.copytree(runs[0], tmp_path / "copy")
    result = run(runs[0], copy, "--tolerance", "exact")
    assert result.exit_code == 0
    assert result.output.splitlines() == [
        "PASS: 6 tensors match (steps 0, 9; exact)",
        "",
        "Compared: 2 of the first 10 steps, in a training of unknown length. "
        "The loop does not show whether an epoch ended",
    ]


def test_a_mismatch_names_the_first_tensor_and_its_line(runs):
    result = run(*runs)
    assert result.exit_code == 1
    assert result.output.splitlines() == [
        "FAIL: 2 of 6 tensors differ (steps 0, 9; tolerance 0.0001)",
        "",
        "First divergence: dense (step 9, output)",
        "  relative L2 error 0.5, over the tolerance of 0.0001",
        "  the candidate is 1.5 times the reference's",
        "  it arises between x and dense: in an op that was not dumped, or in this one",
        "  created at train.py:11",
        "  kind: forward pass. Look at this op's precision, and at any random numbers it draws",
        "  it may have begun earlier, in what was not dumped: try --steps 1-8, "
        "for which a stored reference must be recorded again",
        "",
        "Also differing: loss",
    ]


def test_unpaired_tensors_are_listed_when_they_are_allowed(tmp_path):
    reference = write_plain(tmp_path / "a", {"x": 1, "lost": 1})
    result = run(reference, write_plain(tmp_path / "b", {"x": 1}), "--min-coverage", "0.5")
    assert result.exit_code == 0
    assert "Only in the reference: lost" in result.output


def test_json_is_strict_and_alone_on_standard_output(tmp_path):
    reference = write_plain(tmp_path / "a", {"nan": [1.0], "zero": [0.0], "inf": [1e308]})
    candidate = write_plain(tmp_path / "b", {"nan": [np.nan], "zero": [1.0], "inf": [-1e308]})
    (candidate / "notes.txt").touch()
    result = run(reference, candidate, "--output-format", "json")
    document = json.loads(result.stdout, parse_constant=pytest.fail)
    assert (result.exit_code, document["verdict"]) == (1, "fail")
    assert document["first_divergence"] == document["tensors"][0]
    assert (document["tensors"][0]["name"], document["tensors"][0]["step"]) == ("nan", None)
    assert document["tensors"][1]["metrics"]["relative_l2"] is None
    assert "notes.txt" in result.stderr


def test_json_has_no_first_divergence_for_a_match(runs):
    document = json.loads(run(runs[0], runs[0], "--output-format", "json").stdout)
    assert (document["verdict"], document["first_divergence"]) == ("pass", None)


def test_names_stay_text(tmp_path):
    name = "[red]层\n"
    result = run(write_plain(tmp_path / "a", {name: 1}), write_plain(tmp_path / "b", {name: 2}))
    assert "First divergence: [red]层\\n\n" in result.output
