"""What the trace keeps about the order of elements."""

import pytest

from porter.analysis.dataflow import ancestors
from porter.analysis.trace import Iteration
from porter.analysis.values import Converted, Position


def used(trace, text):
    return trace(f"import os, lib\n{text}\n").calls("lib.use")[0].args


@pytest.mark.parametrize(
    "expression",
    ["{'a': 1}.keys() - lib.x", "lib.d.keys() & lib.e.keys()", "set.union(*lib.sets) | lib.x"],
)
def test_operators_on_views_give_sets(trace, expression):
    assert used(trace, f"lib.use({expression})")[0].type == "set"


def test_sorting_in_place_holds_on_its_own_path_only(trace):
    text = "a = os.listdir()\nb = os.listdir()\na.sort()\nif lib.x:\n    b.sort()\nlib.use(a, b)"
    always, sometimes = used(trace, text)
    assert always.api == "builtins.sorted"
    assert {option.api for option in sometimes.options} == {"builtins.sorted", "os.listdir"}


def test_a_lookup_depends_on_the_stored_keys(trace):
    found = used(trace, "ids = {}\nfor w in {'a', 'b'}:\n    ids[w] = lib.n\nlib.use(ids['a'])")
    assert any(isinstance(value, Iteration) for value in ancestors(found))


def test_counts_and_conversions_are_told_apart(trace):
    count, number = used(trace, "for i, w in enumerate(lib.x):\n    lib.use(i, int(w))")
    assert isinstance(count, Position)
    assert isinstance(number, Converted)
    assert number.scalar == "int"
