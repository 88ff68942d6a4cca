"""The interpreter and the import graph find the same local modules."""

import weakref

import pytest

from porter.analysis.imports import Finder

PACKAGE = {
    "net/__init__.py": "",
    "net/sizes.py": "WIDTH = 8",
    "net/parts/__init__.py": "from ..sizes import WIDTH",
    "net/parts/head.py": "from . import WIDTH",
    "net/unused.py": "",
}
ALL_USED = {"net/__init__.py", "net/sizes.py", "net/parts/__init__.py", "net/parts/head.py"}


@pytest.mark.parametrize(
    ("statement", "name", "modules"),
    [
        ("import net.sizes", "net.sizes.WIDTH", {"net/__init__.py", "net/sizes.py"}),
        ("from net import sizes", "sizes.WIDTH", {"net/__init__.py", "net/sizes.py"}),
        ("import net.parts.head as head", "head.WIDTH", ALL_USED),
        ("from net.parts.head import WIDTH", "WIDTH", ALL_USED),
    ],
)
def test_each_package_on_the_way_is_run(analyse, tmp_path, statement, name, modules):
    project, script = analyse({"train.py": f"{statement}\nprint({name})", **PACKAGE})
    trace = project.trace(script)
    expected = {tmp_path / module for module in modules}
    assert trace.calls("builtins.print")[0].args[0].default == 8
    assert {module.path for module in trace.scripts[1:]} == project.imports(script) == expected


def test_a_missing_part_of_a_local_package_is_not_an_outside_module(trace):
    found = trace({"train.py": "from net.missing import build\nimport numpy", **PACKAGE})
    assert found.packages == {"numpy"}


def test_a_finder_is_freed_without_the_collector(tmp_path):
    """It holds the listing of every folder that it has searched."""
    finder = Finder([])
    assert list(finder.modules(["absent"], 0, tmp_path / "train.py", [str(tmp_path)])) == []
    reference = weakref.ref(finder)
    del finder
    assert reference() is None
