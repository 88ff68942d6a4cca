import subprocess
import sys

import pytest

from porter.rewrite.text import CannotRewrite, TextEdit, splice
from tests.rewrite.editing import argument, before, enclose, replace, run


@pytest.mark.parametrize(
    ("first", "second"),
    [
        (argument("f("), argument("f(", "seed", "2")),
        (replace("f(", "0"), argument("f(")),
        (replace("a", "g(${it})"), replace("f(", "0")),
        (replace("a", "g(${it})"), replace("a", "h(${it})")),
        (argument("f(", position=0), replace("a", "0")),
    ],
)
def test_an_overlapping_fix_waits_whole(first, second):
    for one, other in (first, second), (second, first):
        result = run("f(a)\n", one, [before("f", "${os.x}"), other])
        assert (result.applied, result.deferred) == ([0], [1])
        assert result.text == run("f(a)\n", one).text


@pytest.mark.parametrize(
    ("bad", "reason"),
    [
        (before("f", "return"), "would not compile: 'return' outside function"),
        (before("f", "1 +"), "does not compile"),
        (before("f", "${3}"), "nothing fills the hole ${3}"),
        (before("f", "x = ${0}", "'训练'"), "latin-1, cannot hold '训练'"),
        (replace("f(", "x = 1"), "not an expression"),
        (argument("f(", "class"), "cannot name an argument"),
        (enclose('"d"'), "docstring"),
        (replace("a", "2"), "own edits overlap"),
    ],
)
def test_a_failed_fix_leaves_no_trace_and_blocks_nothing(bad, reason):
    fixes = argument("f("), [replace("a", "${os.x}"), bad], replace("a", "b")
    result = run('"d"\nf(a)\n', *fixes, encoding="latin-1")
    assert result.text == '"d"\nf(b, seed=1)\n'
    assert list(result.failed) == [1]
    assert reason in result.failed[1]


def test_a_file_that_only_parses_is_left_alone():
    result = run("f()\nreturn\n", argument("f("))
    assert result.text == "f()\nreturn\n"
    assert "'return' outside function" in result.failed[0]


def test_changes_are_as_small_as_they_can_be():
    assert run("f(a)\n", argument("f(")).changes == [TextEdit(3, 3, ", seed=1")]


def test_text_edits_may_not_overlap():
    with pytest.raises(CannotRewrite):
        splice("abc", [TextEdit(0, 2, ""), TextEdit(1, 3, "")])


def test_libcst_is_not_imported_until_there_is_a_fix():
    code = "import sys, porter.rewrite.apply; sys.exit('libcst' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
