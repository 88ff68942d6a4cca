import ast
import itertools

import pytest

from tests.rewrite.editing import argument, fixed, remove_argument, rename_argument, replace, run

CALLS = [
    ("f()", "f(seed=1)"),
    ("f(a)", "f(a, seed=1)"),
    ("f(a,)", "f(a, seed=1,)"),
    ("f( (a) )", "f( (a), seed=1 )"),
    ("f(a = 2)", "f(a = 2, seed = 1)"),
    ("f(seed=None, b=2)", "f(seed=1, b=2)"),
    ("f(*a, **k)", "f(*a, seed=1, **k)"),
    ("f(b=2, *a)", "f(b=2, *a, seed=1)"),
    ("f(x for x in y)", "f((x for x in y), seed=1)"),
    ("f(\n  x for x in y  # c\n)", "f(\n  (x for x in y),  # c\n  seed=1\n)"),
    ("f('训练', é)", "f('训练', é, seed=1)"),
    ("f(\n    a,\n    b,\n)", "f(\n    a,\n    b,\n    seed=1,\n)"),
    ("f(\n\ta,  # a\n\tb  # b\n)", "f(\n\ta,  # a\n\tb,  # b\n\tseed=1\n)"),
    ("f(\n  a,  # a\n  # b,\n)", "f(\n  a,  # a\n  # b,\n  seed=1,\n)"),
    ("f(a,\n  b)", "f(a,\n  b,\n  seed=1)"),
    ("f(\n    a, b)", "f(\n    a, b, seed=1)"),
    ("f(\n    a, b  # c\n)", "f(\n    a, b, seed=1  # c\n)"),
    (f"f(\n    a, {'b' * 90})", f"f(\n    a, {'b' * 90},\n    seed=1)"),
    ("f(\n  a,  # a\n  **k\n)", "f(\n  a,  # a\n  seed=1,\n  **k\n)"),
    ("f([\n  a,\n])", "f([\n  a,\n], seed=1)"),
    ("f(a  # a\n  , b)", "f(a  # a\n  , b, seed=1)"),
    ("f(a, \\\n  b)", "f(a, \\\n  b,\n  seed=1)"),
    ("x = f'{f(a)}'", "x = f'{f(a, seed=1)}'"),
]


@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize(("old", "new"), CALLS)
def test_a_call_keeps_its_layout(old, new, newline):
    assert fixed(old.replace("\n", newline), argument("f(")) == new.replace("\n", newline)


@pytest.mark.parametrize(
    ("old", "new"),
    [("f(a, b)", "f(a, 1)"), ("f(a)", "f(a, seed=1)"), ("f(*a, b)", "f(*a, b, seed=1)")],
)
def test_an_argument_passed_by_position(old, new):
    assert fixed(old, argument("f(", position=1)) == new


def test_edits_to_one_call_combine():
    edits = [
        argument("f(", "b", "2"),
        replace("f(", "${it}.g()"),
        argument("f(", "c", "${0}", "3, 4"),
        argument("f(", "hooks", "[*${it}, h]"),
        argument("g("),
    ]
    assert fixed("f(g(), hooks=x or y)", *edits) == (
        "f(g(seed=1), hooks=[*(x or y), h], b=2, c=(3, 4)).g()"
    )


@pytest.mark.parametrize(
    ("old", "edit", "new"),
    [
        ("x = a * 2", replace("a", "b + 1"), "x = (b + 1) * 2"),
        ("x = (a) * 2", replace("a", "b + 1"), "x = (b + 1) * 2"),
        ("x = a + 2", replace("a", "b * 1"), "x = b * 1 + 2"),
        ("x = a, b", replace("a, b", "f(${it})"), "x = f((a, b))"),
        ("f(a)", replace("a", "b, c"), "f((b, c))"),
        ("f(a for a in b)", replace("(a for", "g(${it})"), "f(g(a for a in b))"),
        ("f(a for a in b)", replace("(a for", "g(${it}, 1)"), "f(g((a for a in b), 1))"),
        ("for a in[b]: 0", replace("[b]", "g(${it})"), "for a in g([b]): 0"),
        ("x = a", replace("a", "${0}", "b +\n c"), "x = (b +\n c)"),
        ("x = a", replace("a", "${0} + r", "b or 0"), "x = (b or 0) + r"),
        ("x = a", replace("a", "b.${0}('${0}')", "c"), "x = b.c('c')"),
        ("x = a", replace("a", "${it} if ${it} else 0"), "x = a if a else 0"),
        ("x = [a,  # a\n b]", replace("[a", "g(${it})"), "x = g([a,  # a\n b])"),
        ("if y: x = [a,  # a\n '#']", replace("[a", "0"), "# a\nif y: x = 0"),
    ],
)
def test_replace(old, edit, new):
    assert fixed(old, edit) == new


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("f(k=1)", "f()"),
        ("f(a, k=(1))", "f(a)"),
        ("f(k=1, b=2)", "f(b=2)"),
        ("f(\n  a,\n  k=1,\n  b=2,\n)", "f(\n  a,\n  b=2,\n)"),
        ("f(\n  k=1,  # k\n  b=2,\n)", "f(\n  # k\n  b=2,\n)"),
        ("f(a,  # a,\n  k=1)", "f(a,  # a,\n  )"),
        ("f(k=1  # k, b\n  , b=2)", "f(  # k, b\n  b=2)"),
        ("f(a, k=[  # k\n  1])", "# k\nf(a)"),
    ],
)
def test_remove_argument(old, new, newline):
    old, new = (f"{text}\n".replace("\n", newline) for text in (old, new))
    assert fixed(old, remove_argument("f(", "k")) == new


def test_rename_argument():
    assert fixed("f(é, k = k)  # k", rename_argument("f(", "k", "key")) == "f(é, key = k)  # k"
    assert "no argument 'k'" in run("f(**k)", rename_argument("f(", "k", "key")).failed[0]


SLOTS = """Z.a; Z(); Z[0]; a[Z]; -Z; not Z; Z ** 2; 2 ** Z; Z - 1; 1 - Z; Z * 2; Z < 1; Z | 1
Z and a; a or Z; Z if a else b; a if Z else b; a if b else Z; lambda: Z; [*Z]; {**Z}; {Z: 1}
f(Z); f(Z, 1); f(k=Z); [Z for a in b]; [a for a in b if Z]; x = Z; assert Z"""
VALUES = """p; 1; -p; p + q; p * q; p ** q; p < q; not p; p and q; p or q; p if q else r
lambda: p; p, q; (p, q); (p) + (q); p := q; p for p in q; (p for p in q); (p or q)"""


def test_every_value_keeps_its_meaning_in_every_slot():
    slots, values = (text.replace("\n", "; ").split("; ") for text in (SLOTS, VALUES))
    for slot, value in itertools.product(slots, values):
        text = fixed(slot, replace("Z", "${0}", value))
        assert ast.dump(ast.parse(text)) == ast.dump(ast.parse(slot.replace("Z", f"({value})")))
