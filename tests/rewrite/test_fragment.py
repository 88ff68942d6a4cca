"""What libcst is given, and what it would not keep."""

import pytest

from tests.rewrite.editing import after, argument, before, enclose, fixed, remove, replace, run

UNPARSABLE = "(a): int = g()\n"


def test_code_that_libcst_cannot_parse_matters_only_to_a_fix_inside_it():
    result = run(UNPARSABLE + "f()\n", argument("f("), argument("g("))
    assert result.text == UNPARSABLE + "f(seed=1)\n"
    assert result.failed == {1: "libcst cannot parse the code"}


@pytest.mark.parametrize(
    "script",
    [
        "try: a\nexcept(A, B) : f(%s)\n",
        "try: a\nexcept\tE[0]\t: b\nexcept (A,  # c\n  B) : f(%s)\n",
        "try: a\nexcept E \\\n : f(%s)\n",
        "try: a\nexcept E : b\nexcept f(%s) : c\n",
        "if a:\n        \tb\n\t        f(%s)\n",
        "a\n\\\nf(%s)\n",
        "if a:\r\n  \\\r\n  b\r\n  f(%s)\r\n",
        "if a:\n\\\n  f(%s)\n",
        "print(f'{x for x in y}', f(%s))\n",
    ],
)
def test_code_that_libcst_would_alter_or_refuse_is_fixed_and_keeps_its_layout(script):
    assert fixed(script % "", argument("f(")) == script % "seed=1"


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("try: a\nexcept(A, B) : b\n", "    try: a\n    except(A, B) : b\n"),
        ("try: f'''{a +\n b=}'''\nfinally: c\n", "    try: f'''{a +\n b=}'''\n    finally: c\n"),
        ("try:\n# a\n    b\nfinally: c\n", "    try:\n    # a\n        b\n    finally: c\n"),
    ],
)
def test_enclosing_only_indents(old, new):
    assert fixed(old, enclose("try")) == "with c:\n" + new


@pytest.mark.parametrize(
    "clause", ["except E :", "except (A, B)  :", "except E as e :", "except :"]
)
def test_a_space_before_the_colon_of_except_stays(clause):
    script = f"try:\n  f(%s)\n{clause}\n  g\n"
    assert fixed(script % "", argument("f(")) == script % "seed=1"
    assert fixed(script % "", before("g")) == script.replace("g", "new()\n  g") % ""


@pytest.mark.parametrize("end", ["\f\n\f\n", "\n  # a\n\n# b\n", "\n\n  "])
def test_the_lines_at_the_end_of_a_file_stay(end):
    assert fixed("f()\n" + end, argument("f(")) == "f(seed=1)\n" + end


def test_a_file_that_has_a_placeholder_is_left_alone():
    assert "keeps for itself" in run("a\nf(_porter_hidden_0_)\n", argument("f(")).failed[0]


@pytest.mark.parametrize(
    "chain", ["f()" + " + a" * 900, "if f(): 0\n" + "elif a: 0\n" * 900], ids=["sum", "elif"]
)
def test_a_statement_that_is_too_deep_for_libcst_loses_only_its_own_fix(chain):
    result = run(f"g()\n{chain}\n", argument("g("), argument("f("))
    assert result.text.startswith("g(seed=1)\n")
    assert result.failed in ({}, {1: "the code is nested too deeply"})


def test_a_template_of_several_lines_follows_the_line_that_it_starts_on():
    edits = replace("a", "g(\n    ${it}\n)"), enclose("f(")
    assert fixed("f(\n    a)\n", *edits) == (
        "with c:\n    f(\n        g(\n            a\n        ))\n"
    )


def test_a_paragraph_at_the_end_of_an_elif_is_set_off():
    old = "if a:\n  b\nelif c:\n  d\ne\n"
    assert fixed(old, after("d", paragraph=True)) == old.replace("d\n", "d\n\n  new()\n\n")


def test_a_removed_if_may_be_enclosed_but_takes_no_new_statement():
    old = "if a:\n  if b:\n    d\n  e\n"
    assert fixed(old, remove("if b"), enclose("if a")) == "with c:\n  if a:\n    e\n"
    assert run(old, remove("if b"), before("d")).deferred == [1]
