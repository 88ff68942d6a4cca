"""Verdicts on steps of plain NumPy ops, in which each number can be chosen."""

import json

import numpy as np
import pytest

from porter.runtime.project import ProjectPaths
from porter.runtime.replay import precision, storage
from porter.runtime.replay.judge import Judge
from porter.runtime.replay.results import Results
from porter.runtime.replay.scalars import Scalars
from porter.runtime.replay.step_replay import StepReplay
from porter.runtime.replay.trace import Call, Capture, Node, Trace, Value
from porter.runtime.sources import Source

RANDOM = np.random.default_rng(0)
X, W = (RANDOM.standard_normal(shape).astype("f") for shape in ((64, 48), (48, 48)))
MASK = (np.arange(48) < 40).astype("f") * (np.arange(64) < 60).astype("f")[:, None]


class Function(Node):
    def __init__(self, kind, function, inputs):
        super().__init__(kind, inputs, [Value("result", "float32")])
        self.function = function
        self.products = frozenset([kind] if kind == "MatMul" else [])

    def compute(self, inputs):
        return [np.asarray(self.function(*inputs), "f")]


class Step:
    """Each `layer` is one call, and each function in it one node."""

    def __init__(self):
        self.calls, self.arrays = [], {}
        self.last = self.given(X)

    def given(self, array, role="input"):
        value = Value(role, "float32", array.shape)
        self.arrays[value] = array
        return value

    def op(self, kind, function, *inputs):
        [value] = Function(kind, function, inputs).outputs
        [self.arrays[value]] = value.node.compute([self.arrays[it] for it in inputs])
        return value

    def layer(self, name, output, *others):
        source = Source(__file__, len(self.calls) + 1)
        self.calls.append(Call("layer", name, name, source, [self.last, *others], [output]))
        self.last = output

    def dense(self, name, matmul):
        weight = self.given(W / 7)
        self.layer(name, self.op("MatMul", matmul, self.last, weight), weight)

    def capture(self):
        return Capture(Trace(self.calls), self.arrays.get)


def softmax(x):
    e = np.exp(x - x.max(-1, keepdims=True))
    return e / e.sum(-1, keepdims=True)


def net(matmul=np.matmul, odd=None, activation=np.tanh, temperature=1.0):
    step = Step()
    for number in range(4):
        step.dense(f"dense{number}", odd if odd and number == 2 else matmul)
    step.layer("activation", step.op("Tanh", activation, step.last))
    mask, one = step.given(MASK), step.given(np.ones((), "f"), "constant")
    penalty = step.op("Mul", lambda x: x * -1e9, step.op("Sub", np.subtract, one, mask))
    masked = step.op("Add", np.add, step.last, penalty)
    step.layer("attention", step.op("Softmax", lambda x: softmax(x * temperature), masked), mask)
    return step.capture()


def half(x):
    return x.astype(np.float16).astype("f")


def truncated(x):
    return (x.view(np.uint32) & np.uint32(0xFFFFE000)).view("f")


def noisy(a, b):
    return a @ b * (1 + 2.0**-10 * RANDOM.uniform(-1, 1, (len(a), b.shape[1])))


DEVICES = {
    "operands": lambda a, b: half(a) @ half(b),
    "results": lambda a, b: half(half(a) @ half(b)),
    "truncating": lambda a, b: truncated(a) @ truncated(b),
    "its own way": noisy,
}


@pytest.fixture
def replay(tmp_path_factory):
    def run(recorded, given="", own=None, count=6):
        folder, project = tmp_path_factory.mktemp("rank"), ProjectPaths("")
        (folder / "step_0").mkdir()
        storage.TraceWriter(folder, project, lambda _: None).write("step_0", recorded)
        read, own = storage.read(folder, 0), own or net()
        judge = Judge(precision.parse(given) if given else {})
        step = StepReplay(own, read, Scalars(own, read, [read], is_met=True))
        with np.errstate(all="ignore"):
            step.run(judge)
            entries = json.loads(json.dumps(Results(step, project, 0, False, ()).entries))
        assert len(entries) == count
        return [it["name"] for it in entries if it["status"] != "pass"], judge.precisions

    return run


