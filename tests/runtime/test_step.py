"""How a step names and orders what an adapter taps."""

import pytest

from porter.runtime.labels import Label, Op, Weight
from porter.runtime.sources import Source
from porter.runtime.step import Step

FIRST = Weight("a", "first_kernel", Source("net.py", 1), position=0)
SECOND = Weight("b", "second_kernel", Source("net.py", 2), position=1)


def names(step):
    return [named.name for named in step.named()]


def test_roles_give_prefixes_and_order():
    step = Step()
    step.tap_weight("weight", FIRST, 0)
    step.tap(Label("first", "output"), 0)
    step.tap(Label("", "loss"), 0)
    step.tap(Label("gradients/MatMul", "gradient"), 0)
    step.tap_gradients([(FIRST, 0), (SECOND, 0)])
    step.tap(Label("x", "batch"), 0)
    step.tap_weight("initial_weight", FIRST, 0)
    assert names(step) == [
        *("initial_first_kernel", "batch_x", "first", "loss", "gradients_MatMul"),
        *("grad_second_kernel", "grad_first_kernel", "weight_first_kernel"),
    ]


def test_the_loss_and_the_weights_keep_their_names():
    step = Step()
    for name in ("loss", "weight_first_kernel", "dense", "Dense"):
        step.tap(Label(name, "output", weights=(FIRST,)), 0)
    step.tap(Label("", "loss"), 0)
    step.tap_weight("weight", FIRST, 0)
    expected = ["loss-2", "weight_first_kernel-2", "dense", "Dense-2", "loss"]
    assert names(step) == [*expected, "weight_first_kernel"]
    assert step.named()[0].weights == ("weight_first_kernel",)


@pytest.mark.parametrize("roles", [(), ("weight",), ("initial_weight", "weight")])
def test_a_name_does_not_depend_on_which_values_of_a_weight_are_tapped(roles):
    graph = Step(weights=[FIRST])
    for name in ("initial_first_kernel", "weight_first_kernel"):
        graph.tap(Label(name, "output"), 0)
    step = graph.filled(lambda _: 1)
    for role in roles:
        step.tap_weight(role, FIRST, 0)
    outputs = [named.name for named in step.named() if named.tap.label.role == "output"]
    assert outputs == names(graph) == ["initial_first_kernel-2", "weight_first_kernel-2"]


def test_weights_of_one_path_have_the_same_suffix_before_and_after_the_step():
    step, namesake = Step(), FIRST._replace(key="c")
    step.tap_weight("initial_weight", namesake, 0)
    for weight in (FIRST, namesake):
        step.tap_weight("weight", weight, 0)
    assert names(step) == ["initial_first_kernel-2", "weight_first_kernel", "weight_first_kernel-2"]


def test_precedence_decides_who_gets_a_name_but_not_the_order():
    step = Step()
    step.tap(Label("", "loss", precedence=1), 0)
    step.tap(Label("", "loss", precedence=0), 0)
    assert names(step) == ["loss-2", "loss"]


def test_the_results_of_one_call_share_a_name():
    step = Step()
    step.tap_results(Label("lstm", "output"), [0, 0], key="call")
    step.tap_results(Label("lstm", "output", inputs=("call", "call")), [0])
    found = [(named.name, named.tap.label.output, named.inputs) for named in step.named()]
    assert found == [("lstm", 0, ()), ("lstm", 1, ()), ("lstm-2", 0, ("lstm",))]


def test_inputs_are_complete_or_empty():
    step = Step()
    step.tap(Label("x", "batch"), 0, key="x")
    step.tap(Label("add", "output", inputs=("x", "of an earlier step"), between=()), 0)
    last = step.named()[-1]
    assert (last.inputs, last.tap.label.between) == ((), None)


def test_an_updated_weight_is_located_at_its_optimizer():
    step = Step()
    step.tap_gradients([(FIRST, 0)])
    step.tap_weight("weight", FIRST, 0, Op("Adam", Source("train.py", 9), {"epsilon": 0.1}))
    step.tap_weight("weight", SECOND, 0)
    gradient, updated, frozen = step.named()
    assert (gradient.weight, gradient.tap.label.source) == (updated.name, FIRST.source)
    assert (updated.tap.label.op, updated.tap.label.source.line) == ("Adam", 9)
    assert (frozen.tap.label.op, frozen.tap.label.source) == (None, SECOND.source)


def test_a_graph_is_tapped_once_and_filled_for_each_run():
    graph = Step()
    graph.tap(Label("x", "batch"), "x:0", key="x")
    graph.tap(Label("dense", "output", inputs=("x",)), "dense:0")
    for fetched in ({"x:0": 1, "dense:0": 2}, {"x:0": 3, "dense:0": 4}):
        run = graph.filled(lambda tap, fetched=fetched: fetched[tap.value]).named()
        assert [named.tap.value for named in run] == list(fetched.values())
        assert run[1].inputs == ("batch_x",)
