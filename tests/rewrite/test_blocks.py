import pytest

from tests.rewrite.editing import (
    add_parameter,
    after,
    argument,
    assign,
    before,
    enclose,
    fixed,
    remove,
    replace,
    replace_import,
    run,
)

HOOK = """
if "PORTER_DUMP_DIR" in ${os.environ}:
    import porter_runtime

    porter_runtime.add_dump_callback()
"""
SEEDS = [
    "${random.seed}(1234)",
    "${numpy.random.seed}(1234)",
    "${tensorflow.compat.v1.set_random_seed}(1234)",
    HOOK,
]
KERAS = """\
import numpy as np
import tensorflow as tf

model = build_model()
model.fit(x, y, callbacks=callbacks)
"""
KERAS_FIXED = """\
import os
import random

import numpy as np
import tensorflow as tf

random.seed(1234)
np.random.seed(1234)
tf.compat.v1.set_random_seed(1234)
if "PORTER_DUMP_DIR" in os.environ:
    import porter_runtime

    porter_runtime.add_dump_callback()

model = build_model()
model.fit(x, y, callbacks=callbacks)
"""


@pytest.mark.parametrize("sides", ["aaaa", "bbbb", "abab", "bbba"])
def test_the_keras_script_of_the_manual(sides):
    anchors = {"a": (after, "import tensorflow"), "b": (before, "model = ")}
    seeds = [
        anchors[side][0](anchors[side][1], code, order=order, paragraph=True)
        for order, (side, code) in enumerate(zip(sides, SEEDS, strict=True))
    ]
    assert fixed(KERAS, [seeds[3]], *[seeds[2::-1]] * 40) == KERAS_FIXED


NESTED = "if a:\n    b()"
INSERTS = {
    "two spaces": ("if x:\n  f()\n", before("f", NESTED), "if x:\n  if a:\n    b()\n  f()\n"),
    "tabs": ("f()\nif x:\n\tg()\n", before("f", NESTED), "if a:\n\tb()\nf()\nif x:\n\tg()\n"),
    "mixed line ends": ("e()\nf()\r\ng()\n", after("f"), "e()\nf()\r\nnew()\r\ng()\n"),
    "no final newline": ("e()\r\nf()", after("f"), "e()\r\nf()\r\nnew()"),
    "form feed": ("if x:\n\f  f()\n", before("f"), "if x:\n  new()\n\f  f()\n"),
    "non-ASCII": ("é = '训练'; f()\n", before("f"), "é = '训练'\nnew()\nf()\n"),
    "one-line suite": ("if x: f()  # c\n", before("f"), "if x:\n    new()\n    f()  # c\n"),
    "after in a suite": ("if x:f()  # c\n", after("f"), "if x:\n    f()  # c\n    new()\n"),
    "continued suite": ("if x: \\\n  f()\n", before("f"), "if x:\n    new()\n    f()\n"),
    "else suite": ("if x: e\nelse: f\n", before("f"), "if x: e\nelse:\n    new()\n    f\n"),
    "semicolons": ("e; f ; g; h\n", after("f"), "e; f\nnew()\ng; h\n"),
    "last semicolon": ("f();  # c\ng()\n", after("f"), "f();  # c\nnew()\ng()\n"),
    "decorated": ("@(\n d)\ndef f(): 0\n", before("def"), "new()\n@(\n d)\ndef f(): 0\n"),
    "elif": (
        "if x:\n  e()\nelif f():\n  g()\nelse:\n  h()\n",
        before("elif"),
        "if x:\n  e()\nelse:\n  new()\n  if f():\n    g()\n  else:\n    h()\n",
    ),
    "elif under a string": (
        'if x: """\n# s"""\nelif f: g\n',
        before("elif"),
        'if x: """\n# s"""\nelse:\n    new()\n    if f: g\n',
    ),
    "case": (
        "match x:\n  case 1: f()\n",
        before("f"),
        "match x:\n  case 1:\n      new()\n      f()\n",
    ),
    "docstring": ('def g():\n  "d"\n  f\n', before('"d"'), 'def g():\n  "d"\n  new()\n  f\n'),
    "future": (
        '"d"\nfrom __future__ import division\nf\n',
        after('"d"'),
        '"d"\nfrom __future__ import division\nnew()\nf\n',
    ),
    "attached comments": (
        "e()\n# loose\n\n# porter: ignore\nf()\n",
        before("f"),
        "e()\n# loose\n\nnew()\n# porter: ignore\nf()\n",
    ),
    "a body's last comment": (
        "if x:\n  e()\n  # e\n# f\nf()\n",
        before("f"),
        "if x:\n  e()\n  # e\nnew()\n# f\nf()\n",
    ),
    "a hash in a string": ('e = """\n# s"""\nf\n', before("f"), 'e = """\n# s"""\nnew()\nf\n'),
    "shebang": (
        "#!/bin/python\n# coding: utf-8\n# why\nf()\n",
        before("f"),
        "#!/bin/python\n# coding: utf-8\nnew()\n# why\nf()\n",
    ),
    "licence": (
        "# Copyright X\n# ===\n# porter: ignore\nf()\n",
        before("f"),
        "# Copyright X\n# ===\nnew()\n# porter: ignore\nf()\n",
    ),
    "comment in a template": (
        "if x:\n  f()\n",
        before("f", "# why\na()\n\nb()"),
        "if x:\n  # why\n  a()\n\n  b()\n  f()\n",
    ),
    "quoted text is kept": (
        "if x:\n  f()\n",
        before("f", "a(${0})", '"""${it}\n    b"""'),
        'if x:\n  a("""${it}\n    b""")\n  f()\n',
    ),
    "paragraph": ("e\nf\n", before("f", paragraph=True), "e\n\nnew()\n\nf\n"),
    "paragraph at the edges": ("f\n", before("f", paragraph=True), "new()\n\nf\n"),
    "paragraph last": ("f", after("f", paragraph=True), "f\n\nnew()"),
    "paragraph opens a block": (
        "def g():\n  f\n",
        before("f", paragraph=True),
        "def g():\n  new()\n\n  f\n",
    ),
    "function at the top level": (
        "e\nf\n",
        before("f", "def new(): 0", paragraph=True),
        "e\n\n\ndef new(): 0\n\n\nf\n",
    ),
    "nested function": (
        "if x:\n  e\n  g\n",
        before("g", "def new(): 0", paragraph=True),
        "if x:\n  e\n\n  def new(): 0\n\n  g\n",
    ),
    "paragraph above a def": (
        "e\n\n\ndef f(): 0\n",
        before("def", paragraph=True),
        "e\n\nnew()\n\n\ndef f(): 0\n",
    ),
}
ENCLOSURES = {
    "comments": (
        "e\n# why\nf()  # c\ng\n",
        enclose("f"),
        "e\nwith c:\n    # why\n    f()  # c\ng\n",
    ),
    "continuation lines": (
        "if x:\n\tif y:\n\t\tf(a,\n\t\t  b)\n\n\t\tg = \\\n\t\t\t1\n\th\n",
        enclose("if y"),
        "if x:\n\twith c:\n\t\tif y:\n\t\t\tf(a,\n\t\t\t  b)\n\n\t\t\tg = \\\n\t\t\t\t1\n\th\n",
    ),
    "strings": (
        'f("""a\n b""", f"""{c}\n""",\n  "d\\\n e")',
        enclose("f("),
        'with c:\n    f("""a\n b""", f"""{c}\n""",\n      "d\\\n e")',
    ),
    "suite": ("if x: e; f; g\n", enclose("f"), "if x:\n    e\n    with c:\n        f\n    g\n"),
    "as": ("f\n", enclose("f", "c() as ${fresh:f}"), "with c() as f_2:\n    f\n"),
}
CASES = INSERTS | {f"enclose {name}": case for name, case in ENCLOSURES.items()}


