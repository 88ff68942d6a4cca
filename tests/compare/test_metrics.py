"""Every metric against a plain float64 calculation on whole arrays."""

import dataclasses
import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

import porter
from porter.compare import examine
from porter.compare.kernel import parts
from porter.compare.kernel.arrays import measure as measure_part
from porter.compare.pairing import Pair
from porter.dumps import tiled_io
from porter.dumps.model import Key, RankStep, Tensor
from porter.dumps.npy import BLOCK
from tests.dumps.writers import bfloat16, save

SEEDED = settings(derandomize=True, database=None, deadline=None, max_examples=150)


@pytest.fixture(scope="module")
def pair_of(tmp_path_factory):
    folder = tmp_path_factory.mktemp("pair")
    key = Key(RankStep(), "t", 0)
    return lambda y, x: Pair(
        Tensor(key=key, path=save(folder / "y.npy", y)),
        Tensor(key=key, path=save(folder / "x.npy", x)),
    )


@pytest.fixture(scope="module")
def measure(pair_of):
    return lambda y, x, **options: examine.examine_all([pair_of(y, x)], **options)[0].metrics


def expected(y, x):
    shape, wide = y.shape, np.result_type(y, x, np.float64)
    y, x = y.astype(wide).ravel(), x.astype(wide).ravel()
    counts = {
        f"{side}_{name}": test(values).sum()
        for side, values in (("reference", y), ("candidate", x))
        for name, test in (("nans", np.isnan), ("infs", np.isinf))
    }
    (kept,) = np.nonzero(np.isfinite(y) & np.isfinite(x))
    if not kept.size:
        return None
    y, x = y[kept], x[kept]
    d = np.abs(x - y)
    relative = np.where(y == 0, d > 0, d / np.where(y == 0, 1, np.abs(y)))
    y_norm, x_norm, d_norm = (math.sqrt(np.sum(np.abs(v) ** 2)) for v in (y, x, d))
    return {
        "cosine": (x * y.conj()).real.sum() / x_norm / y_norm if x_norm and y_norm else not d_norm,
        "relative_l2": d_norm / y_norm if y_norm else math.inf if d_norm else 0,
        "rmse": d_norm / math.sqrt(d.size),
        "max_abs_error": d.max(),
        "mean_abs_error": d.mean(),
        "max_relative_error": relative.max(),
        "mean_relative_error": relative.mean(),
        "within_0_001": (relative < 0.001).mean(),
        "within_0_005": (relative < 0.005).mean(),
        "differing": (d > 0).sum(),
        "worst_index": np.unravel_index(kept[d.argmax()], shape) if d.any() else None,
        **counts,
    }


def assert_agrees(metrics, y, x):
    wanted = expected(y, x)
    if wanted is None:
        assert metrics is None
        return
    found = dataclasses.asdict(metrics)
    assert found.pop("kl") is None
    assert found.pop("cosine") == pytest.approx(float(wanted.pop("cosine")), abs=1e-6)
    index, worst = found.pop("worst_index"), wanted.pop("worst_index")
    assert (index is None) == (worst is None)
    if index is not None:  # Any of several equal errors will do.
        error = abs(complex(x.reshape(y.shape)[index]) - complex(y[index]))
        assert error == pytest.approx(wanted["max_abs_error"], rel=1e-6, abs=0)
    assert found == pytest.approx(wanted, rel=1e-6, abs=0)


@st.composite
def small_pairs(draw):
    """Any bit patterns of any types that float64 can check, in any byte and memory order."""
    shape = draw(arrays.array_shapes(min_dims=0, max_dims=3, min_side=0, max_side=4))
    types = st.sampled_from(
        ["?", "i1", "u1", "<i2", ">u2", ">i4", "<u4", "<f2", ">f2", "<f4", ">f4", "<c8"]
    )
    y = draw(arrays.arrays(draw(types), shape))
    x = draw(arrays.arrays(draw(st.just(y.dtype) | types), shape))
    if x.dtype == y.dtype:
        x = np.where(draw(arrays.arrays(bool, shape)), y, x).astype(y.dtype)
    return [np.array(side, order=draw(st.sampled_from("CF"))) for side in (y, x)]


