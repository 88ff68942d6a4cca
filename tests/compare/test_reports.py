import csv
import io
import json
import os
from xml.etree import ElementTree

import numpy as np
import pytest
from click.testing import CliRunner

import porter
from porter.cli.group import porter as command
from porter.compare.reports import summary
from tests.compare.results import AWKWARD_NAMES, comparison_of, result
from tests.dumps.writers import write_plain, write_recording

SUFFIXES = ["html", "csv", "xml", "json"]


def run(*args):
    return CliRunner().invoke(command, list(map(str, args)), catch_exceptions=False)


def written(comparison, path):
    porter.write_report(comparison, path)
    return path.read_bytes()


def rows_of(data):
    return list(csv.DictReader(io.StringIO(data.decode("utf-8-sig"), newline="")))


@pytest.fixture
def runs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_recording("a", {0: {"x": [1.0, 1.0], "dense": [2.0, 0.0], "loss": [3.0, 1.0]}})
    write_recording("b", {0: {"x": [1.0, 1.0], "dense": [3.0, 0.0], "loss": [np.nan, 1.0]}})
    return "a", "b"


def test_the_command_and_the_library_write_the_same(runs, tmp_path):
    shown = run("compare", *runs, *(f"--report=cli.{suffix}" for suffix in SUFFIXES))
    assert (shown.exit_code, shown.output) == (1, run("compare", *runs).output)
    for suffix in SUFFIXES:
        expected = written(porter.compare(*runs), tmp_path / f"library.{suffix.upper()}")
        assert (tmp_path / f"cli.{suffix}").read_bytes() == expected
    printed = run("compare", *runs, "--output-format", "json").stdout
    assert (tmp_path / "cli.json").read_text() == printed
    assert not list(tmp_path.glob(".*"))


def test_csv_has_a_row_for_each_tensor(runs, tmp_path):
    _, dense, loss = rows_of(written(porter.compare(*runs), tmp_path / "r.csv"))
    expected = {
        "name": "dense",
        "step": "0",
        "status": "fail",
        "relative_l2": "0.5",
        "worst_index": "[0]",
        "kl": "",
        "candidate_shape": "[2]",
        "source_file": "train.py",
        "source_line": "11",
    }
    assert {key: dense[key] for key in expected} == expected
    assert loss["candidate_nans"] == "1"


@pytest.mark.parametrize(
    "name",
    [
        *("=1+1", "+a", "-a", "@SUM(A1)", " =1", "\uff1d1", "#N/A", "'a", "TRUE", "false"),
        *(
            "007",
            "1e5",
            ".5",
            "1/2",
            "12:30",
            "(3)",
            "$5",
            "MAR1",
            "Sept-2",
            "dec 1, 2020",
            "1月2日",
        ),
    ],
)
def test_csv_marks_as_text_what_a_spreadsheet_would_convert(name, tmp_path):
    (row,) = rows_of(written(comparison_of(result(name)), tmp_path / "r.csv"))
    assert row["name"] == f"'{name}"


def test_csv_leaves_other_names_alone_and_tells_excel_its_encoding(tmp_path):
    names = ["卷积层", "dec_1", "decoder1", "marker", "_x", "/a/b", 'a,"b"', "a;b"]
    data = written(comparison_of(*map(result, [*names, "a;=1"])), tmp_path / "r.csv")
    assert data.startswith(b"\xef\xbb\xbf")
    assert [row["name"] for row in rows_of(data)] == [*names, "a\\x3b=1"]


def test_junit_has_a_suite_for_each_step_and_fails_with_the_verdict(tmp_path):
    comparison = comparison_of(
        result("x"),
        result("x", occurrence=1, status="negligible"),
        result("dense", 0.5, step=1),
        result("loss", 0.5, step=1),
    )
    root = ElementTree.fromstring(written(comparison, tmp_path / "r.xml"))
    keys = "name", "tests", "failures", "skipped"
    assert [[node.get(key) for key in keys] for node in (root, *root)] == [
        ["porter", "4", "2", "1"],
        ["porter.rank_0.step_0", "2", "0", "1"],
        ["porter.rank_0.step_1", "2", "2", "0"],
    ]
    assert [case.get("name") for case in root.iter("testcase")] == ["x", "x #2", "dense", "loss"]
    messages = [failure.get("message") for failure in root.iter("failure")]
    assert messages == ["First divergence: too far", "too far"]


@pytest.mark.parametrize(("name", "shown"), AWKWARD_NAMES.items(), ids=ascii)
def test_names_stay_text(name, shown, tmp_path):
    source = porter.Source(file=name, line=1)
    tensor = result(name, 0.5, source=source, note=name, role=name)
    comparison = comparison_of(tensor, notes=(name,), warnings=(name,))
    lines = summary.render(comparison)
    assert all(map(str.isprintable, lines))
    assert lines[2].startswith(f"First divergence: {shown} (")
    root = ElementTree.fromstring(written(comparison, tmp_path / "r.xml"))
    assert root.find(".//testcase").get("name") == shown
    (row,) = rows_of(written(comparison, tmp_path / "r.csv"))
    assert row["name"].removeprefix("'") == shown
    document = json.loads(written(comparison, tmp_path / "r.json").decode("ascii"))
    assert document["tensors"][0]["name"] == (shown if "\udcff" in name else name)


