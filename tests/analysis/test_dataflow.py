import pytest

from porter.analysis.dataflow import ancestors, descendants, reachable, used_values
from porter.analysis.trace import Call

SCRIPT = """
import ops
data = ops.load()
ops.train(ops.scale(data), ops.build())
ops.plot(data)
"""


@pytest.fixture
def traced(trace):
    return trace({"train.py": SCRIPT})


def names(values):
    return {value.name for value in values if isinstance(value, Call)}


def test_a_walk_gives_each_node_of_a_cycle_once():
    assert sorted(reachable([0, 0], lambda node: [(node + 1) % 3])) == [0, 1, 2]


def test_ancestors_end_before_a_stop(traced):
    train, scale = traced.calls("ops.train"), traced.calls("ops.scale")
    assert names(ancestors(train)) == {"train", "scale", "load", "build"}
    assert names(ancestors(train, stop=scale.__contains__)) == {"train", "build"}


def test_descendants_lie_on_the_way_to_the_ends(traced):
    found = descendants(traced.calls("ops.load"), traced.calls("ops.train"))
    assert names(found) == {"load", "scale", "train"}


def test_a_dropped_result_is_not_used(traced):
    assert names(used_values(traced)) == {"load", "scale", "build"}
