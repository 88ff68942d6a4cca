"""A replay as a page, a table and JUnit XML."""

import csv
import re
from pathlib import Path
from xml.etree import ElementTree

import pytest

import porter
from tests.replay.results import answering, entry, step_result, traced_recording
from tests.support.browser import drive

MARKUP = '</script><b id="x">'


@pytest.fixture
def result():
    Path("train.py").write_text("import x\ny = dense('</script>')\nz = exp(y)\n")
    traced_recording("npu", (0, 1))
    overflow = {"error": float("inf"), "score": float("nan"), "reason": "infinite"}
    tensors = [
        entry("=stem"),
        entry(MARKUP, "fail", 2, op=MARKUP, reason=MARKUP),
        entry("exp", "fail", 3, **overflow),
        entry("exp", "inherited", 3, kind="gradient", tensor="gradient of input"),
        entry("custom", "unpinned", error=None, allowance=None, score=None, reason="no kernel"),
    ]
    return porter.replay("npu", answering(step_result(*tensors, notes=[MARKUP])))


def test_page(result, tmp_path):
    porter.write_report(result, "report.html")
    page = Path("report.html").read_text()
    assert not re.search(r"https?:|\b(src|href)=|url\(|@import", page)

    seen = drive(page, Path(__file__).with_name("page_driver.js"), tmp_path)

    assert seen["headings"] == ["forward fault at train.py:2", "forward fault at train.py:3"]
    assert seen["source"] == ["2y = dense('</script>')", "3z = exp(y)"]
    assert seen["blamed"] == [f"{MARKUP}: output", "exp: output"]
    assert (seen["rings"], seen["allowance"], seen["injected"]) == (2, [True], 0)
    assert {"step 0", "no value", f"first fault: {MARKUP}: output"} <= set(seen["labels"])
    assert (seen["unchecked"], seen["details"][0]) == (["custom: output"], "no kernel")


def test_junit_fails_once_for_each_fault_and_shows_what_was_not_checked(result):
    porter.write_report(result, "report.xml")
    root = ElementTree.parse("report.xml").getroot()
    counts = [root.get(key) for key in ("tests", "failures", "errors", "skipped")]
    assert counts == ["6", "2", "2", "1"]
    assert [it.get("message") for it in root.iter("failure")] == [it.reason for it in result.faults]


def test_csv(result):
    porter.write_report(result, "report.csv")
    with open("report.csv", encoding="utf-8-sig", newline="") as file:
        stem, wrong, *_ = csv.DictReader(file)
    assert (stem["name"], wrong["score"], wrong["source_line"]) == ("'=stem", "25.0", "2")
