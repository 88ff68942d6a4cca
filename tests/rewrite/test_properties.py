"""Random edits to one program in random layouts, against the same edits made to its tree."""

import ast
import io
import random
import tokenize
from collections import Counter

import pytest

from porter.rewrite.edits import Code, Enclose, Insert, Location, Replace, SetArgument
from tests.rewrite.editing import load, outcome

# A tab is one level. `~` may become a line break in brackets, `;` a line break between statements,
# and `:` before a space the start of a block.
PROGRAM = '''\
def train(a, b=f(~1~)):
\t"""Doc
  string."""
\tx = g(~a,~h(~b,~k='TEXT'~),~**kw~); y = -x * 2; z = s(~i for i in x~)
\tif f(~x~): p(); q(~"""one
\t# two""",~*r~)
\telif y: return[x,~y]
\telif z: pass
\telse: t = \\
  u(~x if y else z,~)
\t@d(~1~)
\tclass A: m = n(~)
\ttry: v(~'TEXT'~).w(~2~)
\tfinally: c()
for i in train(~0~): o(i); break
'''
ENCODINGS = {"utf-8": "训练é", "gbk": "训练", "latin-1": "é\x85", "ascii": "\f"}


def lay_out(rng, word, program=PROGRAM):
    unit = rng.choice(["  ", "    ", "\t"])
    lines = []
    for line in program.replace("TEXT", word).split("\n")[:-1]:
        depth = len(line) - len(line.lstrip("\t"))
        line = line.lstrip("\t")
        is_continued = line.startswith((" ", "#"))
        if not is_continued and rng.random() < 0.3:
            lines.append(rng.choice(["", "\f", f"{unit * depth}# above {word}"]))
        indent = unit * depth
        own_lines = ": " not in line or rng.random() < 0.5
        inner = indent + unit * (": " in line)
        if own_lines:
            line = line.replace(": ", f":\n{inner}")
            line = line.replace("; ", rng.choice(["; ", " ;", f"\n{inner}"]))
        first, *parts = line.split("~")
        breaks = ["", "", " ", f"\n{inner}{unit}", f"  # in {word}\n{inner}", "\n"]
        line = indent + first + "".join(rng.choice(breaks) + part for part in parts)
        if not line.endswith(("Doc", "one", "\\")) and rng.random() < 0.3:
            line += "  # after"
        lines.append(line)
    ends = rng.choice([["\n"], ["\r\n"], ["\r"], ["\n", "\r\n"]])
    text = "".join(line + rng.choice(ends) for line in "\n".join(lines).split("\n"))
    return text.rstrip("\r\n") if rng.random() < 0.3 else text


def blocks(tree):
    for node in ast.walk(tree):
        for field in ("body", "orelse", "finalbody"):
            if isinstance(body := getattr(node, field, None), list) and body:
                documented = isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef)
                yield body, int((documented or node is tree) and bool(ast.get_docstring(node)))


def random_edits(rng, script, count):
    """Edits that `Undo` can take out again, each with a name of its own."""
    bodies = [body[start:] for body, start in blocks(script.tree) if body[start:]]
    calls = [node for node in ast.walk(script.tree) if isinstance(node, ast.Call)]
    values = [value for call in calls for value in call.args if not isinstance(value, ast.Starred)]
    for number in range(count):
        name, body = f"new_{number}", rng.choice(bodies)
        at = Location.of(script, rng.choice(body))
        after, paragraph = rng.random() < 0.5, rng.random() < 0.3
        yield rng.choice(
            [
                Insert(at, Code(f"if {name}:\n    pass"), after, 0, paragraph),
                Enclose(at, Code(name)),
                SetArgument(Location.of(script, rng.choice(calls)), name, Code("0")),
                Replace(Location.of(script, rng.choice(calls + values)), Code(name + "(${it})")),
            ]
        )


class Undo(ast.NodeTransformer):
    def __init__(self):
        self.found = []

    def is_new(self, name):
        if new := isinstance(name, str) and name.startswith("new_") and name[4:].isdigit():
            self.found.append(name)
        return new

    def visit(self, node):
        match self.generic_visit(node):
            case ast.If(test=ast.Name(name)) | ast.keyword(name) if self.is_new(name):
                return None
            case ast.With([ast.withitem(ast.Name(name))]) if self.is_new(name):
                return node.body
            case ast.Call(ast.Name(name)) if self.is_new(name):
                return node.args[0]
        return node


def comments(text):
    tokens = tokenize.generate_tokens(io.StringIO(text, newline=None).readline)
    return Counter(token.string for token in tokens if token.type == tokenize.COMMENT)


def check(script, edits):
    result = outcome(script, [[edit] for edit in edits])
    assert result.failed == {}
    undo = Undo()
    assert ast.dump(undo.visit(ast.parse(result.text))) == ast.dump(script.tree)
    assert len(set(undo.found)) == len(undo.found) == len(result.applied)
    assert comments(result.text) == comments(script.text)
    return result


@pytest.mark.parametrize("encoding", ENCODINGS)
def test_edits_add_what_they_say_and_nothing_else(encoding):
    rng = random.Random(encoding)
    for _ in range(40):
        script = load(lay_out(rng, ENCODINGS[encoding]), encoding)
        result = check(script, list(random_edits(rng, script, rng.choice([1, 4, 25]))))
        assert result.applied
        assert result.text.encode(encoding)
        assert result.text.endswith(("\r", "\n")) == script.text.endswith(("\r", "\n"))
        assert {"\r", "\n"} & set(result.text) == {"\r", "\n"} & set(script.text)