@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("name", CASES)
def test_before_and_after(name, newline):
    old, edit, new = CASES[name]
    if "\r" not in old and "\n" in old and "quoted" not in name:
        old, new = old.replace("\n", newline), new.replace("\n", newline)
    assert fixed(old, edit) == new


def test_inserts_at_one_place_go_by_order_then_arrival():
    edits = before("f", "c()", order=1), before("f", "b()"), before("f", "a()")
    assert fixed("f\n", *edits) == "b()\na()\nc()\nf\n"


def test_inserts_at_the_end_of_nested_blocks_go_inside_out():
    edits = before("g", "c"), after("if", "b"), after("f", "a")
    assert fixed("if x:\n  f\ng\n", *edits) == "if x:\n  f\n  a\nb\nc\ng\n"


def test_other_edits_land_in_and_around_enclosed_statements():
    edits = [
        enclose("g(", "outer"),
        enclose("g(", "inner"),
        before("f", "first"),
        after("f", "middle"),
        after("g(", "last"),
        argument("g("),
        replace("a", "h(${it})"),
    ]
    assert fixed("f\ng(\n    a,\n)\n", *edits) == (
        "first\nf\nmiddle\nwith outer:\n    with inner:\n"
        "        g(\n            h(a),\n            seed=1,\n        )\nlast\n"
    )


def test_a_bare_expression_gets_a_name():
    edits = [assign("f(", "${fresh:op}"), enclose("g(", "after(${fresh:op})")]
    assert fixed("op = 1\nf(1,  # one\n  2)\ng()\n", edits) == (
        "op = 1\nop_2 = f(1,  # one\n  2)\nwith after(op_2):\n    g()\n"
    )
    assert fixed("if a: f(x)\n", assign("f(", "d['k']", "x")) == "if a: d['k'] = x\n"
    assert run("y = f(x)\n", assign("y", "z")).failed


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("a()\nx = f(1,\n  2)\nb()\n", "a()\nb()\n"),
        ("a()\r\nx = f()", "a()\r\n"),
        ("if a:\n    a()\n    x = f()  # why\n", "if a:\n    a()\n    # why\n"),
        ("if a:\n    x = f()\n", "if a:\n    pass\n"),
        ("a(); x = f()\n", "a(); pass\n"),
        ("x = f(); a()\n", "pass; a()\n"),
    ],
)
def test_a_statement_is_removed(old, new):
    assert fixed(old, remove("x =")) == new


def test_an_if_is_removed_with_its_block_and_claims_it():
    old = "a()\nif b:\n    c()\n    d()\ne()\n"
    result = run(old, remove("if b"), replace("d()", "f()"))
    assert (result.text, result.deferred) == ("a()\ne()\n", [1])


def test_an_import_is_replaced():
    old = "try:\n    from a import b  # why\nexcept ImportError:\n    pass\n"
    assert fixed(old, replace_import("from a", "import c.b as b")) == old.replace(
        "from a import b", "import c.b as b"
    )


@pytest.mark.parametrize("signature", ["a%s", "a, b: int%s,", "a, b=(1, 2)%s  # why\n"])
def test_a_parameter_is_added(signature):
    script = f"def f({signature}):\n    pass\n"
    assert fixed(script % "", add_parameter("def f", "c")) == script % ", c=None"


def test_no_parameter_is_added_before_stars():
    assert run("def f(a, **b):\n    pass\n", add_parameter("def f", "c")).failed