@SEEDED
@given(small_pairs())
def test_any_values_agree_with_float64(measure, pair):
    with np.errstate(invalid="ignore"):
        assert_agrees(measure(*pair), *pair)


@settings(SEEDED, max_examples=100)
@given(
    seed=st.integers(0, 2**32),
    size=st.sampled_from([700, 1024, 5000, BLOCK, 2 * BLOCK + 77]),
    dtype=st.sampled_from(["f4", "f4", "f2", "f8"]),
    scale=st.sampled_from([1, 1, 1e-3, 1e3, 1e-14, 1e-25, 1e-41, 1e14, 1e30]),
    offset=st.sampled_from([0, 0, 100]),
    noise=st.sampled_from([0, 1e-7, 1e-3, 0.09, 0.4, 1, 1e4]),
    gain=st.sampled_from([1, 1, 1, -1, 0, 1e-6]),
    zeros=st.booleans(),
    spoiler=st.sampled_from([None, None, np.nan, np.inf, -np.inf]),
)
def test_long_tensors_agree_with_float64(
    measure, seed, size, dtype, scale, offset, noise, gain, zeros, spoiler
):
    random = np.random.default_rng(seed)
    y = random.normal(offset, 1, size)
    x = gain * y + random.normal(0, noise, size)
    with np.errstate(over="ignore"):
        y, x = ((scale * (side.clip(0) if zeros else side)).astype(dtype) for side in (y, x))
    if spoiler is not None:
        y[3] = x[3] = x[-1] = spoiler
    assert_agrees(measure(y, x), y, x)


@pytest.mark.parametrize("value", [0.1, 1 / 3, 0.7, 1.9999, 1e7 / 7])
def test_rounding_does_not_pile_up_on_constant_tensors(measure, value):
    y = np.full(BLOCK + 1000, value, "f4")
    x = y * np.float32(1.37)
    assert_agrees(measure(y, x), y, x)


def test_every_float16_is_widened_exactly(measure):
    y = np.arange(2**16, dtype="u2").view("f2")
    finite = y[np.isfinite(y)]
    assert measure(finite, finite.astype("f4")).differing == 0
    assert (measure(y, y).candidate_nans, measure(y, y).reference_infs) == (2046, 2)
    assert measure(np.float32([65536, 1]), np.float16([np.inf, 1])).candidate_infs == 1


def test_bfloat16_is_compared_by_value(measure):
    metrics = measure(np.float32([1.5, -2, 256]), bfloat16([1.5, -2, 258]))
    assert (metrics.max_abs_error, metrics.worst_index) == (2, (2,))


@pytest.mark.parametrize(
    ("y", "x", "error"),
    [
        (np.int32(100000003), np.int32(100000004), 1),
        (np.int64(2**62), np.int64(2**62 + 1), 1),
        (np.int64(2**62 + 2047), np.int64(2**62 + 2048), 1),
        (np.uint64(2**64 - 1), np.uint64(2**64 - 4), 3),
        (np.int64(2**63 - 1), np.uint64(2**63), 1),
        (np.int64(-1), np.uint64(2**64 - 1), 2**64),
        (np.int64(-(2**63)), np.int64(2**63 - 1), 2.0**64),
        (np.int64(2**53 + 1), np.float64(2**53), 1),
        (np.array(-(2**62) - 1, ">i8"), np.int64(-(2**62) - 1), 0),
        (np.int8(-128), np.int8(127), 255),
    ],
)
def test_integers_are_subtracted_exactly(measure, y, x, error):
    metrics = measure(y, x)
    assert (metrics.max_abs_error, metrics.differing) == (error, bool(error))


