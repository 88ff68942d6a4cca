"""With the real rules. Users commit baselines, so `fixtures/baseline-v1` is never made anew."""

import shutil
from pathlib import Path

import pytest
from click.testing import CliRunner

from porter.cli.group import porter

V1 = Path(__file__).parents[2] / "fixtures" / "baseline-v1"
RULES = "--select", "DMP001,RND002,RND005,RND006"
FIT = "model.fit(x + rng.normal(size=x.shape), y, epochs=2, shuffle=False)"


@pytest.fixture
def run(tmp_path, monkeypatch):
    shutil.copytree(V1, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    Path("baseline.json").rename(".porter-baseline.json")
    return lambda *arguments: CliRunner().invoke(porter, arguments + RULES, catch_exceptions=False)


def edit(old, new):
    text = Path("train.py").read_text("utf-8")
    assert old in text
    Path("train.py").write_text(text.replace(old, new), "utf-8")


def test_version_1_holds(run):
    result = run("check")
    assert (result.exit_code, "The baseline hides 6;" in result.stdout) == (0, True)
    assert run("check", "--no-baseline").exit_code == 1


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("x, y = load()", '"""Moved."""\n\n\nx, y = load()\nprint(x)'),
        ("\n", "\r\n"),
        ('Dense(1, name="输出")', "Dense(\n    1,  # One output.\n    name='输出',\n)"),
        ("epochs=2", "epochs=20"),
        (FIT, f"def main():\n\thistory = {FIT}\n\nmain()"),
    ],
)
def test_survives_edits(run, old, new):
    edit(old, new)
    assert run("check").exit_code == 0


@pytest.mark.parametrize(
    ("written", "formatted"),
    [
        (".5, 1., 1E5, 1e+3, 0XFF", "0.5, 1.0, 1e5, 1e3, 0xFF"),
        ("""u'a', 'b\\'c', 'd' 'e', F'{x+1}'""", """"a", "b'c", "de", f"{x + 1}\""""),
        ("lambda: f(x)", "lambda: (\nf(x)\n)"),
        (".5, " * 80, "0.5, " * 80),
    ],
    ids=["numbers", "strings", "parentheses", "long"],
)
def test_survives_a_formatter_that_also_changes_the_line_above(run, written, formatted):
    edit(FIT, f"rate = .1\nmodel.fit({written})")
    run("baseline")
    edit(f"rate = .1\nmodel.fit({written})", f"rate = 0.1\nmodel.fit({formatted})")
    assert run("check").exit_code == 0
    edit("0.1\nmodel.fit(", "0.2\nmodel.fit(1, ")
    assert run("check").exit_code == 1


def test_mended_call_does_not_excuse_another(run):
    Path("data.py").write_text(
        "import numpy as np\ndef load():\n    n = 8\n    return np.random.rand(n, 4), np.ones(n)\n"
    )
    assert run("check").stdout.startswith("data.py:4:12: error RND005")


def test_training_that_is_accepted_in_a_module_is_accepted_in_its_entry_script(run):
    edit(FIT, f"def main():\n\t{FIT}")
    Path("run.py").write_text("import train\ntrain.main()\n")
    assert "run.py:2:1: error DMP001" in run("check", "--no-baseline").stdout
    assert run("check").exit_code == 0
    assert "holds 6 findings" in run("baseline", "--prune").stdout
    assert run("check").exit_code == 0


def test_command(run):
    written = Path(".porter-baseline.json").read_bytes()
    assert run("baseline", "--baseline", "new.json").stdout == (
        "new.json holds 6 findings: 6 added, 0 removed.\n"
    )
    assert Path("new.json").read_bytes() == written
    assert run("fix", "--no-baseline").exit_code == 1  # Python 2 has no fix.
    assert "holds 1 finding: 0 added, 5 removed" in run("baseline", "--prune").stdout
