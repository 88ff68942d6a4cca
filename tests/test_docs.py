"""What the manual shows is what the product does."""

import dataclasses
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

import porter
from porter import gxnpuc
from porter.lint.settings import _VALIDATORS
from tests.setup.support import UNSEEDED_SCRIPT
from tests.support.manual import blocks, page


@pytest.fixture
def shell(tmp_path):
    shutil.copy(UNSEEDED_SCRIPT, tmp_path)
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    environment = os.environ | {"PATH": path, "PYTHONUTF8": "1"}
    return lambda line: subprocess.run(
        line, shell=True, cwd=tmp_path, env=environment, capture_output=True, encoding="utf-8"
    )


def test_rule_reference_is_current(shell):
    is_current = shell("porter explain --markdown").stdout == page("rules")
    assert is_current, "docs/rules.md is stale: run `make docs`"


@pytest.mark.parametrize(
    ("package", "name"), [(it, name) for it in (porter, gxnpuc) for name in it.__all__]
)
def test_library_page_lists(package, name):
    assert re.search(rf"`{name}[`(]", page("library"))
    if dataclasses.is_dataclass(kind := getattr(package, name)):
        [row] = re.findall(rf"(?m)^\| `{name}` \|.*", page("library"))
        public = {name for name in kind.__annotations__ if not name.startswith("_")}
        assert public <= set(re.findall(r"`(\w+)`", row))


def test_library_example(shell, tmp_path):
    (tmp_path / "data.py").write_text("")
    (tmp_path / "example").write_text(blocks("library", "python")[0])
    done = shell("python example")
    assert (done.returncode, "DMP001" in done.stdout) == (0, True)


def test_every_setting_has_a_row():
    assert set(_VALIDATORS) <= set(re.findall(r"(?m)^\| `([\w-]+)` \|", page("settings")))


@pytest.mark.parametrize("output_format", ["github", "sarif", "gitlab"])
def test_ci_job_fails_and_leaves_its_report(shell, tmp_path, output_format):
    [job] = [text for text in blocks("adopting", "yaml") if f"format {output_format}" in text]
    assert yaml.safe_load(job)
    command, report = re.search(r"(porter check [^>\n]*(?:> (.*))?)", job).groups()
    done = shell(command)
    assert done.returncode == 1
    assert "DMP001" in ((tmp_path / report).read_text() if report else done.stdout)
    assert not report or f": {report}\n" in job
