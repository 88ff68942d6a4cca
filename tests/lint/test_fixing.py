import pytest

import porter
from porter.lint import fix_pass
from tests.support.linting import fixed, write
from tests.support.sample_rules import TRAINS

PAIR = {"train.py": "import model\nhalf()\n" + TRAINS, "model.py": "half()\n"}


def codes_left(result):
    return sorted(finding.code for finding in result.findings)


def test_rounds_repeat_until_nothing_is_due(tmp_path):
    [path] = write(tmp_path, "older()\n")
    result = porter.fix()
    assert path.read_text() == "new()\n"
    assert result.changes[0].fixes == ("Call old", "Call new")
    assert result.ok


def test_unsafe_fixes_wait_to_be_asked_for(tmp_path):
    assert fixed(tmp_path, "old_risky()\nold()\n") == "old_risky()\nnew()\n"
    assert [finding.fix for finding in porter.check().findings] == ["unsafe"]
    assert fixed(tmp_path, "old_risky()\n", unsafe_fixes=True) == "new()\n"


def test_dry_run_writes_nothing(tmp_path):
    [path] = write(tmp_path, "old()\n")
    result = porter.fix(write=False)
    assert (path.read_text(), result.changes[0].after) == ("old()\n", b"new()\n")
    assert (result.findings, result.ok) == ((), False)


def test_bytes_of_no_known_encoding_survive_a_fix(tmp_path):
    comments = "# résumé\n".encode("latin-1") + "# 训练\n".encode() + b"# \xff\x81\n"
    assert fixed(tmp_path, comments + b"old()\n") == comments + b"new()\n"
    assert [finding.name for finding in porter.check().findings] == ["wrong-encoding"]


def test_undeclared_gbk_is_reported_and_still_fixed(tmp_path):
    assert fixed(tmp_path, "old('训练')\r\n".encode("gbk")) == "new('训练')\r\n".encode("gbk")
    assert codes_left(porter.check()) == ["PTR005"]


@pytest.mark.parametrize(
    ("call", "reason"),
    [("misfit_yield", "compile"), ("misfit_same", "changes nothing"), ("misfit_emoji", "encoding")],
)
def test_fix_that_cannot_be_made_is_dropped_alone(tmp_path, call, reason):
    [path] = write(tmp_path, f"# coding: gbk\n{call}()\nold()\n")
    misfit, dropped = porter.fix().findings
    assert path.read_text() == f"# coding: gbk\n{call}()\nnew()\n"
    assert (misfit.code, misfit.fix, dropped.code, dropped.line) == ("NPU905", None, "PTR008", 2)
    assert reason in dropped.message


def test_file_that_never_settles_is_left_alone(tmp_path):
    restless, _ = write(tmp_path, {"a.py": "misfit_ping()\nold()\n", "b.py": "old()\n"})
    result = porter.fix()
    assert restless.read_text() == "misfit_ping()\nold()\n"
    assert [change.path.name for change in result.changes] == ["b.py"]
    assert codes_left(result) == ["NPU901", "NPU905", "PTR009"]


def test_fix_may_span_files(tmp_path):
    assert fixed(tmp_path, PAIR) == {
        name: text.replace("half", "whole") for name, text in PAIR.items()
    }


def test_fix_that_fails_in_one_file_is_made_in_none(tmp_path, monkeypatch):
    rewrite = fix_pass._rewrite

    def fails_in_model(workspace, path, fixes):
        if path.name == "model.py" and fixes:
            raise ValueError("no")
        return rewrite(workspace, path, fixes)

    monkeypatch.setattr(fix_pass, "_rewrite", fails_in_model)
    train, _ = write(tmp_path, PAIR | {"train.py": PAIR["train.py"] + "old()\n"})
    assert codes_left(porter.fix()) == ["NPU903", "PTR008"]
    assert train.read_text() == PAIR["train.py"] + "new()\n"


def test_read_only_file_holds_back_the_files_that_share_its_fix(tmp_path):
    train, model, other = write(tmp_path, PAIR | {"other.py": "old()\n"})
    model.chmod(0o444)
    result = porter.fix()
    assert (train.read_text(), model.read_text()) == tuple(PAIR.values())
    assert [change.path for change in result.changes] == [other]
    assert codes_left(result) == ["NPU903", "PTR010"]
    assert "read-only" in result.findings[0].message


def test_file_saved_during_the_run_is_not_overwritten(tmp_path, monkeypatch):
    [path] = write(tmp_path, "old()\n")
    apply = fix_pass.apply

    def save_then_apply(*arguments):
        path.write_text("mine = 1\nold()\n")
        return apply(*arguments)

    monkeypatch.setattr(fix_pass, "apply", save_then_apply)
    result = porter.fix()
    assert path.read_text() == "mine = 1\nold()\n"
    assert (result.changes, result.ok) == ((), False)
    assert "changed while" in result.findings[-1].message
