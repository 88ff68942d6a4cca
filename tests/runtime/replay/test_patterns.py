"""The shape of a fault is named, with and without rounding noise on top of it."""

import itertools

import numpy as np
import pytest

from porter.runtime.replay.patterns import describe

pytestmark = pytest.mark.filterwarnings("error")


def changed(index, change):
    def fault(right):
        wrong = right.copy()
        wrong[index] = change(right[index])
        return wrong

    return fault


def tail(right):
    wrong = right.copy()
    wrong.reshape(-1)[-100:] = 0
    return wrong


FAULTS = [
    ("factor", "0.9 times the right value", lambda x: 0.9 * x),
    ("factor", "1,024 times the right value", lambda x: 1024 * x),
    ("factor", "0.5 times the right value where the right value is negative",
     lambda x: np.where(x < 0, x / 2, x)),
    ("factor", "zero where the right value is positive", lambda x: np.minimum(x, 0)),
    ("factor", "2 times the right value, plus 1", lambda x: 2 * x + 1),
    ("offset", "0.25 below the right value", lambda x: x - 0.25),
    ("sign", "of the opposite sign", np.negative),
    ("sign", "partly of the wrong sign", lambda x: x * np.resize([1, -1, -1], x.shape)),
    ("zeros", "all zeros", np.zeros_like),
    ("underflow", "is below 0.5 in size", lambda x: np.where(abs(x) < 0.5, 0, x)),
    ("clipped", "from -1", lambda x: np.clip(x, -1, 1)),
    ("channel", "1 of 24 channels (index 5 on axis 2), where it is 1.5 times",
     changed(np.s_[..., 5], lambda x: 1.5 * x)),
    ("channel", "(indices 1, 7 on axis 1)", changed(np.s_[:, [1, 7]], lambda x: x[::-1])),
    ("sample", "1 of the 16 samples of the batch (index 3", changed(3, lambda x: x + 1)),
    ("sample", "(index 15 on axis 0), where it is all zeros", changed(15, np.zeros_like)),
    ("tail", "wrong in the last 100 of", tail),
    ("elements", "(at [2, 3, 4]: ", changed((2, 3, 4), lambda x: x + 0.3)),
    ("elements", "wrong in 3 of", changed(([1, 5, 9], [2, 0, 7], [3, 9, 1]), lambda x: x + 9)),
    ("overflow", "infinite in 1 of", changed((0, 0, 1), lambda x: np.inf)),
    ("overflow", "NaN in", changed(2, lambda x: np.nan)),
    ("shift", "shifted by 1 along axis 1", lambda x: np.roll(x, 1, axis=1)),
    ("reversed", "along axis 2", lambda x: x[..., ::-1]),
    ("transposed", "[0, 2, 1]", lambda x: x.transpose(0, 2, 1).reshape(x.shape)),
    ("spread", "spread over the whole tensor", lambda x: x + 0.1 * np.sin(1000 * x)),
]  # fmt: skip


@pytest.mark.parametrize("length", [12, 300])
@pytest.mark.parametrize("noise", [0, 1e-3])
@pytest.mark.parametrize(("kind", "text", "fault"), FAULTS, ids=[text for _, text, _ in FAULTS])
def test_fault_is_named(kind, text, fault, noise, length):
    random = np.random.default_rng(0)
    right = random.normal(size=(16, length, 24)).astype(np.float32)
    rounded = right * (1 + noise * random.normal(size=right.shape))

    pattern = describe(fault(rounded).astype(np.float32), right, noise)

    assert pattern.kind == kind, pattern
    assert text in pattern.text


@pytest.mark.parametrize(
    ("recorded", "right", "text"),
    [
        (0.45, 0.5, "0.9 times the right value (0.45 instead of 0.5)"),
        ([1.0, 65504.0], [1.0, 7e4], "stuck at 65504"),
        ([1.0, 2.0], [1.0, np.inf], "finite, though the right value is not"),
        ([-np.inf, 1, 2, 3], [-np.inf, 2, 4, 6], "0.5 times the right value"),
        ([True, False], [True, True], "(at [1]: False instead of True)"),
        ([4, 7, 2, 9], [4, 8, 2, 9], "(at [1]: 7 instead of 8)"),
        (np.float32([2e-30, 6e-30]), np.float32([1e-30, 3e-30]), "2 times the right value"),
        (np.float32([2e30, 6e30]), np.float32([1e30, 3e30]), "2 times the right value"),
        ([1.0003, 2.0006], [1.0, 2.0], "1.0003 times the right value"),
        ([1.0], [1.0, 2.0], "of shape [1], not [2]"),
    ],
)
def test_small_tensors(recorded, right, text):
    assert text in describe(recorded, right, 1e-6).text


def test_first_axis_of_a_weight_is_not_the_batch():
    right = np.random.default_rng(0).normal(size=(8, 8))
    assert describe(changed(2, np.negative)(right), right, 1e-6, batched=False).kind == "channel"


def test_no_input_raises_or_warns():
    random = np.random.default_rng(0)
    values = [0, 1, -1, 1e-45, 3e38, -3e38, 65504, 0.5, np.inf, np.nan]
    shapes = [(), (0,), (1,), (2,), (1, 1), (3, 1), (2, 0), (4, 5), (2, 2, 2, 2, 2)]
    dtypes = ["float16", "float32", "float64", "int64", "uint8", "bool", "complex64", "S4"]
    for shape, dtype, count in itertools.product(shapes, dtypes, range(1, len(values) + 1)):
        with np.errstate(all="ignore"):
            pair = [np.asarray(random.choice(values[:count], shape)).astype(dtype) for _ in "ab"]
        assert describe(*pair, random.choice([0, 1e-3, 10, np.nan, np.inf])).text
