"""Each adapter lists the private names that its code uses."""

import ast
import re
from pathlib import Path

import pytest

import porter.runtime

RUNTIME = Path(porter.runtime.__file__).parent
ADAPTERS = sorted(path.parent for path in RUNTIME.glob("adapters/*/__init__.py"))
PRIVATE = re.compile(r"_[A-Za-z]\w*")
OF_PYTHON = {"_replace", "_asdict", "_fields", "_make", "_getframe"}


def nodes(folder):
    paths = (path for path in folder.rglob("*.py") if path.name != "private_names.py")
    return [node for path in paths for node in ast.walk(ast.parse(path.read_bytes()))]


def is_own(node):
    return ast.unparse(node) in ("self", "cls", "super()")


def used_in(folder):
    for node in nodes(folder):
        if isinstance(node, ast.Attribute) and not is_own(node.value):
            yield node.attr
        elif isinstance(node, ast.Call) and not any(map(is_own, node.args[:1])):
            # As in `getattr` and `patch`.
            yield from (it.value for it in node.args[1:2] if isinstance(it, ast.Constant))


@pytest.mark.parametrize("folder", ADAPTERS, ids=lambda folder: folder.name)
def test_every_private_name_is_listed(folder):
    lists = {folder / "private_names.py", RUNTIME / "adapters/tensorflow/private_names.py"}
    listed = set(re.findall(r"\w+", "".join(path.read_text() for path in lists if path.exists())))
    used = {name for name in used_in(folder) if PRIVATE.fullmatch(str(name))}
    assert {name for name in used - listed - OF_PYTHON if not name.startswith("_porter")} == set()
