"""Random cells, read and edited, against what IPython makes of them."""

import ast
import random
from pathlib import Path

from IPython.core.inputtransformer2 import TransformerManager

from porter.rewrite.apply import rewrite
from porter.rewrite.edits import Code, Insert, Location, SetArgument
from porter.source.decoding import decode, encode
from porter.source.parsing import parse
from tests.support.notebooks import notebook, sources, without_sources

PYTHON = [
    "f(1)",
    "a = f('训练😀', \"\\\"\", '#')  # why?",
    "a = (f(2)\n% 3)",
    "a = f(3) \\\n!= 4",
    "a = f('''\n!ls\n%cd \\''' ?\n''')",
    'a = f("""\'""", b="\\\n%x")',
    "a = {f(4): 5}[b] == c; f(5)",
    "def g(a=1):\n    !ls\n    return f(a)",
    "if a:\n    %cd ..\nelse:\n    b = !ls\n    f(6)",
]
MAGICS = [
    "!echo it's {a}",
    "!!ls",
    "!pip install a \\\n    b",
    "%matplotlib inline",
    "a, b = %sx ls 训练",
    "a = !ls",
    "a.b??",
    "?a",
    "",
    "# %cd",
]


def random_cell(rng):
    lines = "\n".join(rng.choices(PYTHON + MAGICS, k=rng.randrange(5))).split("\n")
    margin = rng.choice(["", "", "", "  ", ">>> "]) if lines[0].startswith(("f(", "a =")) else ""
    takes_crlf = {"\\", "?"}.isdisjoint("".join(lines))  # Else IPython itself stumbles.
    end = rng.choice(["\n", "\r\n"]) if takes_crlf else "\n"
    return end.join(margin + line for line in lines) + rng.choice(["", end])


def calls(tree, name):
    nodes = (node for node in ast.walk(tree) if isinstance(node, ast.Call))
    return [node for node in nodes if ast.unparse(node.func).startswith(name)]


def run_by_ipython(cells, name):
    """Each cell's calls of `name`, without their keywords."""
    trees = (ast.parse(TransformerManager().transform_cell(cell)) for cell in cells)
    return [sorted(str([*map(ast.dump, c.args)]) for c in calls(tree, name)) for tree in trees]


def test_edits_reach_the_python_and_spare_the_rest():
    rng = random.Random(0)
    for _ in range(120):
        cells = [random_cell(rng) for _ in range(3)]
        before = notebook(*cells, ensure_ascii=rng.random() < 0.5)
        script = parse(decode(Path("a.ipynb"), before))
        python = calls(script.tree, "f")
        assert len(python) == sum(map(len, run_by_ipython(cells, "f"))), cells

        edits = [SetArgument(Location.of(script, call), "seed", Code("7")) for call in python]
        statements = [node for node in ast.walk(script.tree) if isinstance(node, ast.stmt)]
        for node in rng.sample(statements, min(3, len(statements))):
            edits.append(Insert(Location.of(script, node), Code("new()"), rng.random() < 0.5))
        result = rewrite(script, [[edit] for edit in edits])
        assert not result.failed or ">>>" in "".join(cells), cells
        after = encode(result.document or script)

        assert without_sources(after) == without_sources(before)
        assert "\f" not in "".join(sources(after)), cells
        for name in ("f", "get_ipython"):
            assert run_by_ipython(sources(after), name) == run_by_ipython(cells, name), cells
        added = sum(map(len, run_by_ipython(sources(after), "new")))
        assert added + "".join(sources(after)).count("seed=7") == len(result.applied), cells