@pytest.mark.parametrize("dtype", ["f8", "c16", "g"])
@pytest.mark.parametrize("scale", [1e-310, 1e-200, 1e200, 2.4e307])
def test_the_ends_of_float64_neither_vanish_nor_overflow(measure, dtype, scale):
    y = np.array([3, 4], dtype) * scale
    metrics = measure(y, -y)
    assert (metrics.cosine, metrics.relative_l2) == pytest.approx((-1, 2))
    assert (metrics.mean_relative_error, metrics.worst_index) == (pytest.approx(2), (1,))


def test_an_error_against_zero_counts_as_wholly_wrong(measure):
    metrics = measure(np.float32([0, 0, 0, 0]), np.float32([0, 0, 0, 1e-3]))
    assert (metrics.cosine, metrics.relative_l2) == (0, math.inf)
    assert (metrics.max_relative_error, metrics.within_0_005) == (1, 0.75)


@pytest.mark.parametrize("orders", ["CC", "CF", "FC", "FF"])
@pytest.mark.parametrize("shape", [(300, 500), (3, 50_000), (50_000, 3), (7, 1, 11, 13, 150)])
def test_parts_and_tiles_add_up_to_the_whole(measure, monkeypatch, shape, orders):
    monkeypatch.setattr(parts, "PART", BLOCK)
    monkeypatch.setattr(tiled_io, "TILE_BYTES", 40_000)
    monkeypatch.setattr(tiled_io, "CHEAP_READ_BYTES", 512)
    y, x = np.random.default_rng(0).normal(size=(2, *shape)).astype("f4")
    y, x = np.array(y, order=orders[0]), np.array(x.squeeze(), order=orders[1])
    assert_agrees(measure(y, x), y, x)


def test_kl_follows_the_vendors_definition(measure, monkeypatch):
    monkeypatch.setattr(parts, "PART", BLOCK)
    y, x = np.random.default_rng(0).normal(size=(2, 2 * BLOCK + 5)).astype("f4")
    q, p = (np.maximum((v - v.min()) / np.ptp(v), 2**-23) for v in np.float64([y[1:], x[1:]]))
    q, p = q / q.sum(), p / p.sum()
    x[0] = np.nan
    assert measure(y, x, kl=True).kl == pytest.approx(np.sum(p * np.log(p / q)), rel=1e-6)
    assert measure(y, y, kl=True).kl == measure(np.ones(3), np.zeros(3), kl=True).kl == 0
    assert measure(np.array([1j]), np.array([2j]), kl=True).kl is None


def test_a_file_that_shrinks_midway_fails_only_its_own_row(tmp_path, monkeypatch):
    monkeypatch.setattr(parts, "PART", BLOCK)
    for name in ("y/a", "x/a", "y/b", "x/b"):
        save(tmp_path / f"{name}.npy", np.ones(3 * BLOCK, "f4"))

    def shrink_and_measure(part):
        with (tmp_path / "x/a.npy").open("r+b") as file:
            file.truncate(6 * BLOCK)
        return measure_part(part)

    monkeypatch.setattr(examine, "measure", shrink_and_measure)
    a, b = porter.compare(tmp_path / "y", tmp_path / "x").tensors
    assert (a.status, a.metrics, b.status) == ("fail", None, "pass")
    assert "shrank" in a.reason


def test_tensors_that_reuse_the_buffers_do_not_touch_each_other(tmp_path):
    random = np.random.default_rng(0)
    pairs = {}
    for number in range(150):
        y = random.normal(size=random.choice([1, 7, 512, 513, 9000]))
        x = y * random.choice([1, 1.0001, 1.002, -3])
        y[0] = random.choice([y[0], y[0], y[0], 0, np.nan, np.inf, 6e4, 1e-40])
        dtype = random.choice(["f4", "f4", "f2", "f8"])
        pairs[f"t{number}"] = y, x = y.astype(dtype), x.astype(dtype)
        save(tmp_path / f"y/t{number}.npy", y)
        save(tmp_path / f"x/t{number}.npy", x)
    results = porter.compare(tmp_path / "y", tmp_path / "x").tensors
    assert len(results) == len(pairs)
    for result in results:
        assert_agrees(result.metrics, *pairs[result.name])
