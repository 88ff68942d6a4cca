import gc
import os
import sys

import pytest

import porter
from porter.analysis.project import Project
from porter.lint import fix_pass, linter
from porter.source.document import Script
from tests.support.linting import findings, fixed, write
from tests.support.sample_rules import TRAINS


def places(result):
    return [(finding.path.name, finding.code) for finding in result.findings]


def test_columns_count_characters_from_one(tmp_path):
    [finding] = findings(tmp_path, "名 = '训练'; old()\n".encode("utf-8-sig"))
    assert (finding.line, finding.column, finding.end_column) == (1, 11, 14)


def test_finding_that_two_programs_reach_has_both_fixes(tmp_path):
    script = "import model\nanchor()\n" + TRAINS
    files = {"a.py": script, "b.py": script, "model.py": "loose()\n"}
    assert [finding.path.name for finding in findings(tmp_path, files)] == ["model.py"]
    porter.fix()
    assert all("tied_1234()" in (tmp_path / name).read_text() for name in ("a.py", "b.py"))


def test_naming_a_module_checks_the_programs_that_import_it(tmp_path):
    files = {
        "train.py": "from net import build\n" + TRAINS + "loose()\n",
        "other.py": TRAINS + "loose()\n",
        "tool.py": "import lib.layers\nold()\n",
        "net/__init__.py": "",
        "net/build.py": "import lib.layers\nold()\n",
        "lib/layers.py": "",
    }
    write(tmp_path, files)
    assert places(porter.check("lib/layers.py")) == [("build.py", "NPU901"), ("train.py", "NPU902")]
    assert porter.check(["lib/layers.py", "train.py"]) == porter.check("lib/layers.py")
    assert places(porter.check("lib")) == []


def test_entry_points_and_source_roots(tmp_path):
    files = {"jobs/train.py": "import model\n" + TRAINS, "src/model.py": "loose()\n"}
    write(tmp_path, files | {".porter.yaml": "source-roots: [src]"})
    assert places(porter.check("src/model.py")) == []
    write(tmp_path, {".porter.yaml": "source-roots: [src]\nentry-points: ['jobs/*.py']"})
    assert places(porter.check("src/model.py")) == [("model.py", "NPU902")]


def test_importers_are_not_sought_above_the_root(tmp_path):
    write(tmp_path, {"train.py": "import repo.model\n" + TRAINS, "repo/model.py": "loose()\n"})
    assert places(porter.check("repo/model.py")) == [("model.py", "NPU902")]
    (tmp_path / "repo/.git").mkdir()
    assert places(porter.check("repo/model.py")) == []


def test_excluded_module_is_neither_reported_nor_edited(tmp_path):
    files = {
        "train.py": "import model, broken\nhalf()\n" + TRAINS,
        "model.py": "half()\nloose()\nold()\n",
        "broken.py": "(",
        ".gitignore": "model.py\nbroken.py",
    }
    assert [(finding.code, finding.fix) for finding in findings(tmp_path, files)] == [
        ("NPU903", None)
    ]
    assert fixed(tmp_path, files) == files


@pytest.mark.parametrize("head", ["", "import sys\nsys.path.append('.')\n"])
def test_broken_module_of_a_program_is_reported(tmp_path, head):
    write(tmp_path, {"train.py": f"{head}import model\n{TRAINS}loose()\n", "model.py": "print 'x'"})
    for named in ("train.py", "model.py"):
        assert places(porter.check(named)) == [("model.py", "PTR002"), ("train.py", "NPU902")]


def test_crash_in_a_rule_spares_the_other_rules(tmp_path):
    write(tmp_path, "misfit_crash()\nold()\n")
    crash, old = porter.check().findings
    assert (crash.code, old.code) == ("PTR007", "NPU901")
    assert "running NPU905: KeyError" in crash.message


@pytest.mark.parametrize(("error", "code"), [(ValueError, "PTR007"), (RecursionError, "PTR006")])
def test_crash_in_the_analysis_is_a_finding(tmp_path, monkeypatch, error, code):
    def program(self, script):
        if script.path.name == "a.py":
            raise error

    monkeypatch.setattr(Project, "program", program)
    write(tmp_path, {"a.py": "", "b.py": "old()"})
    assert places(porter.check()) == [("a.py", code), ("b.py", "NPU901")]


def test_folder_that_cannot_be_listed_is_a_finding(tmp_path, monkeypatch):
    write(tmp_path, {"locked/a.py": "", "b.py": "old()"})
    scandir = os.scandir

    def guarded(path):
        if str(path).endswith("locked"):
            raise PermissionError(13, "Permission denied")
        return scandir(path)

    monkeypatch.setattr(os, "scandir", guarded)
    assert places(porter.check()) == [("b.py", "NPU901"), ("locked", "PTR004")]


def test_workers_give_the_same_result(tmp_path, monkeypatch):
    monkeypatch.setattr(linter, "TASKS_PER_PROCESS", 1)
    monkeypatch.setattr(fix_pass, "FILES_PER_PROCESS", 1)
    for folder in "abc":
        files = {"train.py": "import model\nhalf()\n" + TRAINS, "model.py": "half()\nolder()\n"}
        write(tmp_path / folder, files | {"broken.py": "("})
    assert porter.check(jobs=2) == porter.check()
    result = porter.fix(jobs=2, write=False)
    assert result == porter.fix(write=False)
    assert len(result.changes) == 6


def test_library_leaves_the_process_as_it_found_it(tmp_path, capfd):
    write(tmp_path, "old('\\d')\n")
    before = sys.getrecursionlimit(), gc.get_threshold()
    assert porter.fix().changes
    assert (sys.getrecursionlimit(), gc.get_threshold()) == before
    assert capfd.readouterr() == ("", "")


def test_source_must_be_bytes():
    with pytest.raises(porter.PorterError, match="'source' must be bytes, not str"):
        porter.check("a.py", source="old()\n")


@pytest.mark.parametrize("ending", ["", TRAINS], ids=["a tool", "a program"])
def test_no_cycle_keeps_a_checked_script_in_memory(tmp_path, ending):
    write(
        tmp_path, "import sys\nsys.path.append('lib')\nimport net\ndef f(): net.g()\nf()\n" + ending
    )
    gc.collect()
    gc.disable()
    try:
        porter.check(jobs=1)
        kept = [it.path for it in gc.get_objects() if type(it) is Script]
    finally:
        gc.enable()
    assert [path for path in kept if path.is_relative_to(tmp_path)] == []
