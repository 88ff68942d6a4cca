"""The harness: what holds for every rule, shown on the rule's own examples."""

import ast
import io
import re
import tokenize
import warnings
from inspect import cleandoc

import pytest

import porter
from porter.lint import fix_pass
from porter.lint.registry import FAMILIES, all_rules, family
from porter.lint.rule import DocumentRule, ModuleRule, ProgramRule, Rule, ToolRule
from tests.support.linting import texts, without_failures, write

pytestmark = pytest.mark.spread

RULES = all_rules()
COMMENT = "# 训练脚本\n"


def reindented(text, unit):
    """Four spaces become `unit`, except inside strings."""
    in_strings = {
        line
        for node in ast.walk(ast.parse(text))
        if isinstance(node, ast.Constant | ast.JoinedStr)
        for line in range(node.lineno + 1, node.end_lineno + 1)
    }
    return "".join(
        line
        if number in in_strings
        else re.sub(r"^( {4})+", lambda m: unit * (len(m[0]) // 4), line)
        for number, line in enumerate(io.StringIO(text), 1)
    )


VARIANTS = {
    "plain": lambda text: text.encode(),
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "bom": lambda text: text.encode("utf-8-sig"),
    "gbk": lambda text: f"# coding: gbk\n{COMMENT}{text}".encode("gbk"),
    "tabs": lambda text: reindented(text, "\t").encode(),
    "two-spaces": lambda text: reindented(text, "  ").encode(),
    "no-final-newline": lambda text: text.rstrip("\n").encode(),
}
FOR_ANY_DOCUMENT = ("plain", "crlf", "bom")


def cases(kind):
    return [
        pytest.param(rule, example, variant, id=f"{rule.code}-{index}-{variant}")
        for rule in RULES
        for index, example in enumerate(getattr(rule, kind))
        for variant in (FOR_ANY_DOCUMENT if issubclass(rule, ToolRule | DocumentRule) else VARIANTS)
    ]


def saved(folder, example, variant):
    files = {
        name: VARIANTS[variant if name.endswith(".py") or variant in FOR_ANY_DOCUMENT else "plain"](
            text
        )
        if isinstance(text, str)
        else text
        for name, text in texts(example).items()
    }
    return {path: path.read_bytes() for path in write(folder, files)}


def comments(data):
    tokens = tokenize.tokenize(io.BytesIO(data).readline)
    return {token.string.rstrip() for token in tokens if token.type == tokenize.COMMENT}


@pytest.fixture
def rewrites(monkeypatch):
    """Every rewrite that `fix` asks for, as the script and the result."""
    rewrite, seen = fix_pass.rewrite, []

    def spy(script, fixes):
        seen.append((script, rewrite(script, fixes)))
        return seen[-1][1]

    monkeypatch.setattr(fix_pass, "rewrite", spy)
    return seen


def test_codes_and_names_are_unique():
    words = [word.upper() for rule in RULES for word in (rule.code, rule.name)]
    assert len(set(words)) == len(words) > 0


@pytest.mark.parametrize("rule", RULES, ids=lambda rule: rule.code)
def test_metadata_is_complete(rule):
    assert issubclass(rule, ProgramRule | ModuleRule | DocumentRule | ToolRule)
    assert re.fullmatch(r"[A-Z]+\d{3}", rule.code)
    assert family(rule.code) in FAMILIES
    assert re.fullmatch(r"[a-z][a-z0-9]*(-[a-z0-9]+)+", rule.name)
    assert rule.severity in ("error", "warning", "note")
    assert cleandoc(vars(rule)["__doc__"]).partition("\n")[0].endswith(".")
    assert rule.why.endswith(".")
    assert rule.source.strip()
    assert not isinstance(rule.bad, str)
    assert not isinstance(rule.good, str)
    if issubclass(rule, ModuleRule):
        assert isinstance(rule.triggers, tuple)
        assert rule.triggers
    if not issubclass(rule, ToolRule):  # No script's text brings on a full disk.
        assert rule.bad
        assert rule.good


@pytest.mark.parametrize(("rule", "example", "variant"), cases("good"))
def test_good_example_is_accepted(tmp_path, rule, example, variant):
    saved(tmp_path, example, variant)
    result = porter.check(tmp_path, select=[rule.code])
    assert result.findings == result.notes == ()
    assert result.files or issubclass(rule, ToolRule)


@pytest.mark.parametrize(("rule", "example", "variant"), cases("bad"))
def test_bad_example_is_reported_and_fixed(tmp_path, rewrites, rule, example, variant):
    before = saved(tmp_path, example, variant)
    checked = without_failures(porter.check(tmp_path, select=[rule.code]))
    found = checked.notes if rule.severity == "note" else checked.findings
    assert {finding.code for finding in found} == {rule.code}

    result = without_failures(porter.fix(tmp_path, select=[rule.code], unsafe_fixes=True))
    assert [finding for finding in result.findings if finding.fix] == []
    assert result.findings == porter.check(tmp_path, select=[rule.code]).findings
    assert bool(result.changes) == any(finding.fix for finding in found)
    assert not result.changes or rule.fix_safety != Rule.fix_safety
    assert porter.fix(tmp_path, select=[rule.code], unsafe_fixes=True).changes == ()

    changed = {change.path for change in result.changes}
    for path, old in before.items():
        new = path.read_bytes()
        assert (new != old) == (path in changed)
        if path in changed and issubclass(rule, DocumentRule):
            assert re.findall(rb"#.*", new) == re.findall(rb"#.*", old)
            assert new.count(b"\r\n") == old.count(b"\r\n")
            assert new.startswith(b"\xef\xbb\xbf") == (variant == "bom")
        elif path in changed and rule.name == "unused-suppression":
            assert new == re.sub(rb" *# porter:[^\r\n]*", b"", old)
        elif path in changed:
            assert_only_edits_differ(path, old, new, rewrites)
            assert_style_is_kept(new, variant)


def assert_only_edits_differ(path, old, new, rewrites):
    own = [(script, result) for script, result in rewrites if script.path == path]
    reachable = {old}
    for script, result in own:
        text = script.text
        for edit in sorted(result.changes, key=lambda edit: (edit.start, edit.end))[::-1]:
            text = text[: edit.start] + edit.replacement + text[edit.end :]
        if script.bom + script.text.encode(script.encoding) in reachable:
            reachable.add(script.bom + text.encode(script.encoding))
    assert new in reachable
    assert comments(old) <= comments(new)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        compile(new, str(path), "exec", dont_inherit=True)


def assert_style_is_kept(data, variant):
    assert data.count(b"\r\n") == (data.count(b"\n") if variant == "crlf" else 0)
    assert data.startswith(b"\xef\xbb\xbf") == (variant == "bom")
    assert data.startswith(b"# coding: gbk\n") == (variant == "gbk")
    tokens = tokenize.tokenize(io.BytesIO(data).readline)
    indents = "".join(token.string for token in tokens if token.type == tokenize.INDENT)
    assert len(set(indents)) <= 1