@pytest.mark.parametrize("device", DEVICES)
def test_a_device_that_rounds_its_products_passes_and_is_recognized(replay, device):
    assert replay(net(DEVICES[device])) == ([], {"MatMul": "float16"})


@pytest.mark.parametrize("device", DEVICES)
def test_other_ops_are_still_held_to_float32(replay, device):
    faulty = net(DEVICES[device], activation=lambda x: np.tanh(x) * 1.0002)
    assert replay(faulty)[0] == ["activation"]


def test_another_order_of_summation_is_float32(replay):
    assert replay(net(lambda a, b: a[:, ::-1].astype("d") @ b[::-1])) == ([], {})


def test_one_noisy_product_among_exact_ones_is_a_fault(replay):
    assert replay(net(odd=noisy)) == (["dense2"], {})


def test_the_same_small_factor_in_every_product_is_not_rounding(replay):
    faults, inferred = replay(net(lambda a, b: a @ b * 1.0005))
    assert (len(faults), inferred) == (4, {})


def test_a_factor_that_bfloat16_would_hide_is_found_in_float16(replay):
    assert replay(net(DEVICES["operands"], odd=lambda a, b: a @ b * 1.01))[0] == ["dense2"]


def test_a_large_mask_does_not_widen_the_allowance(replay):
    assert replay(net(temperature=1.01))[0] == ["attention"]


def test_a_tensor_that_shows_a_half_type_is_held_to_it(replay):
    assert replay(net(activation=lambda x: half(np.tanh(x)))) == ([], {"activation": "float16"})


def fused(matmul=np.matmul, gain=1.0):
    step = Step()
    weight, bias = step.given(W / 7), step.given(W[0])
    summed = step.op("Add", np.add, step.op("MatMul", matmul, step.last, weight), bias)
    output = step.op("Tanh", lambda x: np.tanh(x * np.float32(gain)), summed)
    step.layer("dense", output, weight, bias)
    return step.capture()


def test_a_wrong_activation_is_found_under_the_rounding_of_its_layer(replay):
    options = {"own": fused(), "count": 1}
    assert replay(fused(DEVICES["operands"]), **options)[0] == []
    assert replay(fused(DEVICES["operands"], gain=1.0003), **options)[0] == ["dense"]


def statistics(dtype, factor=1.0):
    """Mixed precision: a tensor is squared in its own type, and the sum is float32."""
    step = Step()
    step.dense("dense", lambda a, b: a.astype(dtype) @ b.astype(dtype))
    squares = step.op("Square", lambda x: np.square(x.astype(dtype)), step.last)
    step.layer("average", step.op("Mul", lambda x: x * np.float32(0.1 * factor), squares))
    return step.capture()


def test_an_op_on_a_half_tensor_may_round_inside_a_float32_result(replay):
    options = {"own": statistics("f"), "count": 2}
    halves = {"MatMul": "float16", "average": "float16"}
    assert replay(statistics("e"), **options) == ([], halves)
    assert replay(statistics("e", 1.001), **options)[0] == ["average"]
    assert replay(statistics("e"), "average=float32", **options)[0] == ["average"]


def test_the_given_precision_overrides_what_the_tensors_show(replay):
    assert len(replay(net(DEVICES["results"]), "float32")[0]) == 4
    assert replay(net(odd=noisy), "float16") == ([], {"MatMul": "float16"})
    assert replay(net(activation=lambda x: np.tanh(x) * 1.0002), "activation=float16")[0] == []


@pytest.mark.parametrize("text", ["half", "", "MatMul=", "a b=float16", "float16,"])
def test_a_precision_that_cannot_be_read_is_refused(text):
    with pytest.raises(ValueError, match="expected one of float32"):
        precision.parse(text)


def test_subnormal_numbers_of_float16_are_not_taken_for_bfloat16():
    assert precision.shown_by(half(X * 1e-6)) is precision.FLOAT16
    assert precision.shown_by(np.round(X * 8)) is precision.BFLOAT16