def test_an_input_is_told_from_the_output_of_the_same_op(tmp_path):
    comparison = comparison_of(result("add", direction="input"), result("add"))
    root = ElementTree.fromstring(written(comparison, tmp_path / "r.xml"))
    assert [case.get("name") for case in root.iter("testcase")] == ["add input 0", "add"]
    rows = rows_of(written(comparison, tmp_path / "r.csv"))
    assert [row["direction"] for row in rows] == ["input", "output"]


def test_a_file_name_that_is_not_utf_8_reaches_every_report(tmp_path):
    folder = tmp_path / os.fsdecode("层".encode("gbk"))
    try:
        sides = write_plain(folder / "a", {"x": 1}), write_plain(folder / "b", {"x": 2})
    except OSError:
        pytest.skip("this file system takes only UTF-8 names")
    for suffix in SUFFIXES:
        assert "xb2" in written(porter.compare(*sides), tmp_path / f"r.{suffix}").decode()


def test_the_summary_tells_the_origin_the_first_nan_and_a_tolerance_that_would_pass():
    first = result("dense", 0.5, origin="added", inputs=("x",), note="compared by value")
    nan = result("loss", 0.5, step=1)
    lines = summary.render(comparison_of(first, nan, first_nan=nan, suggested_tolerance="float16"))
    assert lines[4:6] == ["  compared by value", "  the error arises here, not in its inputs: x"]
    assert lines[-2:] == [
        "First NaN: loss (step 1)",
        "This looks like reduced precision: it would pass with --tolerance float16",
    ]


@pytest.mark.parametrize(
    ("path", "cause"),
    [
        ("", "is not a path"),
        ("r.txt", "must end in one of .html"),
        ("a/rank_0/step_0/x.0.1000.npy", "must end in one of .html"),
        ("folder.csv", "names a folder"),
        ("new.csv/", "names a folder"),
        ("missing/r.csv", "there is no folder missing"),
        ("b/rank_0/manifest.json", "a file that dumps hold"),
        ("a/order.csv", "part of the dump a"),
        ("link.csv", "link to another kind of file"),
        ("loop.csv", "cannot write the report loop.csv"),
        ("locked.csv", "read-only"),
        ("pipe.csv", "not a regular file"),
        pytest.param("x" * 300 + ".csv", "too long", id="long"),
    ],
)
def test_a_bad_path_is_refused_before_any_work(path, cause, runs, tmp_path):
    os.mkdir("folder.csv")
    os.mkfifo("pipe.csv")
    os.symlink("a/rank_0/step_0/x.0.1000.npy", "link.csv")
    os.symlink("loop.csv", "loop.csv")
    (tmp_path / "locked.csv").touch(0o444)
    before = sorted(tmp_path.rglob("*"))
    for arguments in (
        ["compare", "--report", path, "a", "no-such-dump"],
        ["verify", "--report", path, "--against", "a", "--", "no-such-program"],
    ):
        refused = run(*arguments)
        assert refused.exit_code == 2
        assert cause in refused.stderr
    assert sorted(tmp_path.rglob("*")) == before


def test_a_full_disk_keeps_the_verdict_and_leaves_no_older_one(runs, tmp_path, monkeypatch):
    def full(descriptor):
        raise OSError(28, "No space left on device")

    (tmp_path / "r.csv").write_text("old")
    monkeypatch.setattr(os, "fsync", full)
    failed = run("compare", *runs, "--report", "r.csv")
    assert (failed.exit_code, failed.stdout[:5]) == (2, "FAIL:")
    assert "cannot write the report r.csv: No space left" in failed.stderr
    assert not (tmp_path / "r.csv").exists()
    assert not list(tmp_path.glob(".*"))


def test_no_verdict_leaves_no_older_report(runs, tmp_path):
    for others in (["missing", "missing"], [*runs, "--report", "r.txt"]):
        assert run("compare", runs[0], runs[0], "--report", "r.json").exit_code == 0
        assert run("compare", *others, "--report", "r.json").exit_code == 2
        assert not (tmp_path / "r.json").exists()


def test_replacing_a_report_keeps_its_link_and_mode(runs, tmp_path):
    real, link = tmp_path / "real.csv", tmp_path / "latest.csv"
    real.touch(0o600)
    link.symlink_to(real)
    assert written(comparison_of(result("x")), link) == real.read_bytes() != b""
    run("compare", *runs, "--report", link)
    assert (link.is_symlink(), real.stat().st_mode & 0o777) == (True, 0o600)
